import itertools
from math import log
from statistics import mean

import numpy as np
import pytest
from helpers import PLANTED_LANGUAGES, prepare_all, rows, texts, write_jsonl
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from mlptm_spark import (
    EvaluateSettings,
    InputError,
    TopicsSettings,
    TrainSettings,
    evaluate,
    topics,
    train,
)
from mlptm_spark.evaluation.counterparts import reciprocal_ranks
from mlptm_spark.kinds.opening import open_model


@pytest.fixture(scope="module")
def result(planted, planted_model):
    settings = EvaluateSettings(model=planted_model, output=planted / "evaluation")
    return evaluate(None, settings)["models"][0]


@pytest.fixture(scope="module")
def mixlda(planted):
    paths = {"corpus": planted / "corpus", "output": planted / "mixlda"}
    train(None, TrainSettings(**paths, kind="mixlda", topics=4))
    return planted / "mixlda"


def test_perplexity_is_a_little_above_that_of_the_true_mixtures(result):
    mixtures = np.random.default_rng(0).dirichlet(np.full(4, 0.3), 20_000)
    ideal = 12 * np.exp(-(mixtures * np.log(mixtures + 1e-300)).sum(axis=1).mean())
    assert ideal * 0.95 < result["perplexity"]["all"] < ideal * 1.15
    assert result["notes"] == []


def test_scored_tokens_do_not_shape_their_mixture(planted_model, tmp_path):
    """A lone token can only be scored by the prior: one of 48 words."""
    documents = {f"{k}-{w}": f"en{k}x{w}" for k in range(4) for w in range(1, 12)}
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", documents)}
    (found,) = evaluate(None, EvaluateSettings(model=planted_model, input=inputs))["models"]
    assert found["perplexity"]["en"] == pytest.approx(48, rel=0.05)
    assert found["mrr"] == {}


def test_coherence_is_the_npmi_of_sets_of_groups(planted, planted_model, result):
    holding = {}
    for (lang, group), text in texts(planted / "corpus").items():
        for word in [*text.split(), None]:
            holding.setdefault((lang, word), set()).add(group)

    def npmi(first, second):
        both = holding[first[0], None] & holding[second[0], None]
        a, b = holding[first] & both, holding[second] & both
        joint = len(a & b) / len(both)
        return log(joint / (len(a) * len(b) / len(both) ** 2)) / -log(joint)

    listing = topics(None, TopicsSettings(model=planted_model))["topics"]
    for name, (a, b) in {"en": ("en", "en"), "de-fr": ("de", "fr")}.items():
        pairs = [
            pair
            for topic in listing
            for pair in itertools.product(topic["words"][a], topic["words"][b])
        ]
        expected = mean(npmi((a, x), (b, y)) for x, y in pairs if (a, x) != (b, y))
        assert result["coherence"][name] == pytest.approx(expected)
    assert len(rows(planted / "evaluation/coherence")) == 4 * 6


def test_mrr_agrees_with_scipy_and_ties_lose():
    first, second = np.random.default_rng(0).dirichlet(np.ones(3), (2, 30))
    second[:20] = first[:20] * 0.8 + second[:20] * 0.2
    second[1] = second[0]
    distances = cdist(first, second, "jensenshannon")
    expected = [np.mean(1 / np.diag(rankdata(distances, "max", axis=axis))) for axis in (1, 0)]
    assert np.mean(reciprocal_ranks(first, second), axis=1) == pytest.approx(expected)


def test_raw_test_documents_give_the_corpus_figures_beside_another_model(
    planted, planted_model, mixlda, result, tmp_path
):
    withheld = {row["id"] for row in rows(planted / "corpus/documents") if row["split"] == "test"}
    everything = texts(planted / "corpus")
    inputs = {
        lang: write_jsonl(
            tmp_path / lang,
            {i: text for (of, i), text in everything.items() if of == lang and i in withheld},
        )
        for lang in PLANTED_LANGUAGES
    }
    same, mixed = evaluate(None, EvaluateSettings(model=[planted_model, mixlda], input=inputs))[
        "models"
    ]
    assert same["perplexity"] == pytest.approx(result["perplexity"])
    assert same["mrr"] == result["mrr"]
    assert same["pairs"]["en>fr"] == len(withheld)
    assert min(same["mrr"].values()) > 0.4
    assert mixed["perplexity"]["all"] == pytest.approx(same["perplexity"]["all"], rel=0.2)


def test_mixlda_spreads_a_languages_probability_over_that_languages_words(mixlda):
    model, _ = open_model(None, str(mixlda))
    mixture = np.array([0.7, 0.1, 0.1, 0.1])
    probabilities = [
        np.exp(model.log_likelihood("fr", np.array([word]), mixture)) for word in range(48)
    ]
    assert sum(probabilities) == pytest.approx(1, rel=1e-4)


def test_with_nothing_withheld_there_is_no_held_out_figure(
    planted, planted_model, result, tmp_path
):
    prepare_all(None, {"en": planted / "en.jsonl"}, tmp_path / "corpus")
    (found,) = evaluate(None, EvaluateSettings(model=planted_model, corpus=tmp_path / "corpus"))[
        "models"
    ]
    assert found["perplexity"] == found["mrr"] == {}
    assert "Nothing was withheld" in found["notes"][0]
    assert found["coherence"] == {"en": pytest.approx(result["coherence"]["en"])}  # other word ids


def test_testing_on_training_documents_is_pointed_out(planted, planted_model):
    (found,) = evaluate(
        None, EvaluateSettings(model=planted_model, input={"en": planted / "en.jsonl"})
    )["models"]
    assert any("have the id of a training group" in note for note in found["notes"])


def test_a_corpus_with_another_tokenizer_is_refused(planted, planted_model, tmp_path):
    prepare_all(None, {"en": planted / "en.jsonl"}, tmp_path / "corpus", tokenizer="whitespace")
    with pytest.raises(InputError, match="not prepared with --tokenizer auto"):
        evaluate(None, EvaluateSettings(model=planted_model, corpus=tmp_path / "corpus"))
