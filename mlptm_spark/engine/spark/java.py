"""Finding a Java that Spark can use. Without one, PySpark says only JAVA_GATEWAY_EXITED."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyspark

from mlptm_spark.engine.spark.compatibility import OLDEST_JAVA, Runtime, java_fails, parse_version
from mlptm_spark.engine.spark.installation import spark_version
from mlptm_spark.errors import InputError

# Where scripts/bootstrap.py installs Java, and where conda does.
_IN_ENVIRONMENT = ("jdk/lib/jvm", "lib/jvm")
_WAYS_TO_INSTALL = (
    "  Debian, Ubuntu:  apt install openjdk-17-jre-headless",
    "  macOS:           brew install openjdk@17",
    "  conda:           conda install -c conda-forge openjdk=17",
    "  in a checkout:   python3 scripts/bootstrap.py setup",
)


class _Java(NamedTuple):
    home: Path | None
    version: int


def java_home() -> Path | None:
    """The folder to set as JAVA_HOME, or None if the `java` on the PATH will do.

    Raises if Spark is known to fail with that Java, or with this Python.
    """
    java = _find()
    Runtime(spark_version(), parse_version(pyspark.__version__), java.version).check()
    return java.home


def has_java() -> bool:
    with suppress(InputError):
        return bool(_find())
    return False


def _find() -> _Java:
    """The first Java that suits Spark or, failing that, one that is too new for it."""
    homes = [Path(sys.prefix, place) for place in _IN_ENVIRONMENT]
    candidates: list[Path | None] = [home for home in homes if home.is_dir()]
    candidates += [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else [None]
    too_new = None
    for home in candidates:
        program = str(home / "bin" / "java") if home else shutil.which("java")
        version = _version(program) if program else None
        if version is not None and version >= OLDEST_JAVA:
            if not java_fails(spark_version(), version):
                return _Java(home, version)
            too_new = _Java(home, version)
    if too_new:
        return too_new
    if version is not None:
        problem = f"{program} is Java {version}"
    else:
        problem = f"JAVA_HOME is {home}, which has no Java that runs" if home else "none was found"
    raise InputError(
        f"Spark needs Java {OLDEST_JAVA}, and {problem}. Install it and put it on the PATH "
        "or set JAVA_HOME:",
        *_WAYS_TO_INSTALL,
    )


def _version(program: str) -> int | None:
    try:
        said = subprocess.run([program, "-version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    number = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout)
    return int(number[1]) if number else None
