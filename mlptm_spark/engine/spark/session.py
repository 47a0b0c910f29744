"""The Spark session of a command."""

import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from mlptm_spark.engine.memory import machine_memory
from mlptm_spark.engine.spark import compatibility, installation
from mlptm_spark.engine.spark.class_archive import ClassArchive
from mlptm_spark.engine.spark.installation import JAVA_OPTIONS
from mlptm_spark.engine.spark.java import java_home
from mlptm_spark.engine.spark.java_output import JavaOutput
from mlptm_spark.errors import InputError
from mlptm_spark.storage.driver import is_submitted

log = logging.getLogger(__name__)

_LOG_SETTINGS = Path(__file__).with_name("quiet-log4j2.properties")
_LOCAL = "local[*]"
_TASK_MEGABYTES = 1500  # of heap, for a task that passes two bundles of vectors to Python

# These apply wherever the user has set nothing else.
_DEFAULTS = {
    # Arrays of small numbers cost more to compress each round than to move.
    "spark.rdd.compress": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
    # YARN and Kubernetes would give up after as few as three. A job outlives the loss of one.
    "spark.executor.maxNumFailures": "100",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    # Large pages: a task's input lands in fresh memory, and the page faults outweigh the copying.
    "spark.executorEnv.GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
}
_LOCAL_DEFAULTS = {
    "spark.sql.shuffle.partitions": str(os.cpu_count() or 2),
    # Spark 4.1 and later. Unlike TCP, these cannot stall when both directions are full. Other
    # systems' temporary folders may have too long a path for them.
    "spark.python.unix.domain.socket.enabled": str(sys.platform == "linux").lower(),
}
_ON_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}


@contextmanager
def session(
    master: str | None = None, verbose: bool = False, light: bool = False, small_heap: bool = False
) -> Iterator[SparkSession]:
    """The process's session if it has one, and otherwise a new one that is stopped afterwards.

    A `light` job gives the JVM little to do, so its optimizing compiler would only take up cores.
    A `small_heap` follows the cores, since the JVM would fill a larger one with garbage.
    """
    if running := SparkSession.getActiveSession():
        yield running
        return
    if (address := master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://"):
        with _connected(address) as spark:
            yield spark
        return
    conf, archive = _configure(master, verbose, light, small_heap)
    with closing(JavaOutput(verbose)) as output:
        try:
            with _started(conf, output) as spark:
                yield spark
        except Exception as error:
            if printed := output.text():
                error.add_note(printed)
            raise
    if archive:
        with suppress(KeyboardInterrupt):  # the job is done
            archive.save(SparkContext._gateway)


@contextmanager
def _connected(address: str) -> Iterator[SparkSession]:
    try:
        spark = SparkSession.builder.remote(address).getOrCreate()
    except ImportError as error:
        raise InputError(f"{error}", "For Spark Connect: pip install 'pyspark[connect]'") from None
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def _started(conf: SparkConf, output: JavaOutput) -> Iterator[SparkSession]:
    try:
        with output.redirecting(), _ending_java_if_interrupted():
            spark = SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception:
        if is_submitted():
            compatibility.runtime_of(SparkContext._jvm).check()
        raise
    # PySpark's own thread prints a trace when Java ends before it. The job reports that itself.
    server: Any = spark.sparkContext._accumulatorServer
    server.handle_error = lambda *_: None
    try:
        yield spark
    finally:
        # If Java is gone, the job's own outcome is the one to report.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            spark.stop()


@contextmanager
def _ending_java_if_interrupted() -> Iterator[None]:
    """A JVM that PySpark abandons before it has connected would wait for ever."""
    earlier = set(psutil.Process().children(recursive=True))
    try:
        yield
    except KeyboardInterrupt:
        if SparkContext._gateway is None:
            for child in set(psutil.Process().children(recursive=True)) - earlier:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        raise


def _configure(
    master: str | None, verbose: bool, light: bool, small_heap: bool
) -> tuple[SparkConf, ClassArchive | None]:
    """Under spark-submit, the settings that it was given. Otherwise some that suit this machine."""
    if is_submitted():
        return _submitted_conf(master), None
    if home := java_home():
        os.environ["JAVA_HOME"] = str(home)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master is None:
        _warn_of_unused_master()
    master = master or _LOCAL
    taken = installation.user_set_keys()
    defaults = _DEFAULTS | _driver_defaults(verbose, light, small_heap)
    archive = None
    if JAVA_OPTIONS not in taken and SparkContext._gateway is None:
        archive = ClassArchive.of(home, installation.spark_home())
    if archive:
        defaults[JAVA_OPTIONS] += f" {archive.java_options()}"
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        defaults |= _LOCAL_DEFAULTS | _ON_LOOPBACK
    # This process is the driver, whatever the site's file says.
    conf = SparkConf().setMaster(master).set("spark.submit.deployMode", "client")
    for key in defaults.keys() - taken:
        conf.setIfMissing(key, defaults[key])
    return conf, archive


def _submitted_conf(master: str | None) -> SparkConf:
    SparkContext._ensure_initialized()  # SparkConf reads the submitted settings from the JVM
    conf = SparkConf()
    _warn_of_unread_defaults(conf)
    if master:
        conf.setMaster(master)
    local = str(conf.get("spark.master")).startswith("local")
    for key, value in (_DEFAULTS | _LOCAL_DEFAULTS if local else _DEFAULTS).items():
        conf.setIfMissing(key, value)
    return conf


def _warn_of_unused_master() -> None:
    master, place = installation.named_master() or (_LOCAL, "")
    if master != _LOCAL:
        log.warning(
            "running in %s, though %s names the master %s; to use that, add --master %s",
            _LOCAL,
            place,
            master,
            shlex.quote(master),
        )


def _warn_of_unread_defaults(conf: SparkConf) -> None:
    if unread := [key for key in installation.spark_defaults() if not conf.contains(key)]:
        log.warning(
            "%s sets %s, which this job lacks; with --properties-file, give spark-submit "
            "--load-spark-defaults (Spark 4), or give the settings as --conf",
            installation.defaults_file(),
            unread[0],
        )


def _driver_defaults(verbose: bool, light: bool, small_heap: bool) -> dict[str, str]:
    # Short-lived batches would otherwise fill a third of the heap before they are collected.
    java_options = "-XX:+UseParallelGC -XX:MaxNewSize=600m"
    if light:
        java_options += " -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
    if not verbose:
        java_options += f" -Dlog4j2.configurationFile={_LOG_SETTINGS.as_uri()}"
    megabytes = int(machine_memory() * 0.4) >> 20  # the rest is for the Python workers
    if small_heap:
        megabytes = min(megabytes, _TASK_MEGABYTES * (1 + (os.cpu_count() or 1)))
    return {
        "spark.app.name": "mlptm",
        "spark.driver.memory": f"{max(1024, megabytes)}m",
        "spark.driver.maxResultSize": "0",
        JAVA_OPTIONS: java_options,
        "spark.ui.showConsoleProgress": "false",
    }
