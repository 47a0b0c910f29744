"""What users stored with a release must open in every later one. Never rewrite `tests/stored`."""

import shutil

import pytest
from helpers import ROOT, rows, write_jsonl

import mlptm_spark as mlptm


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "stored")


def test_a_stored_model_reads_and_weighs_text_as_it_did(spark, stored, tmp_path):
    text = write_jsonl(tmp_path / "fr.jsonl", {"a": "La FARINE et le beurre, l'orbite"})
    settings = mlptm.InferSettings(
        model=stored / "model", input={"fr": text}, output=tmp_path / "o"
    )
    mlptm.infer(spark, settings)
    (now,), (then,) = rows(tmp_path / "o/doc_topics"), rows(stored / "infer/doc_topics")
    assert (now["topics"], now["known_tokens"]) == (then["topics"], 3)
    assert now["weights"] == pytest.approx(then["weights"], abs=0.01)


def test_a_stored_checkpoint_resumes_on_its_stored_corpus(spark, stored):
    settings = mlptm.TrainSettings(
        corpus=stored / "corpus", output=stored / "resumed", topics=6, sweeps=40
    )
    assert mlptm.train(spark, settings)["training"]["resumed_from"] == 30
    total = sum(row["count"] for row in rows(stored / "corpus/vocabulary"))
    assert sum(row["count"] for row in rows(stored / "resumed/topic_words")) == pytest.approx(total)


def test_a_stored_lexicon_classifier_and_index_serve_new_text(spark, stored, tmp_path):
    text = {"fr": write_jsonl(tmp_path / "fr.jsonl", {"a": "La farine et le beurre"})}
    given = {"model": stored / "model", "lexicon": stored / "lexicon"}
    labelling = {"classifier": stored / "classify", "input": text, "output": tmp_path / "c"}
    mlptm.classify(spark, mlptm.ClassifySettings(**given, **labelling))
    assert [row["label"] for row in rows(tmp_path / "c/labels")] == ["cooking"]
    asking = {"index": stored / "search", "queries": text, "output": tmp_path / "s"}
    mlptm.search(spark, mlptm.SearchSettings(**given, **asking, top=1))
    assert [row["doc_id"] for row in rows(tmp_path / "s/results")] == ["cooking"]
