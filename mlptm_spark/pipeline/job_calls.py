"""What precedes and follows every job, however it was started."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from mlptm_spark.engine.choosing import runner_of, with_spark_if_needed
from mlptm_spark.engine.runner import Runner
from mlptm_spark.engine.spark.compatibility import check_session
from mlptm_spark.pipeline.jobs import JOBS, Job
from mlptm_spark.pipeline.resolving import resolved_settings
from mlptm_spark.settings.base import Settings, as_entries
from mlptm_spark.settings.tables import GivenTable, is_spark_frame
from mlptm_spark.storage.driver import Session, has_jvm
from mlptm_spark.storage.manifests import Manifest


@cache
def job_function(name: str) -> Callable[..., Manifest]:
    """The job's public function. Without a session, it starts one only if it needs one."""
    job = JOBS[name]

    def checked(spark: Session, settings: Settings) -> Manifest:
        return with_spark_if_needed(
            spark or _session_of_inputs(settings), partial(_run, job, settings)
        )

    checked.__name__ = checked.__qualname__ = name
    checked.__module__ = "mlptm_spark"
    checked.__doc__ = job.unchecked_function.__doc__
    return checked


def _run(job: Job, settings: Settings, spark: Session) -> Manifest:
    if spark and (job.runs_tasks or job.runs_stages):
        check_session(spark)
    if not job.runs_tasks:
        return job.unchecked_function(spark, resolved_settings(spark, settings))
    paths = settings.having_role("earlier").values()
    beside = settings.destination or next((x for own in paths for x in as_entries(own or [])), "")
    with job_runner(spark, beside, job.tasks_write and bool(settings.destination)) as runner:
        return job.unchecked_function(runner, resolved_settings(spark, settings))


def job_runner(spark: Session, path: str, tasks_write: bool = False) -> Runner:
    """On executors that are fit for the job. `path` is its output, or else an earlier one."""
    if spark and has_jvm(spark):
        from mlptm_spark.engine.spark.executors import check_executors  # it loads Spark

        check_executors(spark, path if tasks_write else None)
    return runner_of(spark, path)


def _session_of_inputs(settings: Settings) -> Session:
    """That of a DataFrame of Spark's, if one is an input."""
    inputs = (own for own in settings.having_role("files").values() if isinstance(own, dict))
    paths = (path for own in inputs for listed in own.values() for path in listed)
    frames = (path.rows for path in paths if isinstance(path, GivenTable))
    return next((rows.sparkSession for rows in frames if is_spark_frame(rows)), None)
