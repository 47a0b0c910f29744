"""spark-submit jobs/evaluate.py [the options of `mlptm evaluate`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
