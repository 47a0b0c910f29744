"""spark-submit jobs/prepare.py [the options of `mlptm prepare`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["prepare", *sys.argv[1:]]))
