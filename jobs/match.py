"""spark-submit jobs/match.py [the options of `mlptm match`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["match", *sys.argv[1:]]))
