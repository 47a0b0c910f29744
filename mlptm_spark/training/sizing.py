"""The memory that a run needs, and the memory that it has. docs/sizing.md explains the terms."""

from typing import NamedTuple

import numpy as np
from pyspark.sql import SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.sampling.counting import prefers_lists
from mlptm_spark.training.available_memory import machine_memory
from mlptm_spark.training.averaging import CELL_BUDGET

_PROCESS_BYTES = 300e6  # Python, with numba and Arrow
# The most cells in a model. A delta has up to twice as many, and must fit 32-bit offsets.
_MAX_CELLS = 2**30
_BYTES_PER_TOKEN = 24  # its word, its old and new topic and flag, and what counting them takes


class MemoryNeeds(NamedTuple):
    """Bytes at the random start, when the counts have the most non-zero cells.

    The fields' names are the keys of the manifest's `estimated_bytes`.
    """

    driver: float  # the driver's Python process
    task: float  # the Python process of each running task
    java: float  # the JVM's heap, for each running task
    broadcast: float  # the counts that the driver sends each round
    changes: float  # the delta that each partition sends back each round


def estimate_memory(frequencies: np.ndarray, topic_count: int, partitions: int) -> MemoryNeeds:
    """Estimate the needs from each word's number of tokens in the corpus.

    With K topics drawn at random, a word of f tokens is expected in `K (1 - exp(-f / K))` of them.
    """

    def cells(tokens: np.ndarray) -> float:
        return float(-topic_count * np.expm1(-tokens / topic_count).sum())

    local = frequencies / partitions
    tokens = float(local.sum())
    words = float(-np.expm1(-local).sum())
    count_cells = cells(frequencies)
    row_bytes = 2.0 * words * topic_count
    if prefers_lists(int(words), topic_count):
        list_cells = float(np.minimum(topic_count, frequencies + local) @ -np.expm1(-local))
        row_bytes = 4 * list_cells + 64 * words
    changes = 4 * cells(2 * local)
    summed = min(len(local) * topic_count, count_cells + max(CELL_BUDGET, count_cells / 2))
    return MemoryNeeds(
        driver=_PROCESS_BYTES
        + 200 * len(local)
        + 16 * count_cells
        + 6 * cells(2 * frequencies)
        + 10 * summed,
        task=_PROCESS_BYTES + 8 * count_cells + row_bytes + _BYTES_PER_TOKEN * tokens + 4 * changes,
        java=3 * (8 * tokens + changes),
        broadcast=8 * count_cells,
        changes=changes,
    )


def require_memory(spark: SparkSession, needs: MemoryNeeds, partitions: int) -> None:
    """Raise, with a remedy, if the run needs more memory than it has.

    An executor's memory outside the JVM is checked only if the user has configured it.
    """
    context = spark.sparkContext
    local = str(context.master).startswith("local")
    settings = context.getConf()
    smaller = "lower --topics, or prepare the corpus with a lower --max-words"
    if needs.broadcast > 8 * _MAX_CELLS:
        raise InputError(f"The model would have over {_MAX_CELLS:,} counts. To go on, {smaller}.")

    def size(name: str, default: str = "0") -> float:
        text = str(settings.get(f"spark.{name}", default))
        java = context._jvm.org.apache.spark.network.util.JavaUtils  # type: ignore[union-attr]
        return float(java.byteStringAsBytes(text + "m" if text.isdecimal() else text))

    at_once = (
        context.defaultParallelism if local else int(str(settings.get("spark.executor.cores", "1")))
    )
    at_once = min(at_once, partitions)
    heap = "driver.memory" if local else "executor.memory"
    fewer = "run fewer tasks at once, raise --partitions"
    checks = [
        ("The driver's Python", needs.driver, machine_memory(), f"use a larger machine, {smaller}"),
        ("The tasks' JVM", at_once * needs.java, size(heap, "1g"), f"raise spark.{heap}, {fewer}"),
    ]
    if local:
        together = needs.driver + at_once * (needs.task + needs.java)
        checks.append(
            (f"With {at_once} tasks, the run", together, machine_memory(), f"{fewer}, {smaller}")
        )
    elif stated := size("executor.pyspark.memory") or size("executor.memoryOverhead"):
        remedy = f"raise spark.executor.pyspark.memory or memoryOverhead, {fewer}, {smaller}"
        checks.append(("An executor's Python", at_once * needs.task, stated, remedy))
    for who, needed, available, remedy in checks:
        if needed > available:
            raise InputError(
                f"{who} needs about {needed / 1e9:.1f} GB, and has {available / 1e9:.1f} GB. "
                f"To go on, {remedy}; or add --skip-memory-check."
            )
