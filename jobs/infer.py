"""spark-submit jobs/infer.py [the options of `mlptm infer`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["infer", *sys.argv[1:]]))
