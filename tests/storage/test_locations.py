import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import manifest, prepare_all, write

from mlptm_spark import InputError, TrainSettings, train
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.storage.paths import locate


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("d/a[1].txt", ["a[1].txt"]),
        ("d/a[0-9].txt", ["a1.txt"]),
        ("d/{a1,b}.*", ["a1.txt", "b.xml"]),
        ("*/*/c.txt", ["c.txt"]),
        ("d", ["a1.txt", "a[1].txt", "b.xml", "c.txt"]),
    ],
)
def test_files_folders_and_globs(tmp_path, path, found):
    for name in ("a1.txt", "a[1].txt", "b.xml", "sub/c.txt", "_SUCCESS", ".a1.txt.crc"):
        write(tmp_path / "d" / name, b"")
    assert [file.name for file in find_files(None, f"file://{tmp_path}/{path}")] == found


def test_a_glob_that_matches_nothing_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"\*\.xml: no such file"):
        find_files(None, f"{tmp_path}/*.xml")


def test_an_unknown_file_system_is_named(spark):
    with pytest.raises(InputError, match="nosuch://bucket/x: Spark cannot use this file system"):
        locate(spark, "nosuch://bucket/x")


def test_jobs_work_on_a_file_system_that_python_cannot_open(
    spark, planted, planted_model, tmp_path
):
    for file in planted.glob("*.jsonl"):
        shutil.copy(file, tmp_path)
    spark.conf.set("fs.viewfs.mounttable.t.link./data", tmp_path.as_uri())
    inputs = {lang: f"viewfs://t/data/{lang}.json*" for lang in ("de", "en", "fr")}
    prepare_all(spark, inputs, "viewfs://t/data/corpus", test_fraction=0.2)
    paths = {"corpus": "viewfs://t/data/corpus", "output": "viewfs://t/data/model"}
    train(spark, TrainSettings(**paths, topics=2, sweeps=1, checkpoint_seconds=0))
    train(spark, TrainSettings(**paths, topics=4, sweeps=60, overwrite=True))
    assert manifest(tmp_path / "model")["fingerprint"] == manifest(planted_model)["fingerprint"]
    assert not list(tmp_path.glob("*partial"))


@pytest.mark.parametrize(
    ("uri", "is_store"),
    [("abfss://c@a/x", True), ("dbfs:/x", True), ("s3a://b/x", True), ("hdfs://n/x", False)],
)
def test_object_stores_are_known_by_their_schemes(uri, is_store):
    assert Location.is_on_object_store.fget(SimpleNamespace(uri=uri)) is is_store


def test_opening_an_output_needs_no_rights_beside_it(planted_model, monkeypatch):
    exists = Path.exists

    def only_inside(path):
        if not path.is_relative_to(planted_model):
            raise PermissionError(str(path))
        return exists(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", only_inside)
        output = open_output(locate(None, str(planted_model)))
    assert output.folder_kind == "model"
