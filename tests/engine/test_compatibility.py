import sys
import tomllib
from dataclasses import replace
from importlib import metadata

import pyspark
import pytest
from helpers import ROOT, write
from packaging.requirements import Requirement

from mlptm_spark import InputError, RunSettings, TrainSettings, run, train
from mlptm_spark.engine.spark import compatibility
from mlptm_spark.engine.spark.compatibility import Runtime
from mlptm_spark.engine.spark.java import java_home


def mix(spark, java, python=(3, 11), has_distutils=True):
    return Runtime(spark, spark, java, python, has_distutils)


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        (mix((3, 4), 17), "Use Spark 3.5 or 4"),
        (mix((3, 5), 21), "Spark 3.5 fails on Java 21. Set JAVA_HOME to Java 17,"),
        (mix((4, 0), 23), "Set JAVA_HOME to Java 17 or 21,"),
        (mix((4, 1), 25), "Spark 4.1 fails on Java 25"),
        (mix((3, 5), 17, (3, 12), has_distutils=False), "pip install setuptools"),
        (mix((3, 5), 17, (3, 14)), "Use Python 3.11, or Spark 4"),
        (Runtime((4, 2), (4, 3), 17), "PySpark 4.3 fails with Spark 4.2. Unset SPARK_HOME"),
    ],
)
def test_a_mix_that_fails_is_refused_unless_the_user_insists(runtime, message, monkeypatch, caplog):
    with pytest.raises(InputError, match=message):
        runtime.check()
    monkeypatch.setenv("MLPTM_VERSION_CHECK", "warn")
    runtime.check()
    runtime.check()
    assert caplog.text.count(message) == 1


@pytest.mark.parametrize(
    ("runtime", "warnings"),
    [
        (mix((3, 5), 17), []),
        (mix((4, 0), 21, (3, 13), has_distutils=False), []),
        (mix((4, 3), 25, (3, 14), has_distutils=False), []),
        (mix((3, 5), 11), ["mlptm does not support Java 11; use Java 17"]),
        (mix((4, 3), 26), ["Spark 4.3 does not support Java 26; use Java 17 or 21 or 25"]),
        (mix((3, 5), 17, (3, 12)), ["Spark 3.5 does not support Python 3.12; use Python 3.11"]),
        (mix((5, 0), 25), ["mlptm is not tested with Spark 5.0; use 3.5 to 4.3"]),
    ],
)
def test_any_other_mix_runs_with_a_warning_if_it_is_unsupported(runtime, warnings):
    assert (runtime.failure(), runtime.warnings()) == (None, warnings)


def test_the_command_checks_before_java_starts_and_prefers_a_java_that_works(tmp_path, monkeypatch):
    def install_java(home, version):
        script = f"#!/bin/sh\necho 'openjdk version \"{version}.0.1\"' >&2"
        write(home / "bin/java", script.encode()).chmod(0o755)
        return home

    write(tmp_path / "spark/jars/spark-core_2.13-4.0.1-vendor-2.jar", b"")
    monkeypatch.setenv("SPARK_HOME", str(tmp_path / "spark"))
    monkeypatch.setattr(pyspark, "__version__", "4.0.1")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(install_java(tmp_path / "lib/jvm", 25)))
    with pytest.raises(InputError, match=r"Spark 4\.0 fails on Java 25"):
        java_home()
    monkeypatch.setenv("JAVA_HOME", str(install_java(tmp_path / "other", 21)))
    assert java_home() == tmp_path / "other"


def test_the_python_functions_check_their_session(spark, monkeypatch):
    actual = compatibility.runtime_of(spark.sparkContext._jvm)
    assert actual.failure() is None
    failing = replace(actual, spark=(3, 5), pyspark=(3, 5), java=21)
    monkeypatch.setattr(compatibility, "runtime_of", lambda _: failing)
    with pytest.raises(InputError, match="fails on Java 21"):
        train(spark, TrainSettings(corpus="unread", output="unwritten"))
    with pytest.raises(InputError, match="fails on Java 21"):
        run(spark, RunSettings(config="unread.toml"))


def test_local_workers_that_cannot_run_python_are_reported(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(spark.sparkContext, "pythonExec", str(tmp_path / "python"))
    with pytest.raises(InputError, match=f"Set PYSPARK_PYTHON={sys.executable}"):
        train(spark, TrainSettings(corpus="unread", output="unwritten"))


@pytest.mark.parametrize(
    ("name", "failing"),
    [("numpy", "1.26.4"), ("pyarrow", "19.0.0"), ("numba", "1.0"), ("pyspark", "4.99")],
)
def test_the_declared_versions_leave_out_what_fails_or_may_move_private_parts(name, failing):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert failing not in declared[name]
    assert metadata.version(name) in declared[name]
