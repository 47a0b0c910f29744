"""Spark's Python daemon, less what each worker and each task would repeat: tests run thousands."""

import gc
import importlib
import zipimport

from numba.core.registry import cpu_target
from pyspark import daemon

SLOW_IMPORTS = """
pandas pyarrow.parquet scipy.sparse pyspark.sql.functions pyspark.sql.pandas.types
mlptm_spark.readers.articles mlptm_spark.training.gibbs.replicas
"""

if __name__ == "__main__":
    for module in SLOW_IMPORTS.split():
        importlib.import_module(module)
    cpu_target.target_context.refresh()
    zipimport.zipimporter.invalidate_caches = lambda _: None  # it rereads Spark's archives
    gc.freeze()  # a worker collects garbage after each task
    daemon.manager()
