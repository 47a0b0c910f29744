import shutil

import pytest
from helpers import rows, write_jsonl

from mlptm_spark import InferSettings, InputError, infer


def test_raw_text_gets_its_topics_from_a_moved_model(planted_model, tmp_path, caplog):
    model = shutil.copytree(planted_model, tmp_path / "moved")
    documents = {
        "mixed": "EN1x1, en1x2! en1x3 (en2x1) unheard " * 20,
        "foreign": "fr1x1 nothing",
        "blank": "",
    }
    inputs = {
        "de": write_jsonl(tmp_path / "de.jsonl", {"lone": "nichts"}),
        "en": write_jsonl(tmp_path / "en.jsonl", documents),
        "fr": write_jsonl(
            tmp_path / "fr.jsonl", [{"id": "mixed", "title": "T", "text": "fr1x4 " * 30}]
        ),
    }
    result = infer(None, InferSettings(model=model, input=inputs, output=tmp_path / "out"))

    lone, blank, foreign, mixed, french = rows(tmp_path / "out/doc_topics", "lang", "id")
    assert mixed["weights"][:2] == pytest.approx([0.75, 0.25], abs=0.02)
    assert (mixed["known_tokens"], mixed["unknown_tokens"]) == (80, 20)
    assert (french["title"], french["topics"][0]) == ("T", mixed["topics"][0])
    assert blank["topics"] == blank["weights"] == foreign["topics"] == foreign["weights"] == []
    assert lone["topics"] == []
    assert result["counts"]["languages"]["en"]["without_known_words"] == 2
    assert "2 of 3 en documents, such as 'blank', have no word" in caplog.text


@pytest.mark.parametrize(
    ("lang", "message"),
    [("es", "has no language es. It was trained on de, en, fr"), ("fr", "none of the 1 documents")],
)
def test_the_wrong_language_is_an_error(planted_model, tmp_path, lang, message):
    inputs = {lang: write_jsonl(tmp_path / "x.jsonl", {"a": "en1x1"})}
    with pytest.raises(InputError, match=message):
        infer(None, InferSettings(model=planted_model, input=inputs, output=tmp_path / "out"))
    assert not list(tmp_path.glob("out*"))
