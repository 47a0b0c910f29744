"""A real standalone cluster on loopback: a master, and workers that lack our package."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import pyspark

from mlptm_spark.cli.java import java_home

ROOT = Path(__file__).resolve().parent.parent
SPARK = Path(pyspark.__file__).parent
HOST, DATA = "127.0.0.1", "viewfs://test/data"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"


def kill_family(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


class Standalone(ExitStack):
    """`DATA` is the folder `data` of `work`, as a Hadoop file system."""

    def __init__(self, work: Path, workers: int = 2, cores: int = 1, memory: str = "1g") -> None:
        """Each worker has one executor, with so many `cores` and this much `memory`."""
        super().__init__()
        self._worker_count = workers
        self._cores = cores
        self._memory = memory
        self.work = work.resolve()
        self.data = self.work / "data"
        self.archive = self.work / "environment.tar.gz"
        self.workers: list[psutil.Process] = []
        self._port = _free_port()
        self._url = f"spark://{HOST}:{self._port}"
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")
        } | {
            "SPARK_HOME": str(SPARK),
            "SPARK_CONF_DIR": str(self.work / "conf"),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false",
            "PYTHONPATH": "",
        }
        if home := java_home():
            self._environment["JAVA_HOME"] = str(home)

    def __enter__(self) -> Self:
        self.data.mkdir(parents=True, exist_ok=True)
        (self.work / "conf").mkdir(exist_ok=True)
        # As on a real site, the file system is known only from the site's own settings.
        mount = f"spark.hadoop.fs.viewfs.mounttable.test.link./data {self.data.as_uri()}\n"
        (self.work / "conf/spark-defaults.conf").write_text(mount)
        with ExitStack() as failing:
            failing.callback(self.close)
            self._daemon("master.Master", "--port", self._port)
            packing = [
                sys.executable,
                ROOT / "scripts/pack_environment.py",
                "--level=0",
                self.archive,
            ]
            subprocess.run(list(map(str, packing)), check=True, stdout=sys.stderr)
            self.callback(self.archive.unlink)
            self._await_master()
            for _ in range(self._worker_count):
                self.add_worker()
            failing.pop_all()
        return self

    def add_worker(self) -> None:
        folder = self.work / f"worker-{len(self.workers)}"
        size = ("-c", self._cores, "-m", self._memory)
        worker = self._daemon("worker.Worker", *size, "-d", folder, self._url)
        self.workers.append(worker)

    def executors(self) -> list[psutil.Process]:
        return [
            child for worker in self.workers if worker.is_running() for child in worker.children()
        ]

    def submit(
        self,
        job: str,
        *options: object,
        shipped: bool = True,
        settings: dict[str, Any] | None = None,
    ) -> "subprocess.Popen[str]":
        """Both streams are piped. Unless `shipped`, executors run the bare interpreter."""
        usual: dict[str, Any] = {
            "driver.host": HOST,
            "ui.enabled": "false",
            "driver.memory": "1g",
            "executor.memory": self._memory,
            "executor.cores": self._cores,
            "cores.max": self._worker_count * self._cores,
            "sql.shuffle.partitions": 2,
            "executor.extraJavaOptions": QUICK_JVM,
            "driver.extraJavaOptions": QUICK_JVM,
            "pyspark.driver.python": sys.executable,
        }
        if not shipped:
            usual["pyspark.python"] = Path(sys.executable).resolve()
        settings = usual | (settings or {})
        command = [
            *(SPARK / "bin/spark-submit", "--master", self._url),
            *_settings_of(ROOT / "conf/spark-cluster.conf"),
            *(("--archives", f"{self.archive}#environment") if shipped else ()),
            *(f"--conf=spark.{name}={value}" for name, value in settings.items()),
            *(ROOT / f"jobs/{job}.py", *options),
        ]
        process = subprocess.Popen(
            list(map(str, command)),
            env=self._environment | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
            cwd=self.work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.callback(kill_family, psutil.Process(process.pid))
        return process

    def _daemon(self, kind: str, *options: object) -> psutil.Process:
        command = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        command += ["--host", HOST, "--webui-port", _free_port(), *options]
        log = self.enter_context((self.work / "daemons.log").open("a"))
        daemon = psutil.Popen(
            list(map(str, command)), env=self._environment, cwd=self.work, stdout=log, stderr=log
        )
        self.callback(daemon.wait)
        self.callback(kill_family, daemon)
        return daemon

    def _await_master(self) -> None:
        for _ in range(600):
            with suppress(ConnectionError), socket.create_connection((HOST, self._port)):
                return
            time.sleep(0.1)
        raise TimeoutError(f"The master did not start: see {self.work}/daemons.log.")


def _settings_of(file: Path) -> list[str]:
    """In the manual's two ways that keep the site's spark-defaults.conf."""
    if not pyspark.__version__.startswith("3."):
        return ["--properties-file", str(file), "--load-spark-defaults"]
    lines = (line for line in file.read_text().splitlines() if line.startswith("spark"))
    return [f"--conf={'='.join(line.split())}" for line in lines]


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])
