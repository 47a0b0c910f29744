"""spark-submit jobs/curate.py [the options of `mlptm curate`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["curate", *sys.argv[1:]]))
