"""From a path that a user typed to its `Location`."""

from mlptm_spark.errors import NeedsSpark
from mlptm_spark.storage.driver import Session, connect_refusal, is_connect
from mlptm_spark.storage.hadoop_locations import hadoop_location
from mlptm_spark.storage.locations import (
    Location,
    has_scheme,
    is_local,
    local_path,
    refuse_password,
)


def locate(spark: Session, path: str) -> Location:
    """A path without a scheme is on Spark's default file system, or local without a session."""
    refuse_password(path)
    if spark is None:
        if not is_local(path):
            raise NeedsSpark(f"{path} is not a local path, so reading it needs a SparkSession.")
        return local_path(path)
    if is_connect(spark):
        raise connect_refusal()
    configuration = spark._jsparkSession.sessionState().newHadoopConf()
    if is_local(path if has_scheme(path) else configuration.get("fs.defaultFS")):
        return local_path(path)
    return hadoop_location(spark.sparkContext._jvm, configuration, path)
