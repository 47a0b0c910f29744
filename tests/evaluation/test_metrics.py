import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from mlptm_spark.applications.cluster.linkage import cluster_labels
from mlptm_spark.evaluation.metrics import (
    b_cubed,
    f1_by_label,
    first_hit_metrics,
    retrieval_metrics,
)

seeds = st.integers(0, 2**32)


@given(seeds)
def test_ranking_metrics_are_trec_evals(seed):
    random = np.random.default_rng(seed)
    relevant = [random.choice(30, random.integers(1, 12), replace=False) for _ in range(5)]
    hits = [[int(n) + 1 for n in documents if n < 20] for documents in relevant]
    judge = pytrec_eval.RelevanceEvaluator(
        {f"q{q}": {f"d{n}": 1 for n in documents} for q, documents in enumerate(relevant)},
        {"map", "11pt_avg", "recip_rank", "success"},
    )
    theirs = judge.evaluate({f"q{q}": {f"d{n}": -float(n) for n in range(20)} for q in range(5)})
    ours = first_hit_metrics(hits) | retrieval_metrics(hits, list(map(len, relevant)))
    for name, measure in {
        "map": "map",
        "eleven_point_precision": "11pt_avg",
        "mrr": "recip_rank",
        "accuracy_at_1": "success_1",
        "accuracy_at_10": "success_10",
    }.items():
        assert ours[name] == pytest.approx(np.mean([each[measure] for each in theirs.values()]))


@given(seeds)
def test_f1_is_scikit_learns(seed):
    predicted, true = np.random.default_rng(seed).random((2, 20, 4)) < 0.3
    true[0] = True
    ours = f1_by_label(
        *([list(map(str, np.flatnonzero(row))) for row in x] for x in (predicted, true))
    )
    assert list(ours.values()) == pytest.approx(f1_score(true, predicted, average=None))


@given(seeds)
def test_b_cubed_follows_its_definition_at_every_cut(seed):
    random, size = np.random.default_rng(seed), 12
    merges = random.permutation([[n, random.integers(n)] for n in range(1, size)])
    judged, events = np.arange(2, size), random.integers(4, size=size)
    by_cut = b_cubed(merges, size, {int(n): events[n] for n in judged})
    for count, found in enumerate(by_cut):
        together, same = (
            x[judged, None] == x[judged] for x in (cluster_labels(merges[:count], size), events)
        )
        p, r = (np.mean((together & same).sum(1) / each.sum(1)) for each in (together, same))
        assert found == pytest.approx([p, r, 2 * p * r / (p + r)])
