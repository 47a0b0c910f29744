"""spark-submit jobs/run.py [the options of `mlptm run`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
