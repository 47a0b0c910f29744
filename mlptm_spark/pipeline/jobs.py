"""The jobs by name, with what precedes each. They load on demand: Spark and numba take seconds."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError

from mlptm_spark.pipeline.compatibility import check_session
from mlptm_spark.settings.base import Settings
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import damaged_part
from mlptm_spark.storage.provenance import pinned

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MODULES = {
    "run": "pipeline.run",
    "refresh": "pipeline.refresh",
    "download": "wikimedia.download",
    "prepare": "corpus.prepare",
    "train": "training.train",
    "topics": "reporting.topics",
    "infer": "applications.infer",
    "evaluate": "evaluation.evaluate",
    "lexicon": "applications.lexicon",
    "match": "applications.match",
    "cluster": "applications.cluster",
    "classify": "applications.classify",
    "search": "applications.search",
    "report": "reporting.report",
    "export": "reporting.export",
}
_DRIVER_ONLY = ("download", "topics", "export")
WITHOUT_TASKS = ("run", "refresh", *_DRIVER_ONLY)  # of their own
_UNREAD_PART = re.compile(r"(?:reading|read) file:? (\S+/part-\S+\.parquet)")
_DAMAGE = re.compile(r"CRC checksum|ChecksumException|ParquetDecoding|not a Parquet|can not read")


@cache
def job_function(job: str) -> Callable[..., Manifest]:
    function: Callable[..., Manifest] = getattr(import_module(f"mlptm_spark.{_MODULES[job]}"), job)

    @wraps(function)
    def checked(spark: SparkSession | None, settings: Settings) -> Manifest:
        if spark and job not in _DRIVER_ONLY:
            check_session(spark)
        if spark and job not in WITHOUT_TASKS:
            from mlptm_spark.pipeline.executors import check_executors

            written_by_tasks = settings.having_role("destination")["output"]
            check_executors(spark, None if job == "report" else written_by_tasks)
        try:
            return function(spark, pinned(spark, settings))
        except Py4JJavaError as error:
            if (part := _UNREAD_PART.search(trace := str(error))) and _DAMAGE.search(trace):
                file = re.sub(r"^file:(//)?", "", unquote(part[1]))
                raise damaged_part(file, "it fails its checksum or is no Parquet") from error
            raise

    return checked
