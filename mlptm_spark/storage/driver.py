"""How the driver was started."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from mlptm_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Session: TypeAlias = "SparkSession | None"  # None where a job runs in this process alone

_SITE_VARIABLES = {"HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR"}


def is_submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def may_have_hadoop() -> bool:
    """Whether a session might take a path without a scheme for a remote one."""
    return is_submitted() or not _SITE_VARIABLES.isdisjoint(os.environ)


def in_cluster_mode() -> bool:
    """Whether the driver runs in a container, whose working folder is deleted afterwards."""
    if not is_submitted():
        return False
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()  # SparkConf reads the submitted settings from the JVM
    settings = SparkConf()
    in_pod = settings.get("spark.kubernetes.submitInDriver") == "true"
    return in_pod or settings.get("spark.submit.deployMode") == "cluster"


def is_connect(spark: Session) -> bool:
    return ".connect." in type(spark).__module__


def has_jvm(spark: Session) -> bool:
    return spark is not None and not is_connect(spark)


@contextmanager
def spark_error_line(subject: str) -> Iterator[None]:
    """Spark's refusal of a user's query becomes one line."""
    from pyspark.errors import AnalysisException

    try:
        yield
    except AnalysisException as error:
        raise InputError(f"{subject}: {str(error).strip().splitlines()[0]}") from None


def session_with_jvm() -> SparkSession | None:
    """The active session, unless it is a Connect one. This starts none, and imports no Spark."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        spark = SparkSession.active()
    except PySparkRuntimeError:
        return None
    return None if is_connect(spark) else spark
