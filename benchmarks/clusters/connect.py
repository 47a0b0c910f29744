"""A Spark Connect server on this machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from clusters.base import HOST, QUICK_JVM, free_port, is_listening, kill_family
from clusters.downloads import SPARK
from mlptm_spark.engine.spark.java import java_home


@contextmanager
def connect_server(folder: Path, cores: int) -> Iterator[str]:
    """Yields its address. It works in the folder."""
    port = free_port()
    settings = {"connect.grpc.binding.address": HOST, "connect.grpc.binding.port": port}
    settings |= {"ui.enabled": "false", "driver.extraJavaOptions": QUICK_JVM, "log.level": "ERROR"}
    command = [SPARK / "bin/spark-submit", "--master", f"local[{cores}]"]
    command += [f"--conf=spark.{name}={value}" for name, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    variables = {"SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    variables |= {"JAVA_HOME": str(home)} if (home := java_home()) else {}
    process = psutil.Popen([*command, "spark-internal"], env=os.environ | variables, cwd=folder)
    try:
        while not is_listening(port):
            if psutil.wait_procs([process], 0.2)[0]:
                raise RuntimeError("The server did not start.")
        yield f"sc://{HOST}:{port}"
    finally:
        kill_family(process)
