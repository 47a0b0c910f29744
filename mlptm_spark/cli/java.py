"""Finding a Java that Spark can use. Without one, PySpark says only JAVA_GATEWAY_EXITED."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mlptm_spark.errors import InputError

OLDEST = 17
# Where scripts/bootstrap.py installs Java, and where conda does.
_IN_ENVIRONMENT = ("jdk/lib/jvm", "lib/jvm")


def java_home() -> Path | None:
    """The folder to set as JAVA_HOME, or None if the `java` on the PATH will do."""
    homes = [Path(sys.prefix, place) for place in _IN_ENVIRONMENT]
    candidates: list[Path | None] = [home for home in homes if home.is_dir()]
    candidates += [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else [None]
    for home in candidates:
        program = str(home / "bin" / "java") if home else shutil.which("java")
        version = _version(program) if program else None
        if version is not None and version >= OLDEST:
            return home
    if version is not None:
        problem = f"{program} is Java {version}"
    else:
        problem = f"JAVA_HOME is {home}, which has no Java that runs" if home else "none was found"
    raise InputError(
        f"Spark needs Java {OLDEST} or 21, and {problem}. Install one and put it on the PATH "
        "or set JAVA_HOME:\n"
        "  Debian, Ubuntu:  apt install openjdk-17-jre-headless\n"
        "  macOS:           brew install openjdk@17\n"
        "  conda:           conda install -c conda-forge openjdk=17\n"
        "  in a checkout:   python3 scripts/bootstrap.py setup"
    )


def _version(program: str) -> int | None:
    try:
        said = subprocess.run([program, "-version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    number = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout)
    return int(number[1]) if number else None
