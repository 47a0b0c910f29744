import pytest
from helpers import ROOT, write

from mlptm_spark import ClassifySettings
from mlptm_spark.storage.provenance import differences, provenance

MODELS = [ROOT / "tests/stored" / name / "model" for name in ("3d8f4e8", "ad0301f")]


def origin(folder, models=MODELS):
    return provenance(None, ClassifySettings(model=models, train={"en": folder}, output="out"))


def test_a_text_that_moves_to_another_label_is_a_change_and_a_moved_collection_is_not(tmp_path):
    for name in ("sport/a.txt", "sport/b.txt", "politics/c.txt"):
        write(tmp_path / "texts" / name, b"words")
    before = origin(tmp_path / "texts")
    moved = (tmp_path / "texts").rename(tmp_path / "moved")
    assert differences(before, origin(moved)) == []
    (moved / "sport/a.txt").rename(moved / "politics/a.txt")
    assert differences(before, origin(moved)) == ["--train has changed"]
    for entry in before["inputs"]["train"]:
        del entry["subfolder"]  # as in an older manifest, which must not look out of date
    assert differences(before, origin(moved)) == []


def test_the_order_of_models_is_a_change(tmp_path):
    write(tmp_path / "a.txt", b"words")
    assert differences(origin(tmp_path), origin(tmp_path, MODELS[::-1])) == ["--model has changed"]


@pytest.mark.parametrize(
    ("options", "changes"), [({}, []), ({"adapt": "off"}, ["--adapt was unset and is now off"])]
)
def test_an_option_that_an_older_manifest_lacks_had_its_default(tmp_path, options, changes):
    write(tmp_path / "a.txt", b"words")
    before = origin(tmp_path)
    del before["settings"]["adapt"], before["changed_settings"]
    now = ClassifySettings(model=MODELS, train={"en": tmp_path}, output="out", **options)
    assert differences(before, provenance(None, now)) == changes
