"""From a path that a user typed to its `Location`."""

from mlptm_spark.errors import NeedsSpark
from mlptm_spark.storage.driver import Session, is_connect, session_with_jvm
from mlptm_spark.storage.hadoop_locations import hadoop_location
from mlptm_spark.storage.locations import (
    Location,
    has_scheme,
    is_local,
    local_path,
    refuse_password,
)


def locate(spark: Session, path: str) -> Location:
    """A path without a scheme is on Spark's default file system, or local without a JVM."""
    refuse_password(path)
    if spark is None:
        if not is_local(path):
            raise NeedsSpark(f"{path} is not a local path, so reading it needs a SparkSession.")
        return local_path(path)
    if is_connect(spark):
        return local_path(path) if is_local(path) else _by_arrow(path, is_read_only=False)
    configuration = spark._jsparkSession.sessionState().newHadoopConf()
    if is_local(path if has_scheme(path) else configuration.get("fs.defaultFS")):
        return local_path(path)
    return hadoop_location(spark.sparkContext._jvm, configuration, path)


def locate_for_reading(path: str) -> Location:
    return _without_a_job(path, is_read_only=True)


def locate_for_writing(path: str) -> Location:
    return _without_a_job(path, is_read_only=False)


def _without_a_job(path: str, is_read_only: bool) -> Location:
    """A path without a scheme is local. Spark opens the others if its JVM is running anyway."""
    if is_local(path):
        return locate(None, path)
    if spark := session_with_jvm():
        return locate(spark, path)
    refuse_password(path)
    return _by_arrow(path, is_read_only)


def _by_arrow(path: str, is_read_only: bool) -> Location:
    from mlptm_spark.storage.arrow_locations import arrow_location  # it loads the stores' clients

    return arrow_location(path, is_read_only)
