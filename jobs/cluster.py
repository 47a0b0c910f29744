"""spark-submit jobs/cluster.py [the options of `mlptm cluster`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["cluster", *sys.argv[1:]]))
