"""spark-submit jobs/topics.py [the options of `mlptm topics`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["topics", *sys.argv[1:]]))
