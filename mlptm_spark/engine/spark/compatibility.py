"""Which versions of Spark, Java and Python work together.

A mix is refused if it was seen to fail. One that Spark does not claim to support gets a warning.
"""

from __future__ import annotations

import logging
import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from mlptm_spark.errors import InputError
from mlptm_spark.storage.driver import has_jvm

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

MajorMinor = tuple[int, int]

OLDEST_JAVA = 17
_CHECK_VARIABLE = "MLPTM_VERSION_CHECK"


class _Support(NamedTuple):
    javas: tuple[int, ...]  # from Spark's overview page, less those before OLDEST_JAVA
    newest_python: MajorMinor  # from the classifiers of PySpark's package
    failing_java: int | None  # from this one on, Arrow's or Hadoop's classes fail


_SUPPORT = {
    (3, 5): _Support((17,), (3, 11), failing_java=21),
    (4, 0): _Support((17, 21), (3, 13), failing_java=23),
    (4, 1): _Support((17, 21), (3, 14), failing_java=23),
    (4, 2): _Support((17, 21, 25), (3, 14), failing_java=None),
    (4, 3): _Support((17, 21, 25), (3, 14), failing_java=None),
}


@dataclass(frozen=True)
class Runtime:
    spark: MajorMinor  # of the jars
    pyspark: MajorMinor
    java: int
    python: MajorMinor = sys.version_info[:2]
    has_distutils: bool | None = None  # None: look when it matters, as that imports setuptools

    def failure(self) -> str | None:
        """The cause and the remedy, if this mix is known to fail."""
        spark = f"Spark {_dotted(self.spark)}"
        python = f"Python {_dotted(self.python)}"
        if self.spark < min(_SUPPORT):
            return f"{spark} lacks functions that mlptm needs. Use Spark 3.5 or 4."
        if self.pyspark != self.spark:
            return (
                f"PySpark {_dotted(self.pyspark)} fails with {spark}. Unset SPARK_HOME, "
                f"or run: pip install 'pyspark=={_dotted(self.spark)}.*'"
            )
        if java_fails(self.spark, self.java):
            return (
                f"{spark} fails on Java {self.java}. Set JAVA_HOME to Java "
                f"{_javas(self.spark)}, or use Spark 4.2 or later."
            )
        if self.spark == (3, 5) and self.python >= (3, 14):
            return f"{spark} cannot pickle functions on {python}. Use Python 3.11, or Spark 4."
        if self.spark == (3, 5) and self._lacks_distutils():
            return (
                f"{spark} needs distutils, which {python} lacks. "
                "Use Python 3.11 or Spark 4, or run: pip install setuptools"
            )
        return None

    def warnings(self) -> list[str]:
        spark = f"Spark {_dotted(self.spark)}"
        if (support := _SUPPORT.get(self.spark)) is None:
            return [f"mlptm is not tested with {spark}; use 3.5 to {_dotted(max(_SUPPORT))}"]
        found = []
        if self.java not in support.javas:
            who = "mlptm" if self.java < OLDEST_JAVA else spark
            found.append(f"{who} does not support Java {self.java}; use Java {_javas(self.spark)}")
        if self.python > support.newest_python:
            found.append(
                f"{spark} does not support Python {_dotted(self.python)}; "
                f"use Python {_dotted(support.newest_python)}"
            )
        return found

    def _lacks_distutils(self) -> bool:
        return not (find_spec("distutils") if self.has_distutils is None else self.has_distutils)

    def check(self) -> None:
        failure = self.failure()
        if failure and os.environ.get(_CHECK_VARIABLE) != "warn":
            remedy = f"For a build of Spark that differs, set {_CHECK_VARIABLE}=warn."
            raise InputError(failure, remedy)
        for warning in [failure] if failure else self.warnings():
            _warn_once(warning)


def java_fails(spark: MajorMinor, java: int) -> bool:
    failing = _SUPPORT[spark].failing_java if spark in _SUPPORT else None
    return failing is not None and java >= failing


def parse_version(text: str) -> MajorMinor:
    major, minor = re.findall(r"\d+", text)[:2]
    return int(major), int(minor)


def check_session(spark: SparkSession) -> None:
    if has_jvm(spark):  # PySpark has no public way to Java's version
        runtime_of(spark.sparkContext._jvm).check()


def runtime_of(jvm: Any) -> Runtime:
    """The versions that this JVM runs with. It need not have a session yet."""
    import pyspark

    java = jvm.java.lang.System.getProperty("java.specification.version")
    return Runtime(
        spark=parse_version(jvm.org.apache.spark.package.SPARK_VERSION()),
        pyspark=parse_version(pyspark.__version__),
        java=int(java.removeprefix("1.")),
    )


@cache
def _warn_once(warning: str) -> None:
    log.warning("%s", warning)


def _javas(spark: MajorMinor) -> str:
    return " or ".join(map(str, _SUPPORT[spark].javas))


def _dotted(version: MajorMinor) -> str:
    return ".".join(map(str, version))
