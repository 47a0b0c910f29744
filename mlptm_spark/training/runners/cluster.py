"""The executors that a run has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import joblib

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Cluster(NamedTuple):
    executors: int
    cores: int  # of the smallest executor
    is_local: bool = False  # if so, the one executor is the driver's machine


def cluster_of(spark: SparkSession | None) -> Cluster:
    """The session's executors as they are now. Without a session, this machine."""
    if spark is None:
        return Cluster(1, joblib.cpu_count(), is_local=True)
    context: Any = spark.sparkContext
    # PySpark has no public way to the executors.
    listed = context._jsc.sc().statusStore().executorList(True)
    executors = [listed.apply(number) for number in range(listed.size())]
    if context._jsc.sc().isLocal():
        cores = executors[0].totalCores() if executors else context.defaultParallelism
        return Cluster(1, cores, is_local=True)
    core_counts = [each.totalCores() for each in executors if each.id() != "driver"]
    configured = int(context.getConf().get("spark.executor.cores", "1"))
    return Cluster(max(1, len(core_counts)), min(core_counts, default=configured))
