"""Where a job runs: in this process if it can, and otherwise on Spark."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import loky

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.memory import machine_memory
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import NeedsSpark
from mlptm_spark.storage.driver import Session, is_connect
from mlptm_spark.storage.paths import locate

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# A part of the work holds Python's lock, so the more cores wait for it, the sooner Spark's
# workers are worth their start.
_MOST_BYTES_TIMES_CORES = 16 << 30
_MOST_IN_MEMORY = 1 << 30
_MEMORY_PER_BYTE = 20


def _own_session() -> AbstractContextManager[Session]:
    from mlptm_spark.engine.spark.session import session  # it loads Spark

    return session()


# A command puts its own way here, which follows its options and its signals.
session_starter = ContextVar[Callable[[], AbstractContextManager[Session]]](
    "session_starter", default=_own_session
)


def with_spark_if_needed(spark: Session, work: Callable[[Session], Result]) -> Result:
    """Without a session, work that raises NeedsSpark starts again in a new one."""
    if spark is not None:
        return work(spark)
    try:
        return work(None)
    except NeedsSpark as reason:
        log.debug("%s", reason)
    with session_starter.get()() as started:
        return work(started)


def runner_of(spark: Session, beside: str = "") -> Runner:
    """Over Spark Connect, the job's values wait `beside` this path."""
    if spark is None:
        return LocalRunner(
            _MOST_BYTES_TIMES_CORES / max(1, loky.cpu_count() - 1),
            min(_MOST_IN_MEMORY, machine_memory() / _MEMORY_PER_BYTE),
        )
    if is_connect(spark):
        from mlptm_spark.engine.spark.connect import ConnectRunner  # it loads Spark

        return ConnectRunner.checked(spark, locate(spark, beside))
    from mlptm_spark.engine.spark.runner import SparkRunner  # it loads Spark

    return SparkRunner(spark)


@contextmanager
def spark_for_a_step(runner: Runner) -> Iterator[Runner]:
    """The runner if it is Spark's, or else one in a session that lasts as long as the step."""
    if runner.spark is not None:
        yield runner
    else:
        with session_starter.get()() as started, runner_of(started) as own:
            yield own
