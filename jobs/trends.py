"""spark-submit jobs/trends.py [the options of `mlptm trends`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["trends", *sys.argv[1:]]))
