import pytest
from helpers import rows, write_jsonl
from world import PAIRS, stories

from mlptm_spark import InputError
from mlptm_spark.applications.common.embedding import MATCHING

TRAINING = stories(4, [1] * 120)["en"]


@pytest.fixture
def train(tmp_path):
    return {"en": write_jsonl(tmp_path / "train.jsonl", TRAINING)}


def test_labels_cross_languages_and_a_saved_classifier_repeats_them(
    job, world, train, fr, tmp_path
):
    result = job("classify", "first", train=train, input=fr, gold=fr["fr"], adapt="off")
    assert result["metrics"]["macro_f1"] == 1
    first = rows(tmp_path / "first/labels", "id")
    assert {r["id"]: r["label"] for r in first} == {r["id"]: r["label"] for r in PAIRS["fr"]}

    alone = {"fr": write_jsonl(tmp_path / "one.jsonl", PAIRS["fr"][:1])}
    job("classify", classifier=tmp_path / "first", input=alone, adapt="off")
    assert rows(tmp_path / "out/labels") == [pytest.approx(first[0], abs=1e-5)]
    with pytest.raises(InputError, match="first was made with another model"):
        job("classify", classifier=tmp_path / "first", input=fr, model=world / "other-model")


def test_a_document_may_have_several_labels_in_any_block(job, fr, tmp_path, small_blocks):
    small_blocks(20)

    def tags(row):
        return [row["label"], *["even"] * (row["event"] % 2 == 0)]

    tagged = [row | {"tags": tags(row)} for row in TRAINING] + [TRAINING[0] | {"id": "untagged"}]
    train = {"en": write_jsonl(tmp_path / "train.jsonl", tagged)}
    result = job("classify", train=train, input=fr, label_column="Tags")
    assert result["counts"]["train"]["en"]["without_column"] == 1
    said = {(row["id"], row["label"]) for row in rows(tmp_path / "out/labels")}
    assert said == {(row["id"], tag) for row in PAIRS["fr"] for tag in tags(row)}


def test_topic_smoothing_joins_the_models_mixtures(job, world, train, fr, tmp_path):
    models = [world / "model", world / "other-model"]
    result = job("classify", model=models, method="svm", train=train, input=fr, gold=fr["fr"])
    assert result["metrics"]["macro_f1"] > 0.9
    assert len({row["feature"] for row in rows(tmp_path / "out/classifier")}) == 8 + 12 + 1


def test_training_needs_two_labels(job, fr, tmp_path):
    train = {"en": write_jsonl(tmp_path / "train.jsonl", TRAINING[::4])}
    with pytest.raises(InputError, match="--train has 1 distinct"):
        job("classify", train=train, input=fr)
    with pytest.raises(InputError, match="no document has anything in a column kind"):
        job("classify", train=train, input=fr, label_column="kind")


def test_a_saved_classifier_keeps_its_lexicon_and_feature_weights(
    job, world, train, fr, tmp_path, monkeypatch
):
    job("classify", "first", train=train, input=fr)
    monkeypatch.setattr("mlptm_spark.applications.classify.classify.CLASSIFYING", MATCHING)
    job("classify", classifier=tmp_path / "first", input=fr, lexicon=[])
    first = rows(tmp_path / "first/labels", "id")
    assert rows(tmp_path / "out/labels", "id") == [pytest.approx(row, abs=1e-5) for row in first]
    job("lexicon", "other", source="fr", target="en", method="bc")
    with pytest.raises(InputError, match="first was trained with another lexicon"):
        job("classify", classifier=tmp_path / "first", input=fr, lexicon=tmp_path / "other")
