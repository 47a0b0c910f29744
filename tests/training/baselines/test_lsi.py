"""LSI, whose vectors are no mixtures. The jobs use its encoder, or say at once what it lacks."""

import numpy as np
import pytest
from helpers import prepare_all, rows
from scipy.linalg import svd
from world import PAIRS, stories, write_stories

import mlptm_spark as mlptm


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lsi")
    training = write_stories(folder, "train", stories(1, [1] * 400))
    prepare_all(spark, training, folder / "corpus", test_fraction=0.1)
    paths = {"corpus": folder / "corpus", "output": folder / "model"}
    mlptm.train(spark, mlptm.TrainSettings(**paths, kind="lsi", topics=100, partitions=2))
    return folder / "model"


def test_the_decomposition_is_scipys(model):
    words = rows(model / "vocabulary", "lang", "word_id")
    first = {lang: [row["lang"] for row in words].index(lang) for lang in PAIRS}
    documents = [row for row in rows(model.parent / "corpus/documents") if row["split"] == "train"]
    groups = {row["group_id"]: np.zeros(len(words)) for row in documents}
    idf = np.log((len(groups) + 1) / np.array([row["doc_count"] for row in words]))
    for row in documents:
        counts = np.bincount(np.add(row["tokens"], first[row["lang"]]), minlength=len(words))
        groups[row["group_id"]] += (side := np.log1p(counts) * idf) / np.linalg.norm(side)
    _, values, directions = svd(list(groups.values()))
    found = [row["singular_value"] for row in rows(model / "topics", "topic")]
    assert found == pytest.approx(values[:100], rel=1e-3)
    weights = np.array([row["weights"] for row in rows(model / "word_weights", "lang", "word_id")])
    assert np.abs(np.diag(directions[:10] @ weights)) == pytest.approx(1, abs=1e-3)


@pytest.fixture
def texts(tmp_path):
    return write_stories(tmp_path, "pairs", PAIRS)


def test_infer_writes_the_vectors_that_load_gives(model, texts, tmp_path):
    mlptm.infer(None, mlptm.InferSettings(model=model, input=texts, output=tmp_path / "out"))
    first = rows(tmp_path / "out/doc_topics", "lang", "id")[0]
    expected = mlptm.load(model).infer(PAIRS["en"][0]["text"], "en")
    assert first["vector"] == pytest.approx(expected, abs=1e-6)  # the job sums in float32
    assert min(first["vector"]) < 0
    assert len(mlptm.topics(None, mlptm.TopicsSettings(model=model))["topics"]) == 100


@pytest.mark.parametrize("method", ["auto", "cosine"])
def test_its_vectors_match_counterparts(model, texts, tmp_path, method):
    sides = {"source": {"en": texts["en"]}, "target": {"fr": texts["fr"]}, "gold": "same-id"}
    settings = mlptm.MatchSettings(model=model, method=method, output=tmp_path / "out", **sides)
    assert mlptm.match(None, settings)["metrics"]["mrr"] > 0.95


def test_evaluate_gives_it_an_mrr_and_no_perplexity(model):
    (figures,) = mlptm.evaluate(None, mlptm.EvaluateSettings(model=model))["models"]
    assert figures["mrr"]["en>fr"] > 0.95
    assert figures["perplexity"] == {}


def test_a_job_that_needs_more_says_so(model, texts, tmp_path):
    paths = {"model": model, "output": tmp_path / "out"}
    with pytest.raises(mlptm.InputError, match="search needs topics that give words probabilities"):
        mlptm.search(None, mlptm.SearchSettings(input={"en": texts["en"]}, **paths))
    with pytest.raises(mlptm.InputError, match="export needs each topic's counts of words"):
        mlptm.export(None, mlptm.ExportSettings(**paths))
