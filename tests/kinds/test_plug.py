"""The jobs use a model through its encoder, or say at once what it lacks."""

import pytest
from helpers import prepare_all, rows
from svd_kind import SvdKind
from world import PAIRS, stories, write_stories

import mlptm_spark as mlptm
from mlptm_spark.kinds import KINDS


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("svd")
    training = write_stories(folder, "train", stories(1, [1] * 400))
    prepare_all(spark, training, folder / "corpus", test_fraction=0.1)
    settings = mlptm.TrainSettings(corpus=folder / "corpus", output=folder / "model", topics=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(KINDS, "svd", SvdKind("svd", has_topic_counts=False))
        mlptm.train(spark, settings.model_copy(update={"kind": "svd"}))
        yield folder / "model"


@pytest.fixture
def texts(tmp_path):
    return write_stories(tmp_path, "pairs", PAIRS)


def test_infer_writes_the_vectors_that_load_gives(spark, model, texts, tmp_path):
    mlptm.infer(spark, mlptm.InferSettings(model=model, input=texts, output=tmp_path / "out"))
    first = rows(tmp_path / "out/doc_topics", "lang", "id")[0]
    assert first["vector"] == pytest.approx(mlptm.load(model).infer(PAIRS["en"][0]["text"], "en"))
    assert min(first["vector"]) < 0
    assert len(mlptm.topics(None, mlptm.TopicsSettings(model=model))["topics"]) == 100


def test_its_vectors_find_counterparts(spark, model, texts, tmp_path):
    sides = {"source": {"en": texts["en"]}, "target": {"fr": texts["fr"]}, "gold": "same-id"}
    result = mlptm.match(spark, mlptm.MatchSettings(model=model, output=tmp_path / "out", **sides))
    assert result["metrics"]["mrr"] > 0.95
    (figures,) = mlptm.evaluate(spark, mlptm.EvaluateSettings(model=model))["models"]
    assert figures["mrr"]["en>fr"] > 0.95
    assert figures["perplexity"] == {}


def test_a_job_that_needs_more_says_so(spark, model, texts, tmp_path):
    paths = {"model": model, "output": tmp_path / "out"}
    with pytest.raises(mlptm.InputError, match="search needs topics that give words probabilities"):
        mlptm.search(spark, mlptm.SearchSettings(input={"en": texts["en"]}, **paths))
    with pytest.raises(mlptm.InputError, match="export needs each topic's counts of words"):
        mlptm.export(None, mlptm.ExportSettings(**paths))
