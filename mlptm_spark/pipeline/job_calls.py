"""What precedes and follows every job, however it was started."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from mlptm_spark.engine.choosing import runner_of, with_spark_if_needed
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.pipeline.jobs import JOBS, Job
from mlptm_spark.pipeline.resolving import resolved_settings
from mlptm_spark.settings.base import Settings
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.manifests import Manifest


@cache
def job_function(name: str) -> Callable[..., Manifest]:
    """The job's public function. Without a session, it starts one only if it needs one."""
    job = JOBS[name]

    def checked(spark: Session, settings: Settings) -> Manifest:
        return with_spark_if_needed(spark, partial(_run, job, settings))

    checked.__name__ = checked.__qualname__ = name
    checked.__module__ = "mlptm_spark"
    checked.__doc__ = job.unchecked_function.__doc__
    return checked


def _run(job: Job, settings: Settings, spark: Session) -> Manifest:
    if spark and (job.runs_tasks or job.runs_stages):
        check_session(spark)
    if not job.runs_tasks:
        return job.unchecked_function(spark, resolved_settings(spark, settings))
    if spark:
        from mlptm_spark.engine.spark.executors import check_executors  # it loads Spark

        check_executors(spark, (job.tasks_write and settings.destination) or None)
    with runner_of(spark) as runner:
        return job.unchecked_function(runner, resolved_settings(spark, settings))
