"""Running one job, with Spark only if it needs Spark."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any

from mlptm_spark.cli.installation import named_master
from mlptm_spark.deployment.driver import may_have_hadoop
from mlptm_spark.errors import NeedsSpark
from mlptm_spark.pipeline.job_calls import job_function
from mlptm_spark.pipeline.jobs import Job
from mlptm_spark.pipeline.run import plan
from mlptm_spark.settings.base import Settings, as_entries, split_language
from mlptm_spark.settings.modelling import RunSettings
from mlptm_spark.storage.drafts import check_replaceable
from mlptm_spark.storage.locations import is_local, locate
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.storage.report_files import check_page_replaceable, is_html_path

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def execute(
    job: Job,
    settings: Settings,
    session: Callable[[], AbstractContextManager[SparkSession]],
    master: str | None = None,
) -> dict[str, Any]:
    if isinstance(settings, RunSettings):
        with suppress(NeedsSpark):
            plan(settings)  # a mistake in the file should not wait for Spark to start
    if getattr(settings, "query", None) is not None and not may_have_hadoop():
        return job_function(job.name)(None, settings)
    if _all_local(settings):
        if job.runs_tasks:
            _check_paths(job, settings)
        if not job.starts_spark or (job.may_be_small and not (master or named_master())):
            with suppress(NeedsSpark):
                return job_function(job.name)(None, settings)
    with session() as spark:
        return job_function(job.name)(spark, settings)


def _all_local(settings: Settings) -> bool:
    """Whether all paths are surely local. With Hadoop configured, a bare path may be remote."""
    if may_have_hadoop():
        return False
    values = settings.having_role("files", "earlier", "destination").values()
    entries = (entry for value in values for entry in as_entries(value or []))
    return all(is_local(split_language(entry)[1]) for entry in entries)


def _check_paths(job: Job, settings: Settings) -> None:
    """A missing input, or an output in the way, should not wait for Spark to start."""
    provenance(None, settings)
    output = getattr(settings, "output", None) or ""
    if not settings.destination:  # a dry run writes nothing
        return
    if job.name == "report" and is_html_path(output):
        check_page_replaceable(locate(None, output), settings.overwrite)
    elif output:
        check_replaceable(locate(None, output), job.folder_kind, settings.overwrite)
