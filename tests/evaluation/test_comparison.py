"""Withheld tokens, and several models side by side."""

from collections import Counter

import numpy as np
import pytest
from helpers import PLANTED_LANGUAGES, manifest, prepare_all, rows, texts
from scipy.stats import wilcoxon

from mlptm_spark import EvaluateSettings, TrainSettings, evaluate, train
from mlptm_spark.evaluation.evaluate import summary
from mlptm_spark.evaluation.paired_scores import PairedScores, comparisons

MODELS = {
    "bilda": {"topics": 4, "sweeps": 40, "mixture_mass": 1.0},
    "coarse": {"kind": "symcorrlda", "topics": 2, "sweeps": 20, "partitions": 2},
}


@pytest.fixture(scope="module")
def folder(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    inputs = {lang: planted / f"{lang}.jsonl" for lang in PLANTED_LANGUAGES}
    prepare_all(None, inputs, folder / "corpus", test_fraction=0.2, test_tokens=0.1)
    for name, options in MODELS.items():
        train(None, TrainSettings(corpus=folder / "corpus", output=folder / name, **options))
    return folder


def test_a_tenth_of_each_training_document_is_withheld_and_not_counted(folder, planted):
    vocabulary, whole = rows(folder / "corpus/vocabulary"), texts(planted / "corpus")
    words, counted = {(row["lang"], row["word_id"]): row["word"] for row in vocabulary}, Counter()
    for row in rows(folder / "corpus/documents"):
        both = [words[row["lang"], token] for token in row["tokens"] + row["test_tokens"]]
        assert sorted(both) == sorted(whole[row["lang"], row["id"]].split())
        assert len(row["test_tokens"]) == (len(both) // 10 if row["split"] == "train" else 0)
        counted.update((row["lang"], token) for token in row["tokens"] if row["split"] == "train")
    assert counted == {(row["lang"], row["word_id"]): row["count"] for row in vocabulary}


def test_bilda_scores_withheld_tokens_by_their_groups_mixture(folder):
    betas = manifest(folder / "bilda")["beta"]
    probabilities = {lang: np.full((48, 4), beta) for lang, beta in betas.items()}
    for row in rows(folder / "bilda/topic_words"):
        probabilities[row["lang"]][row["word_id"], row["topic"]] += row["count"]
    mixtures = {row["group_id"]: row for row in rows(folder / "bilda/doc_topics")}
    expected = {}
    for row in rows(folder / "corpus/documents"):
        if mixture := mixtures.get(row["group_id"]):
            words = probabilities[row["lang"]] / probabilities[row["lang"]].sum(axis=0)
            each = words[row["test_tokens"]][:, mixture["topics"]] @ mixture["weights"]
            expected[row["group_id"], row["lang"]] = np.log(each).sum()
    scores = rows(folder / "bilda/withheld_scores")
    found = {(row["group_id"], row["lang"]): row["log_likelihood"] for row in scores}
    assert found == pytest.approx(expected, rel=1e-4)


def test_models_are_tested_in_pairs_for_each_language_and_direction(folder):
    settings = EvaluateSettings(model=[folder / name for name in MODELS], output=folder / "both")
    result = evaluate(None, settings)
    tests = {(row["metric"], row["languages"]): row for row in rows(folder / "both/comparisons")}
    assert len(tests) == len(result["comparisons"]) == 3 + 3 + 6
    assert {row["better"] for row in tests.values()} == {str(folder / "bilda")}

    english = [
        [row for row in rows(folder / name / "withheld_scores", "group_id") if row["lang"] == "en"]
        for name in MODELS
    ]
    means = [[row["log_likelihood"] / row["tokens"] for row in each] for each in english]
    p_value = tests["token_log_likelihood", "en"]["p_value"]
    assert p_value == pytest.approx(wilcoxon(*means).pvalue, abs=0)
    assert result["models"][1]["token_log_likelihood"]["en"] == pytest.approx(np.mean(means[1]))
    assert "bilda / coarse + " in " ".join(summary(result).split())


def test_other_vocabularies_are_compared_on_the_words_that_all_know(folder, planted, tmp_path):
    inputs = {lang: planted / f"{lang}.jsonl" for lang in PLANTED_LANGUAGES}
    prepare_all(None, inputs, tmp_path / "corpus", test_fraction=0.2, max_words=30)
    paths = {"corpus": tmp_path / "corpus", "output": tmp_path / "small"}
    train(None, TrainSettings(**paths, **MODELS["bilda"]))
    settings = EvaluateSettings(model=[folder / "bilda", tmp_path / "small"])
    large, small = evaluate(None, settings)["models"]
    assert large["perplexity"] == pytest.approx(small["perplexity"], rel=0.05)
    assert "the 90 words that every model knows" in large["notes"][0]
    assert large["token_log_likelihood"]
    assert not small["token_log_likelihood"]
    assert "was not trained on" in small["notes"][-1]


def test_the_signed_rank_test_names_the_better_model_or_none():
    scores = np.arange(1.0, 7)[:, None] * [1, 2, 1]
    tests = comparisons("mrr", PairedScores({}, {"en>fr": scores}), "abc")
    # Six differences of one sign: 2 of the 64 patterns are as extreme.
    assert [(t["better"], t["p_value"]) for t in tests] == [("b", 1 / 32), (None, 1), ("b", 1 / 32)]
