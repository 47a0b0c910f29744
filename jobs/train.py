"""spark-submit jobs/train.py [the options of `mlptm train`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
