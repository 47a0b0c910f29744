"""Running one job, with Spark only if it needs Spark."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from mlptm_spark.engine.choosing import session_starter
from mlptm_spark.engine.spark.installation import named_master
from mlptm_spark.errors import NeedsSpark
from mlptm_spark.pipeline.job_calls import job_function
from mlptm_spark.pipeline.jobs import Job
from mlptm_spark.settings.base import Settings
from mlptm_spark.settings.modelling import RunSettings
from mlptm_spark.storage.drafts import check_replaceable
from mlptm_spark.storage.driver import Session, may_have_hadoop
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.storage.report_files import check_page_replaceable, is_html_path


def execute(
    job: Job,
    settings: Settings,
    session: Callable[[], AbstractContextManager[Session]],
    master: str | None = None,
) -> dict[str, Any]:
    is_one_query = getattr(settings, "query", None) is not None
    is_asked = (
        (job.runs_tasks or job.runs_stages) and (master or named_master()) and not is_one_query
    )
    if may_have_hadoop() or is_asked:  # with Hadoop configured, a bare path may be remote
        if not may_have_hadoop():
            with suppress(NeedsSpark):
                _check_first(job, settings)
        with session() as spark:
            return job_function(job.name)(spark, settings)
    token = session_starter.set(session)
    try:
        return job_function(job.name)(None, settings)
    finally:
        session_starter.reset(token)


def _check_first(job: Job, settings: Settings) -> None:
    """A mistake in a file, a missing input or an output in the way should not wait for Spark."""
    if isinstance(settings, RunSettings):
        from mlptm_spark.pipeline.run import plan

        plan(settings)
    elif job.runs_tasks:
        provenance(None, settings)
        output = getattr(settings, "output", None) or ""
        if job.name == "report" and is_html_path(output):
            check_page_replaceable(locate(None, output), settings.overwrite)
        elif output and settings.destination:  # a dry run writes nothing
            check_replaceable(locate(None, output), job.folder_kind, settings.overwrite)
