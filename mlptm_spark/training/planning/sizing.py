"""Whether a run fits in the memory that it has, and the Spark settings that it should have."""

from __future__ import annotations

from math import ceil
from typing import Any

from mlptm_spark.engine.memory import machine_memory
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.errors import InputError
from mlptm_spark.storage.driver import Session, has_jvm
from mlptm_spark.training.planning.cost_model import IDLE_WORKERS, Estimate

_MAX_CELLS = 2**30  # the counts' offsets have 32 bits
_HEADROOM = 1.25  # of a suggested setting, over the estimate
_JAVA_OVERHEAD_SHARE = 0.3  # of the heap: what the JVM takes beside it, for moving large records
_UNUSED_ADDRESS_BYTES = 1e9  # what numba and Arrow map and never touch, at the least
_SMALLER = "lower --topics, or prepare the corpus with a lower --max-words"


def estimated_bytes(estimate: Estimate) -> dict[str, int]:
    """The manifest's entry of that name."""
    return {
        "driver": int(estimate.driver_bytes),
        "task": int(estimate.task_bytes),
        "java": int(estimate.least_heap_bytes),
        "broadcast": int(estimate.counts_bytes),
        "changes": int(estimate.own_counts_bytes),
        "network": int(estimate.network_bytes),
    }


def spark_settings(estimate: Estimate, cluster: Cluster) -> dict[str, str]:
    """What to give spark-submit as --conf."""

    def gigabytes(size: float) -> str:
        return f"{ceil(_HEADROOM * size / 2**30)}g"

    if cluster.is_local:
        heap = min(estimate.heap_bytes, max(estimate.least_heap_bytes, 0.3 * machine_memory()))
        return {"spark.driver.memory": gigabytes(heap)}
    beside_heap = estimate.python_bytes + _JAVA_OVERHEAD_SHARE * estimate.heap_bytes
    return {
        "spark.executor.instances": str(cluster.executors),
        "spark.cores.max": str(cluster.executors * cluster.cores),
        "spark.executor.cores": str(cluster.cores),
        "spark.executor.memory": gigabytes(estimate.heap_bytes),
        "spark.executor.memoryOverhead": gigabytes(beside_heap),
        "spark.driver.memory": "2g",
        "spark.driver.memoryOverhead": gigabytes(estimate.driver_bytes),
        "spark.python.factory.idleWorkerMaxPoolSize": str(IDLE_WORKERS),
        "spark.dynamicAllocation.enabled": "false",
    }


def require_memory(spark: Session, estimate: Estimate, cluster: Cluster) -> None:
    """Raise, with a remedy, if the run needs more memory than it has.

    An executor's memory outside the JVM is checked only if the user has configured it.
    """
    if estimate.cells > _MAX_CELLS:
        raise InputError(f"The model would have over {_MAX_CELLS:,} counts. To go on, {_SMALLER}.")
    larger = f"use a larger machine, {_SMALLER}"
    checks: list[tuple[str, float, float, str]] = [
        ("The driver's Python", estimate.driver_bytes, machine_memory(), larger)
    ]
    if spark and has_jvm(spark) and estimate.least_heap_bytes:
        checks += _executor_checks(spark.sparkContext, estimate, cluster)
    for who, needed, available, remedy in checks:
        if needed > available:
            raise InputError(
                f"{who} needs about {_shown(needed)}, and has {_shown(available)}. "
                f"To go on, {remedy}; or add --skip-memory-check."
            )


def _executor_checks(
    context: Any, estimate: Estimate, cluster: Cluster
) -> list[tuple[str, float, float, str]]:
    settings = context.getConf()

    def size(name: str, default: str = "0", unit: str = "m") -> float:
        text = str(settings.get(f"spark.{name}", default))
        java = context._jvm.org.apache.spark.network.util.JavaUtils
        return float(java.byteStringAsBytes(text + unit if text.isdecimal() else text))

    heap = "driver.memory" if cluster.is_local else "executor.memory"
    more = "raise --replicas"
    checks = [
        (
            "The tasks' JVM",
            estimate.least_heap_bytes,
            size(heap, "1g"),
            f"raise spark.{heap}, {more}",
        )
    ]
    if limit := size("driver.maxResultSize", "1g", unit="b"):
        remedy = "raise spark.driver.maxResultSize"
        checks.append(("A round's result", estimate.result_bytes, limit, remedy))
    if cluster.is_local:
        java = min(estimate.heap_bytes, size(heap, "1g"))
        together = estimate.driver_bytes + estimate.python_bytes + java
        checks.append(("The run", together, machine_memory(), f"{more}, {_SMALLER}"))
    elif limit := size("executor.pyspark.memory"):  # Spark shares it out among the cores
        remedy = "unset spark.executor.pyspark.memory, and raise spark.executor.memoryOverhead"
        needed = estimate.task_bytes + _UNUSED_ADDRESS_BYTES
        checks.append(("A replica's address space", needed, limit / cluster.cores, remedy))
    elif stated := size("executor.memoryOverhead"):
        remedy = f"raise spark.executor.memoryOverhead, {more}, {_SMALLER}"
        checks.append(("An executor's Python", estimate.python_bytes, stated, remedy))
    return checks


def _shown(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e8 else f"{size / 1e6:.2g} MB"
