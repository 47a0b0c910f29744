import errno
import itertools
import json
import os
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import manifest, write

from mlptm_spark import InputError, TopicsSettings, TrainSettings, topics, train
from mlptm_spark.cli.main import main
from mlptm_spark.engine.batches import write_batches
from mlptm_spark.engine.spark.runner import SparkRunner
from mlptm_spark.storage import locations
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.outputs import open_output, read_parts
from mlptm_spark.storage.paths import locate


@pytest.fixture
def folder(tmp_path):
    return locate(None, str(tmp_path / "out"))


def publish(folder, value, tables=("a", "b"), overwrite=True, kind="model"):
    with replacing(folder, kind, overwrite) as draft:
        for name in tables:
            draft.write_table(name, pa.table({"value": [value]}))
        draft.finish({"value": value})


def contents(folder):
    output = open_output(folder, "model")
    tables = {name.partition("/")[0] for name in output.manifest["files"]}
    return output.manifest["value"], {
        name: output.table(name)["value"][0].as_py() for name in tables
    }


def test_a_finished_output_is_replaced_only_with_overwrite(folder, tmp_path):
    publish(folder, 1)
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        publish(folder, 2, overwrite=False)
    publish(folder, 3, tables=["a"])
    assert contents(folder) == (3, {"a": 3})
    assert not list((tmp_path / "out/b").glob("*"))
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_that_is_not_ours_is_never_replaced(folder, tmp_path, name):
    (folder / name).write(b'{"format": "other"}')
    with pytest.raises(InputError, match="not an output of mlptm"):
        publish(folder, 1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


def test_a_corpus_is_neither_replaced_by_a_model_nor_read_as_one(folder):
    publish(folder, 1, kind="corpus")
    with pytest.raises(InputError, match="another kind"):
        publish(folder, 2)
    with pytest.raises(InputError, match="holds a corpus, where a model is needed"):
        open_output(folder, "model")


def test_another_job_leaves_a_checkpoint_alone(folder, tmp_path):
    checkpoint = write(tmp_path / "out.mlptm-partial/_checkpoints/sweep/file", b"")
    with pytest.raises(InputError, match="unfinished train"):
        publish(folder, 1, kind="infer")
    assert checkpoint.exists()


class Killed(BaseException):
    pass


def test_after_a_kill_at_any_step_the_next_reader_gets_the_old_or_the_new(tmp_path, monkeypatch):
    def dying(method):
        def step(*arguments):
            if next(steps) >= last:
                raise Killed
            return method(*arguments)

        return step

    outcomes = []
    for last in itertools.count():
        folder, steps = locate(None, str(tmp_path / str(last))), itertools.count()
        publish(folder, 1)
        with monkeypatch.context() as patch:
            for name in ("write", "move_to", "delete"):
                patch.setattr(locations.LocalPath, name, dying(getattr(locations.LocalPath, name)))
            try:
                publish(folder, 2, tables=["a", "c"])
                break
            except Killed:
                pass
        outcomes.append(contents(folder))
        publish(folder, 3)
        assert contents(folder) == (3, {"a": 3, "b": 3})
    old, new = (1, {"a": 1, "b": 1}), (2, {"a": 2, "c": 2})
    assert outcomes == [old] * outcomes.count(old) + [new] * outcomes.count(new)
    assert min(outcomes.count(old), outcomes.count(new)) > 3


def test_a_cut_part_is_named(folder):
    publish(folder, 1)
    (folder / "a/part-00000.parquet").write(b"PAR1")
    with pytest.raises(InputError, match=r"a/part-00000\.parquet is missing, or is not the size"):
        contents(folder)


def test_a_newer_format_is_refused(folder, tmp_path):
    publish(folder, 1)
    (folder / "manifest.json").write(
        json.dumps(manifest(tmp_path / "out") | {"format_version": 99}).encode()
    )
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        open_output(folder)


def test_a_folder_without_a_manifest_is_refused(folder):
    publish(folder, 1)
    (folder / "manifest.json").delete()
    with pytest.raises(InputError, match=r"manifest\.json"):
        open_output(folder)


@pytest.mark.parametrize("by_tasks", [False, True])
def test_a_changed_byte_in_a_part_is_named(spark, planted, planted_model, tmp_path, by_tasks):
    copy = shutil.copytree(planted / "corpus" if by_tasks else planted_model, tmp_path / "copy")
    parts = (copy / ("documents" if by_tasks else "topic_words")).glob("*.parquet")
    part = max(parts, key=lambda file: file.stat().st_size)
    column = pq.read_metadata(part).row_group(0).column(5 if by_tasks else 4)
    content = bytearray(part.read_bytes())
    start = column.dictionary_page_offset or column.data_page_offset
    content[start + column.total_compressed_size - 3] ^= 1
    part.write_bytes(content)
    training = TrainSettings(corpus=copy, output=tmp_path / "model", sweeps=1)
    job, settings = (train, training) if by_tasks else (topics, TopicsSettings(model=copy))
    with pytest.raises(InputError, match=re.escape(f"{part} is damaged")):
        job(spark, settings)


def test_a_full_disk_keeps_the_previous_output(planted_model, tmp_path, monkeypatch, capsys):
    def write(location, content):
        if content:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        original(location, content)

    command = ["topics", "--model", str(planted_model), "--output", str(tmp_path / "out")]
    assert main(command) == 0
    before, original = manifest(tmp_path / "out"), locations.LocalPath.write
    monkeypatch.setattr(locations.LocalPath, "write", write)
    assert main([*command, "--top", "2", "--overwrite"]) == 1
    assert "No space left on device, for the output" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert manifest(tmp_path / "out") == before
    assert not open_output(locate(None, str(tmp_path / "out"))).faults()


def test_a_table_is_written_over_what_a_failed_write_left(spark, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.again.link./data", tmp_path.as_uri())
    numbers = pa.record_batch({"n": [1, 2, 3]})
    with replacing(locate(spark, "viewfs://again/data/out"), "infer", False) as draft:
        (draft.folder / "numbers/_temporary/0/part-0.parquet").write(b"of a straggler")
        write_batches(draft, "numbers", SparkRunner(spark).distribute([numbers]), numbers.schema)
        assert len(read_parts(list((draft.folder / "numbers").files()))) == 3
