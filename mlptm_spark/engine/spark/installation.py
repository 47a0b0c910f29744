"""The Spark that a command will start, and the settings that it will read as it starts."""

import os
import re
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from mlptm_spark.engine.spark.compatibility import MajorMinor, parse_version

JAVA_OPTIONS = "spark.driver.extraJavaOptions"
_KEY_OF_FLAG = {
    "--driver-memory": "spark.driver.memory",
    "--driver-java-options": JAVA_OPTIONS,
    "--name": "spark.app.name",
}
_PROPERTY = re.compile(r"^[ \t]*(spark[^\s=:]+)[ \t]*[=:]?(.*)", re.MULTILINE)
_MASTER_ARGUMENT = re.compile(r"(?:--master[= ]+|spark\.master=)['\"]?([^\s'\"]+)")


def spark_home() -> Path:
    spec = find_spec("pyspark")  # importing it takes a job that needs none half a second
    return Path(os.environ.get("SPARK_HOME") or Path(str(spec and spec.origin)).parent)


def spark_version() -> MajorMinor:
    """That of the jars, since SPARK_HOME may hold another Spark than PySpark's own."""
    for jar in spark_home().glob("jars/spark-core_*-*.*.jar"):
        return parse_version(jar.name.split("-", 2)[2])
    return parse_version(metadata.version("pyspark"))


def defaults_file() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf", "spark-defaults.conf")


def spark_defaults() -> dict[str, str]:
    file = defaults_file()
    text = file.read_text("latin-1") if file.is_file() else ""
    return {key: value.strip() for key, value in _PROPERTY.findall(text)}


def user_set_keys() -> set[str]:
    """The Spark keys that the user has set, which our defaults must not override."""
    arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "")
    flagged = (key for flag, key in _KEY_OF_FLAG.items() if flag in arguments)
    return {*spark_defaults(), *re.findall(r"(spark[\w.]+)=", arguments), *flagged}


def named_master() -> tuple[str, str] | None:
    """The master that spark-submit would take, and where it is named."""
    if given := _MASTER_ARGUMENT.search(os.environ.get("PYSPARK_SUBMIT_ARGS", "")):
        return given[1], "PYSPARK_SUBMIT_ARGS"
    if master := spark_defaults().get("spark.master"):
        return master, str(defaults_file())
    if master := os.environ.get("MASTER"):
        return master, "the variable MASTER"
    return None
