"""The steps that are taken on an object store, here on the local disk, where each can be cut.

tests/cli/test_clusters.py runs them on a real one.
"""

import itertools
import shutil

import pyarrow as pa
import pytest
from helpers import ROOT, manifest, write
from pyarrow.fs import LocalFileSystem

import mlptm_spark as mlptm
from mlptm_spark import InputError
from mlptm_spark.cli.main import main
from mlptm_spark.storage import locations
from mlptm_spark.storage.arrow_locations import _Arrow
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import without_passwords
from mlptm_spark.storage.outputs import find_output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.versions import Versions


class Killed(BaseException):
    pass


@pytest.fixture
def moves(monkeypatch):
    """Makes the disk count as an object store, and lists the files that are moved."""
    moved = []
    move_to = locations.LocalPath.move_to
    monkeypatch.setattr(locations.LocalPath, "is_on_object_store", True)
    monkeypatch.setattr(
        locations.LocalPath, "move_to", lambda file, to: (moved.append(to.name), move_to(file, to))
    )
    return moved


def publish(folder, value, overwrite=True):
    with replacing(folder, "model", overwrite) as draft:
        draft.write_table(f"table{value}", pa.table({"value": [value]}))
        (draft.checkpoints / "sweep").write(b"")
        draft.finish({"value": value})


def names_in(folder):
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*") if x.is_file())


def test_only_an_overwrite_moves_files(tmp_path, moves):
    folder = locate(None, str(tmp_path / "out"))
    publish(folder, 1)
    Versions(locate(None, str(tmp_path / "wiki")), 1, (1,)).publish()
    assert not moves
    assert names_in(tmp_path) == [
        "out/manifest.json",
        "out/table1/part-00000.parquet",
        "wiki/current.json",
    ]
    publish(folder, 2)
    assert names_in(tmp_path / "out") == ["manifest.json", "table2/part-00000.parquet"]


def test_a_first_write_that_is_cut_at_any_step_is_whole_or_unseen(tmp_path, moves, monkeypatch):
    def dying(method):
        def step(*arguments):
            if next(steps) >= last:
                raise Killed
            return method(*arguments)

        return step

    found = []
    for last in itertools.count():
        folder = locate(None, str(tmp_path / str(last) / "out"))
        steps = itertools.count()
        with monkeypatch.context() as patch:
            for name in ("write", "delete"):
                patch.setattr(locations.LocalPath, name, dying(getattr(locations.LocalPath, name)))
            try:
                publish(folder, 1)
                break
            except Killed:
                pass
        output = find_output(folder)
        found.append(output is not None)
        assert not (output and output.faults())
        publish(folder, 2, overwrite=output is not None)
        assert names_in(tmp_path / str(last)) == [
            "out/manifest.json",
            "out/table2/part-00000.parquet",
        ]
    assert found == sorted(found)
    assert set(found) == {False, True}


def test_an_unfinished_output_is_neither_read_nor_taken_for_input(tmp_path, moves):
    text = write(tmp_path / "a.txt", b"sun")
    folder = locate(None, str(tmp_path / "out"))
    with replacing(folder, "model", False) as draft:
        draft.write_table("table", pa.table({"value": [1]}))
        with pytest.raises(InputError, match="out is unfinished"):
            open_output(folder)
        assert list(map(str, find_files(None, str(tmp_path)))) == [str(text)]
        draft.finish({})


def test_an_input_in_an_unfinished_output_stays(tmp_path, moves):
    write(tmp_path / "out/_mlptm_unfinished", b"")
    model = shutil.copytree(ROOT / "tests/stored/ad0301f/model", tmp_path / "out/model")
    with pytest.raises(InputError, match="which the job empties"):
        mlptm.export(None, mlptm.ExportSettings(model=model, output=tmp_path / "out"))
    assert manifest(model)


@pytest.mark.parametrize(
    "url", ["hdfs://node:8020/user/ann@example.org/x", "abfss://box@account/x", "file:/a:b@c"]
)
def test_a_url_without_a_password_is_kept(url):
    assert without_passwords(url) == url


def test_a_password_in_a_url_is_refused_and_never_shown(spark, tmp_path, capsys):
    result = tmp_path / "result.json"
    url = "nosuch://KEY:sec/ret@bucket/model"
    for options in (["--model", url], ["--model", "model", url]):
        assert main(["topics", *options, "--result-file", str(result)]) == 2
        said = capsys.readouterr().err + result.read_text()
        assert "nosuch://***@bucket/model" in said
        assert "sec/ret" not in said
    with pytest.raises(InputError, match="holds a password"):
        mlptm.load(url)


def test_pyarrow_writes_and_replaces_an_output(tmp_path):
    """As over Spark Connect. Its local file system stands in for a remote one."""
    folder = _Arrow(LocalFileSystem(), "hdfs://host", str(tmp_path), "/a/model", is_read_only=False)
    for value in (1, 2):
        publish(folder, value)
    assert open_output(folder).table("table2").to_pydict() == {"value": [2]}
    assert names_in(tmp_path) == ["a/model/manifest.json", "a/model/table2/part-00000.parquet"]
