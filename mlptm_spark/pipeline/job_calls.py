"""What precedes and follows every job, however it was started."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError

from mlptm_spark.errors import InputError
from mlptm_spark.pipeline.compatibility import check_session
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.pipeline.resolving import resolved_settings
from mlptm_spark.settings.base import Settings
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import damaged_part

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_UNREADABLE_PART = re.compile(r"(?:reading|read) file:? (\S+/part-\S+\.parquet)")
_REFUSAL_IN_TASK = re.compile(r"^\s*mlptm_spark\.errors\.InputError: (.*)", re.MULTILINE)
_UNSEEN_FILE = re.compile(r"FileNotFoundException: File file:(?://)?(/.*?) does not exist")
_DAMAGE = re.compile(r"CRC checksum|ChecksumException|ParquetDecoding|not a Parquet|can not read")


def _spark_errors() -> tuple[type[Exception], ...]:
    """A job without a session does not import Spark."""
    errors = sys.modules.get("pyspark.errors")
    return (Py4JJavaError, errors.PySparkException) if errors else (Py4JJavaError,)


@cache
def job_function(name: str) -> Callable[..., Manifest]:
    """The job's public function."""
    job = JOBS[name]
    function = job.unchecked_function

    @wraps(function)
    def checked(spark: SparkSession | None, settings: Settings) -> Manifest:
        if spark and (job.runs_tasks or job.runs_stages):
            check_session(spark)
        if spark and job.runs_tasks:
            from mlptm_spark.pipeline.executors import check_executors

            check_executors(spark, (job.starts_spark and settings.destination) or None)
        try:
            return function(spark, resolved_settings(spark, settings))
        except _spark_errors() as error:
            if (part := _UNREADABLE_PART.search(trace := str(error))) and _DAMAGE.search(trace):
                file = re.sub(r"^file:(//)?", "", unquote(part[1]))
                raise damaged_part(file, "it fails its checksum or is no Parquet") from error
            if refusal := _REFUSAL_IN_TASK.search(trace):
                raise InputError(refusal[1]) from error
            if (unseen := _UNSEEN_FILE.search(trace)) and os.path.exists(unquote(unseen[1])):
                file = unquote(unseen[1])
                raise InputError(
                    f"An executor does not see {file}, which is on the driver's disk.",
                    "Copy it to a file system that all share, such as hdfs:// or s3a://.",
                ) from error
            raise

    return checked
