"""spark-submit jobs/classify.py [the options of `mlptm classify`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["classify", *sys.argv[1:]]))
