"""What every test cluster has: servers that it starts and stops, and a site's Spark settings."""

import os
import re
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import psutil
import pyspark

from clusters.downloads import SPARK
from mlptm_spark.cli.packing import pack
from mlptm_spark.engine.spark.java import java_home

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
SMALL_JVM = f"{QUICK_JVM} -XX:+UseSerialGC"
_START_SECONDS = 180


def kill_family(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection((HOST, port)):
        return True
    return False


def settings_in(file: Path) -> dict[str, str]:
    """Those of a properties file, without the prefix `spark.`"""
    return dict(re.findall(r"^spark\.(\S+) +(.*)", file.read_text(), re.MULTILINE))


class Cluster(ExitStack, ABC):
    """Entering starts the servers. Leaving ends them, and every job that was submitted."""

    root: str  # the URL of a writable folder on the cluster's storage

    def __init__(self, work: Path) -> None:
        super().__init__()
        self.work = work.resolve()
        self.servers: list[psutil.Process] = []
        # The site's spark-defaults.conf, without the prefix `spark.`
        self.settings: dict[str, Any] = {
            "ui.enabled": "false",
            "driver.memory": "1g",
            "sql.shuffle.partitions": 2,
            "executor.extraJavaOptions": SMALL_JVM,
            "driver.extraJavaOptions": SMALL_JVM,
        }
        # A command that is given these variables finds the cluster.
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")
        } | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_HOME": str(SPARK),
            "SPARK_CONF_DIR": str(self.work / "conf"),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_HOSTNAME": HOST,
        }
        if home := java_home():
            self.environment["JAVA_HOME"] = str(home)

    def __enter__(self) -> Self:
        (self.work / "conf").mkdir(parents=True, exist_ok=True)
        with ExitStack() as failing:
            failing.callback(self.close)
            self._start()
            lines = (f"spark.{name} {value}\n" for name, value in self.settings.items())
            (self.work / "conf/spark-defaults.conf").write_text("".join(lines))
            self.environment["CLUSTER_ROOT"] = self.root
            failing.pop_all()
        return self

    @abstractmethod
    def _start(self) -> None:
        """Start the servers, wait for them, and complete `settings` and `environment`."""

    def executors(self) -> list[psutil.Process]:
        """The executors' JVMs."""
        found: list[psutil.Process] = []
        for server in self.servers:
            with suppress(psutil.NoSuchProcess):
                found += filter(_is_executor, server.children(recursive=True))
        return found

    @cached_property
    def archive(self) -> str:
        """The packed environment, as `--archives` takes it."""
        file = self.work / "environment.tar.gz"
        pack(file, level=0)
        self.callback(file.unlink)
        return file.as_uri()

    def submit(
        self,
        job: str,
        *options: object,
        shipped: bool = True,
        settings: dict[str, Any] | None = None,
    ) -> "subprocess.Popen[str]":
        """Submit as the manual says, but with this cluster's sizes. Both streams are piped.

        Unless the environment is `shipped`, executors use the driver's own.
        """
        python = "./environment/bin/python" if shipped else sys.executable
        is_cluster_mode = (settings or {}).get("submit.deployMode") == "cluster"
        pythons = {
            "pyspark.python": python,
            "pyspark.driver.python": python if is_cluster_mode else sys.executable,
        }
        sizes = {name: value for name, value in self.settings.items() if _is_size(name)}
        given = sizes | pythons | (settings or {})
        command = [
            SPARK / "bin/spark-submit",
            *_as_options(ROOT / "conf/spark-cluster.conf"),
            *(("--archives", f"{self.archive}#environment") if shipped else ()),
            *(f"--conf=spark.{name}={value}" for name, value in given.items()),
            *(ROOT / f"jobs/{job}.py", *options),
        ]
        process = subprocess.Popen(
            list(map(str, command)),
            env=self.environment,
            cwd=self.work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.callback(kill_family, psutil.Process(process.pid))
        return process

    def _start_server(self, name: str, *command: object, **variables: str) -> psutil.Process:
        log = self.enter_context((self.work / f"{name}.log").open("a"))
        environment = self.environment | {"PYTHONPATH": ""} | variables
        server = psutil.Popen(
            list(map(str, command)), env=environment, cwd=self.work, stdout=log, stderr=log
        )
        self.callback(server.wait)
        self.callback(kill_family, server)
        self.servers.append(server)
        return server

    def _await(self, name: str, server: psutil.Process, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if server.status() == psutil.STATUS_ZOMBIE or time.monotonic() > deadline:
                log = (self.work / f"{name}.log").read_text()
                raise RuntimeError(f"The {name} did not start. Its log ends:\n{log[-3000:]}")
            time.sleep(0.1)


def _is_executor(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        is_java = process.name() == "java"
        return is_java and any(x.endswith("GrainedExecutorBackend") for x in process.cmdline())
    return False


def _is_size(setting: str) -> bool:
    return setting.endswith(("memory", "memoryOverhead", "cores"))


def _as_options(file: Path) -> list[str]:
    """In the manual's two ways that keep the site's spark-defaults.conf."""
    if not pyspark.__version__.startswith("3."):
        return ["--properties-file", str(file), "--load-spark-defaults"]
    return [f"--conf=spark.{name}={value}" for name, value in settings_in(file).items()]
