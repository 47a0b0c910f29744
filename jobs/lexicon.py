"""spark-submit jobs/lexicon.py [the options of `mlptm lexicon`]"""

import sys

from mlptm_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["lexicon", *sys.argv[1:]]))
