"""The executors of a session: those that it asked for, those that came, and those that went.

PySpark has no public way to any of them.
"""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JJavaError

from mlptm_spark.engine.runner import Cluster

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

_DEFAULT_EXECUTORS = 2  # Spark's, on YARN and Kubernetes
_EXECUTORS_IF_UNLIMITED = 16  # under dynamic allocation
_UNLIMITED = 10_000  # hosted Sparks write "no limit" as this number or a larger one
# A wait for executors ends when none has come for so many seconds.
_PATIENCE_SECONDS = 60.0
_PATIENCE_SECONDS_IF_UNKNOWN = 3.0  # if the settings do not say how many will come
_POLLING_SECONDS = 0.2


def cluster_of(spark: SparkSession) -> Cluster:
    """The executors that the session asked for, so that a busy queue does not change a plan."""
    if _scala_context(spark).isLocal():
        cores = [each.totalCores() for each in _listed(spark)]
        return Cluster(1, min(cores, default=spark.sparkContext.defaultParallelism), is_local=True)
    executors = _requested_executors(spark) or _wait(spark, inf, _PATIENCE_SECONDS_IF_UNKNOWN)
    return Cluster(max(1, executors), _executor_cores(spark))


def expected_cores(spark: SparkSession) -> int:
    """How many tasks will run at once, when all executors have come."""
    context = spark.sparkContext
    if _scala_context(spark).isLocal() or _number(spark, "default.parallelism"):
        return context.defaultParallelism
    return max(context.defaultParallelism, _requested_executors(spark) * _executor_cores(spark))


def is_dynamic(spark: SparkSession) -> bool:
    setting = spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "false")
    return str(setting).strip().lower() == "true"


def is_standalone(spark: SparkSession) -> bool:
    return str(spark.sparkContext.master).startswith(("spark:", "local-cluster"))


def await_executors(spark: SparkSession, wanted: int) -> None:
    """Wait as long as executors keep coming. Data that is loaded sooner crowds on the first."""
    if _scala_context(spark).isLocal() or (lacking := wanted - len(_core_counts(spark))) <= 0:
        return
    log.info("Waiting for %s more of %s executors", lacking, wanted)
    if is_dynamic(spark):  # it would count tasks, and not the threads in each
        _scala_context(spark).requestExecutors(lacking)
    if (present := _wait(spark, wanted, _PATIENCE_SECONDS)) < wanted:
        log.warning(
            "only %s of %s executors have come; the model will be the same, but take longer",
            *(present, wanted),
        )


def lost_executors(spark: SparkSession) -> set[str]:
    """The ids of those that have gone lately, for whatever reason."""
    return {each.id() for each in _listed(spark, only_active=False) if not each.isActive()}


def _requested_executors(spark: SparkSession) -> int:
    """0 if the settings do not say: a standalone master then gives all that it has."""
    by_cores = _number(spark, "cores.max") // _executor_cores(spark) if is_standalone(spark) else 0
    if is_dynamic(spark):
        limits = (_number(spark, "dynamicAllocation.maxExecutors"), by_cores)
        return min((x for x in limits if 0 < x < _UNLIMITED), default=_EXECUTORS_IF_UNLIMITED)
    if str(spark.sparkContext.master).startswith(("yarn", "k8s:")):
        return _number(spark, "executor.instances") or _DEFAULT_EXECUTORS
    return by_cores


def _executor_cores(spark: SparkSession) -> int:
    return _number(spark, "executor.cores") or min(_core_counts(spark), default=1)


def _wait(spark: SparkSession, wanted: float, patience: float) -> int:
    """Returns the number of executors that are there."""
    most = 0
    deadline = time.monotonic() + patience
    while (present := len(_core_counts(spark))) < wanted and time.monotonic() < deadline:
        if present > most:
            most = present
            deadline = time.monotonic() + patience
        time.sleep(_POLLING_SECONDS)
    return present


def _core_counts(spark: SparkSession) -> list[int]:
    return [each.totalCores() for each in _listed(spark) if each.id() != "driver"]


def _listed(spark: SparkSession, only_active: bool = True) -> list[Any]:
    context = _scala_context(spark)
    with suppress(Py4JJavaError):  # after 10 s, a list that lags will do
        context.listenerBus().waitUntilEmpty()
    listed = context.statusStore().executorList(only_active)
    return [listed.apply(number) for number in range(listed.size())]


def _number(spark: SparkSession, setting: str) -> int:
    return int(spark.sparkContext.getConf().get(f"spark.{setting}") or 0)


def _scala_context(spark: SparkSession) -> Any:
    return spark.sparkContext._jsc.sc()
