import os
from functools import partial
from types import SimpleNamespace

import pytest
from helpers import write
from py4j.protocol import Py4JError
from pyspark import SparkConf

from mlptm_spark.engine.spark import class_archive, installation, session
from mlptm_spark.engine.spark.class_archive import ClassArchive


def test_the_users_spark_settings_are_known_before_the_jvm_starts(tmp_path, monkeypatch):
    write(tmp_path / "spark-defaults.conf", b"# spark.a 1\n  spark.ui.enabled true\nspark.b=2\n")
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", "--driver-memory 1g --conf spark.c=3 pyspark-shell")
    expected = {"spark.ui.enabled", "spark.b", "spark.c", "spark.driver.memory"}
    assert installation.user_set_keys() == expected


@pytest.fixture
def site_file(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SPARK_CONF_DIR": str(tmp_path)})
    monkeypatch.setattr(session, "java_home", lambda: None)
    monkeypatch.setattr(session, "SparkConf", partial(SparkConf, loadDefaults=False))
    os.environ["MLPTM_CLASS_ARCHIVE"] = "off"
    return tmp_path / "spark-defaults.conf"


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        (b"spark.master yarn\n", {}),
        (b"spark.master local\r\n  spark.master = yarn \r\n", {}),
        (b"spark.master:yarn\nspark.submit.deployMode cluster", {}),
        (b"", {"MASTER": "yarn"}),
        (b"", {"PYSPARK_SUBMIT_ARGS": "--master yarn pyspark-shell"}),
    ],
)
def test_a_master_that_is_passed_over_is_named(site_file, caplog, settings, variables):
    site_file.write_bytes(settings)
    os.environ.update(variables)
    conf, _ = session._configure(None, verbose=False, light=False, small_heap=False)
    assert (conf.get("spark.master"), conf.get("spark.submit.deployMode")) == ("local[*]", "client")
    assert "names the master yarn; to use that, add --master yarn" in caplog.text


@pytest.mark.parametrize(
    ("settings", "master"),
    [(b"spark.master yarn", "local[1]"), (b"# spark.master yarn\nspark.master.a b", None)],
)
def test_nothing_is_said_of_a_master_that_was_given_or_not_named(
    site_file, caplog, settings, master
):
    site_file.write_bytes(settings)
    session._configure(master, verbose=False, light=False, small_heap=False)
    assert caplog.text == ""


def test_a_submitted_job_says_when_it_lacks_the_sites_settings(site_file, caplog):
    site_file.write_bytes(b"spark.eventLog.enabled true\n")
    conf = SparkConf(loadDefaults=False)
    session._warn_of_unread_defaults(conf)
    session._warn_of_unread_defaults(conf.set("spark.eventLog.enabled", "false"))
    assert caplog.text.count("sets spark.eventLog.enabled, which this job lacks") == 1


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("MLPTM_CLASS_ARCHIVE", raising=False)
    write(tmp_path / "bin/java", b"")
    write(tmp_path / "jars/spark.jar", b"")
    return ClassArchive.of(tmp_path, tmp_path)


def test_classes_are_recorded_once_and_then_used(archive, monkeypatch):
    monkeypatch.setattr(class_archive, "_dump", lambda _, file: file.write_bytes(b"classes"))
    assert "RecordDynamicDumpInfo" in archive.java_options()
    archive.save(None)
    assert f"SharedArchiveFile={archive.file}" in archive.java_options()
    assert list(archive.file.parent.iterdir()) == [archive.file]


def test_a_jvm_that_cannot_save_classes_is_not_asked_again(archive):
    class Refusing(SimpleNamespace):
        def __getattr__(self, name):
            raise Py4JError(name)

    archive.save(Refusing())
    assert archive.java_options() == ""


def test_the_archive_can_be_switched_off(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("MLPTM_CLASS_ARCHIVE", "off")
    assert archive is not None
    assert ClassArchive.of(tmp_path, tmp_path) is None
