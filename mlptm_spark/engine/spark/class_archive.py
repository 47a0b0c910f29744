"""Spark's classes as the JVM has parsed and verified them, kept for the next command.

Loading them anew takes most of a small job's time. The JVM ignores an archive that does not fit.
"""

import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from py4j.protocol import Py4JError

from mlptm_spark.storage.provenance import fingerprint

log = logging.getLogger(__name__)

_KEPT_ARCHIVES = 3  # of about 200 MB each
# The environment variables that shape Spark's class path.
_PATH_VARIABLES = ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "PYSPARK_SUBMIT_ARGS")


@dataclass(frozen=True)
class ClassArchive:
    file: Path  # an empty one records that this JVM could not write it

    @classmethod
    def of(cls, java_home: Path | None, spark_home: Path) -> Self | None:
        """This JVM's archive, or None if archives are switched off or cannot be written.

        An archive holds code that the JVM runs, so it lies only in the user's own cache.
        """
        if os.environ.get("MLPTM_CLASS_ARCHIVE") == "off":
            return None
        try:
            java = Path(java_home / "bin/java" if java_home else shutil.which("java") or "")
            parts = [(str(x.resolve()), x.stat().st_mtime) for x in (java, spark_home / "jars")]
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mlptm-java")
            folder.mkdir(parents=True, exist_ok=True)
        except (OSError, RuntimeError):
            return None
        file = folder / f"{fingerprint(parts, [os.environ.get(x) for x in _PATH_VARIABLES])}.jsa"
        return cls(file) if file.exists() or os.access(folder, os.W_OK) else None

    def java_options(self) -> str:
        lenient = "-XX:+IgnoreUnrecognizedVMOptions -Xlog:disable"
        if not self.file.exists():
            return f"{lenient} -XX:+RecordDynamicDumpInfo"
        return f'{lenient} "-XX:SharedArchiveFile={self.file}"' if self.file.stat().st_size else ""

    def save(self, gateway: Any) -> None:
        """Write the archive, unless it exists.

        The JVM must have been started with `java_options`.
        """
        if self.file.exists():
            return
        log.info(
            "Saving Spark's classes in %s, so that later commands start sooner", self.file.parent
        )
        unfinished = self.file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            try:
                _dump(gateway, unfinished)
                unfinished.replace(self.file)
            except (Py4JError, FileNotFoundError):
                unfinished.unlink(missing_ok=True)
                self.file.touch()
            newest_first = sorted(self.file.parent.iterdir(), key=lambda x: -x.stat().st_mtime)
            for old in newest_first[_KEPT_ARCHIVES:]:
                old.unlink()


def _dump(gateway: Any, file: Path) -> None:
    """As `jcmd PID VM.cds dynamic_dump FILE`, which a JRE lacks."""
    java = gateway.jvm.java

    def array(kind: Any, *values: Any) -> Any:
        made = gateway.new_array(kind, len(values))
        for place, value in enumerate(values):
            made[place] = value
        return made

    # It would announce the file under its unfinished name.
    java.lang.System.setOut(java.io.PrintStream(java.io.OutputStream.nullOutputStream()))
    # By the interface, since the server's own class is closed to py4j.
    methods = java.lang.Class.forName("javax.management.MBeanServer").getMethods()
    invoke = next(method for method in methods if method.getName() == "invoke")
    command = array(
        java.lang.Object,
        gateway.jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
        "vmCds",
        array(java.lang.Object, array(java.lang.String, "dynamic_dump", f'"{file}"')),
        array(java.lang.String, "[Ljava.lang.String;"),
    )
    invoke.invoke(java.lang.management.ManagementFactory.getPlatformMBeanServer(), command)
