"""Inputs that are no files: a catalog's `table:NAME`, and a DataFrame that a program gives."""

from itertools import count
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

TABLE = "table:"

_given = WeakValueDictionary[str, "GivenTable"]()
_numbers = count(1)


class GivenTable(str):
    """A path that stands for a DataFrame, as long as some settings hold it."""

    rows: Any
    fingerprint: str  # a new one each time, since the rows may have changed

    @classmethod
    def of(cls, rows: Any) -> "GivenTable":
        path = cls(f"{TABLE}<DataFrame {next(_numbers)}>")
        path.rows = rows
        path.fingerprint = uuid4().hex
        _given[str(path)] = path
        return path

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # a task gets the name alone


def given_table(path: str) -> GivenTable | None:
    return _given.get(path)


def is_table(path: str) -> bool:
    return path.startswith(TABLE)


def is_spark_frame(value: object) -> bool:
    """Of a classic session or of Spark Connect. This imports no Spark."""
    return type(value).__module__.startswith("pyspark.sql") and hasattr(type(value), "mapInArrow")


def is_frame(value: object) -> bool:
    """Spark's, or any that gives Arrow's C stream, as those of pandas and Polars do."""
    return is_spark_frame(value) or hasattr(type(value), "__arrow_c_stream__")
