import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, silhouette_score

from mlptm_spark.similarity import complete_linkage as paper
from mlptm_spark.similarity.linkage import (
    COARSE,
    NeighbourScores,
    SilhouetteSample,
    average_linkage,
    best_cut,
    cluster_labels,
    fully_merged,
)
from mlptm_spark.text.tokenizer import Tokenizer

seeds = st.integers(0, 2**32)


def symmetric_kl(rows):
    return squareform(pdist(rows, lambda p, q: (entropy(p, q) + entropy(q, p)) / 2))


def assert_same_hierarchy(merges, tree):
    for count, expected in enumerate(cut_tree(tree).T):
        found = cluster_labels(merges[:count], len(expected))
        assert ((found[:, None] == found) == (expected[:, None] == expected)).all()


@given(seeds)
@settings(max_examples=30)
def test_on_a_complete_graph_average_linkage_is_scipys(seed):
    distances = np.random.default_rng(seed).random(14 * 13 // 2)
    merges = average_linkage(csr_array(squareform(1 - distances)))
    assert_same_hierarchy(merges, linkage(distances, "average"))


@given(seeds)
@settings(max_examples=10)
def test_complete_linkage_and_its_silhouettes_are_scipys_and_scikit_learns(seed):
    distances = pdist(np.random.default_rng(seed).random((15, 3)))
    square = squareform(distances)
    merges = paper.complete_linkage(square)
    assert_same_hierarchy(merges, linkage(distances, "complete"))
    expected = [
        silhouette_score(square, cluster_labels(merges[:n], 15), metric="precomputed")
        for n in range(1, 14)
    ]
    assert paper.silhouettes(square, merges) == pytest.approx([0, *expected, 0])


def test_the_best_cut_finds_events_of_any_size_and_leaves_lone_stories_alone():
    events = np.repeat(np.arange(40), [25, 9, 4, 2, 2, *[1] * 35])
    noise = squareform(np.random.default_rng(0).random(77 * 76 // 2))
    scores = np.float32(0.4 * (events[:, None] == events) + 0.05 * noise) * (
        1 - np.eye(77, dtype="f4")
    )
    merges = average_linkage(csr_array(scores))
    count = best_cut(
        SilhouetteSample(np.arange(77), np.ones(77), scores), merges, COARSE.size_bonus
    )
    assert adjusted_rand_score(events, cluster_labels(merges[:count], 77)) == 1


def test_refining_gives_the_scores_that_the_other_hubness_would():
    random, languages = np.random.default_rng(0), np.repeat([0, 1], [3, 4])
    near, (coarse, fine) = squareform(random.random(21)), random.random((2, 7, 2))
    before, after = (
        (near - (hubs[:, languages] + hubs[:, languages].T) / 2) * (1 - np.eye(7))
        for hubs in (coarse, fine)
    )
    cells, sample = (
        np.nonzero(near),
        SilhouetteSample(np.array([0, 5]), np.ones(2), before[:, [0, 5]]),
    )
    found = NeighbourScores(
        languages, (*cells, before[cells]), sample, fine - coarse
    ).with_fine_hubness()
    assert found.edges[2] == pytest.approx(after[cells])
    assert found.sample.scores == pytest.approx(after[:, [0, 5]])


def test_a_hierarchy_is_completed_where_no_edge_is_left():
    merges = fully_merged(np.array([[0, 1], [1, 2]]), 6)
    assert [cluster_labels(merges[:count], 6).max() + 1 for count in range(6)] == [6, 5, 4, 3, 2, 1]


def test_distances_are_symmetric_kl():
    mixtures = np.random.default_rng(0).dirichlet(np.ones(5), 6)
    assert paper.topic_distances(mixtures) == pytest.approx(symmetric_kl(mixtures))
    counts = np.array([[2, 1, 0], [0, 1, 0], [0, 0, 0], [1, 0, 3]])
    names = [np.repeat(["oslo", "rome", "kyiv"], row).tolist() for row in counts]
    assert paper.name_distances(names) == pytest.approx(symmetric_kl(counts + 0.01), abs=1e-5)


def test_names_are_what_two_languages_capitalize():
    tokenizer = Tokenizer.create("auto", {})
    texts = ["Radio Oslo met Merkel on the radio", "Das Radio in Oslo traf Merkel in Bonn"]
    langs = ["en", "de"]
    words = [tokenizer.tokenize(*each)[0] for each in zip(texts, langs, strict=True)]
    assert paper.shared_names(tokenizer, langs, texts, words) == {"oslo", "merkel"}
