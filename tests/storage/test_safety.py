"""A job destroys no file of the user's, and uses no folder whose files do not belong together."""

import json
import shutil

import pyarrow as pa
import pytest
from helpers import ROOT, manifest, write

import mlptm_spark as mlptm
from mlptm_spark import InputError
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.storage.paths import locate

STORED = ROOT / "tests/stored/ad0301f"


def export(output, model=STORED / "model", **options):
    return mlptm.export(None, mlptm.ExportSettings(model=model, output=output, **options))


@pytest.mark.parametrize(
    ("first", "second"), [("csv", "word2vec"), ("word2vec", "word2vec"), ("word2vec", "csv")]
)
def test_a_users_own_file_is_neither_replaced_nor_deleted(tmp_path, first, second):
    before = export(tmp_path / "out", format=first)
    own = write(tmp_path / "out/vectors.txt", b"mine")
    with pytest.raises(InputError, match=r"vectors\.txt is not as mlptm wrote it"):
        export(tmp_path / "out", format=second, overwrite=True)
    assert own.read_bytes() == b"mine"
    assert manifest(tmp_path / "out")["files"] == before["files"]


def test_a_users_folder_in_the_place_of_the_workplace_stays(tmp_path):
    own = write(tmp_path / "out.mlptm-partial/notes.txt", b"mine")
    with pytest.raises(InputError, match=r"notes\.txt is not a file of mlptm"):
        export(tmp_path / "out")
    assert own.exists()


def test_an_input_in_an_interrupted_runs_workplace_stays(tmp_path):
    write(tmp_path / "out.mlptm-partial/_started", b"")
    model = shutil.copytree(STORED / "model", tmp_path / "out.mlptm-partial/model")
    (link := tmp_path / "link").symlink_to(model)
    for path in (model, link):
        with pytest.raises(InputError, match=r"lies in .*out\.mlptm-partial"):
            export(tmp_path / "out", model=path)
    assert mlptm.load(model).languages == ("en", "fr")


@pytest.mark.parametrize("output", ["link", "link/below"])
def test_an_output_that_is_a_dangling_link_is_refused_before_the_work(tmp_path, output):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    work = replacing(locate(None, str(tmp_path / output)), "model", False)
    with pytest.raises(InputError, match="link is a symbolic link to something that does"), work:
        pytest.fail("the work began")


def test_outputs_inside_an_input_folder_are_no_input(tmp_path):
    text = write(tmp_path / "a.txt", b"sun")
    export(tmp_path / "out", format="word2vec")
    write(tmp_path / "other.mlptm-partial/part.parquet", b"")
    shutil.copytree(STORED / "refresh", tmp_path / "wiki")
    page = tmp_path / "report.html"
    alone = shutil.copytree(STORED / "model", tmp_path / "deep/model")
    mlptm.report(None, mlptm.ReportSettings(model=alone, output=page))
    for path in (tmp_path, tmp_path / "*"):
        passed_over = []
        assert list(map(str, find_files(None, str(path), passed_over))) == [str(text)]
        assert {str(tmp_path / "out"), str(page)} <= set(passed_over)
    assert len(find_files(None, str(tmp_path / "out"))) == 2


def test_a_part_of_the_same_size_from_another_output_is_noticed(tmp_path):
    for name, value in (("a", "one"), ("b", "two")):
        with replacing(locate(None, str(tmp_path / name)), "model", False) as draft:
            draft.write_table("t", pa.table({"value": [value]}))
            draft.finish({})
    assert manifest(tmp_path / "a")["files"] == manifest(tmp_path / "b")["files"]
    shutil.copy(tmp_path / "b/t/part-00000.parquet", tmp_path / "a/t")
    with pytest.raises(InputError, match=r"part-00000\.parquet is damaged, or is another output"):
        open_output(locate(None, str(tmp_path / "a"))).table("t")


@pytest.mark.parametrize("table", ["topics", "topic_words"])
def test_a_swapped_part_is_noticed_in_a_model_without_digests(tmp_path, table):
    model = shutil.copytree(STORED / "refresh/versions/000001/model", tmp_path / "model")
    part = f"{table}/part-00000.parquet"
    shutil.copy(STORED / "refresh/versions/000002/model" / part, model / part)
    record = manifest(model)
    record["files"][part] = (model / part).stat().st_size
    (model / "manifest.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="its tables do not agree"):
        mlptm.load(model)


@pytest.mark.parametrize(
    "key", ["format_version", "files", "kind", "languages", "beta", "beta.fr", "tokenizer.rules"]
)
def test_a_key_that_a_manifest_lacks_is_named(tmp_path, key):
    model = shutil.copytree(STORED / "model", tmp_path / "model")
    record = manifest(model)
    parent, _, name = key.rpartition(".")
    del record.get(parent, record)[name]
    (model / "manifest.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=rf"model/manifest\.json lacks the key '{name}'"):
        mlptm.load(model)
