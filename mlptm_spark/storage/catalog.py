"""Finding the rows that `table:NAME` stands for."""

from typing import Any

from mlptm_spark.errors import InputError, NeedsSpark
from mlptm_spark.settings.tables import TABLE, given_table
from mlptm_spark.storage.driver import Session, spark_error_line


def table_rows(spark: Session, path: str) -> Any:
    """A DataFrame of Spark's, or the one that a program gave."""
    if given := given_table(path):
        return given.rows
    if spark is None:
        raise NeedsSpark(f"Reading {path} needs a SparkSession.")
    with spark_error_line(f"{path} cannot be read"):
        rows = spark.table(path.removeprefix(TABLE))
        if not rows.columns:  # Spark Connect looks for the table only now
            raise InputError(f"{path} has no columns.")
    return rows


def table_fingerprint(spark: Session, path: str) -> str:
    """Not every table has a version or a time, so this reads its rows."""
    if given := given_table(path):
        return given.fingerprint
    digest = "sum(cast(xxhash64(to_json(struct(*))) as decimal(38)))"
    with spark_error_line(f"{path} cannot be read"):
        return str(table_rows(spark, path).selectExpr(digest).first()[0])
