import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from mlptm_spark.vectors.candidates import candidates
from mlptm_spark.vectors.near_pairs import (
    Effort,
    highest,
    highest_of_columns,
    hubness,
    near_pairs,
    ranked,
)
from mlptm_spark.vectors.neighbours import (
    CslsVectors,
    nearest_neighbours,
    scores_against_all,
    with_hubness,
)
from mlptm_spark.vectors.sparse_vectors import SparseVectors

seeds = st.integers(0, 2**32)


def unit_rows(random, height, width=30, share=0.2):
    dense = random.random((height, width)) * (random.random((height, width)) < share)
    return np.float32(dense / np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9))


def as_vectors(dense):
    rows, columns = np.nonzero(dense)
    names = pa.array(map(str, columns), pa.string())
    return SparseVectors.of(len(dense), rows, names, dense[rows, columns])


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([None, 20, 10**6]))
@settings(max_examples=40, deadline=None)
def test_near_pairs_have_their_exact_products(seed, height, width, postings):
    random = np.random.default_rng(seed)
    left, right = unit_rows(random, height), unit_rows(random, width)
    found = near_pairs(as_vectors(left), as_vectors(right), Effort(4, postings)).toarray()
    exact = left @ right.T
    assert found == pytest.approx(exact * (found > 0), abs=1e-6)
    assert np.count_nonzero(found) <= 4 * (height + width)
    if postings != 20:
        for axis in (0, 1):
            assert found.max(axis) == pytest.approx(exact.max(axis), abs=2e-3)


def test_a_few_postings_find_a_planted_twin_among_thousands():
    """Most postings are of ten words that every document has."""
    random = np.random.default_rng(0)
    dense = np.hstack([unit_rows(random, 5000, 2000, 0.01), unit_rows(random, 5000, 10, 1)])
    twins = dense[-200:] * (random.random((200, 2010)) < 0.7)
    vectors = (as_vectors(each).normalized() for each in (twins, dense))
    found = candidates(*vectors, np.zeros(5000), count=3, budget=300)
    assert (found == np.arange(4800, 5000)[:, None]).any(axis=1).mean() > 0.97


def test_candidates_bear_their_penalties_and_copies_fill_the_room():
    copies = as_vectors(np.repeat(unit_rows(np.random.default_rng(0), 1, share=1), 9000, axis=0))
    penalties = np.where(np.arange(9000) % 9 == 4, 0.1, 0.5)
    (found,) = candidates(copies.take(slice(1)), copies, penalties, count=50, budget=10**6)
    assert len(set(found)) == 50
    assert set(found % 9) == {4}


def test_near_pairs_give_the_ranking_by_csls():
    random = np.random.default_rng(0)
    left, right = unit_rows(random, 60), unit_rows(random, 50)
    exact = left @ right.T
    hubs = np.sort(exact, 0)[-10:].mean(0)
    pairs = near_pairs(as_vectors(left), as_vectors(right), Effort(10, None), by_csls=True)
    assert hubness(highest(csr_array(pairs.T))) == pytest.approx(hubs, abs=1e-6)
    assert (highest_of_columns(pairs) == highest(csr_array(pairs.T))).all()
    products, columns = ranked(pairs, pairs.data - hubs[pairs.indices] / 2, 3)
    expected = np.argsort(np.where(exact > 0, hubs / 2 - exact, np.inf), axis=1)[:, :3]
    assert columns.tolist() == expected.tolist()
    assert products == pytest.approx(np.take_along_axis(exact, expected, 1), abs=1e-6)


def test_neighbours_are_scored_by_csls_at_each_granularity_and_exclude_the_document():
    dense = unit_rows(np.random.default_rng(0), 40, share=0.7)
    spans = {"a": slice(25), "b": slice(25, 40)}
    plain = {
        x: CslsVectors(x, np.arange(40)[own], as_vectors(dense[own]), {})
        for x, own in spans.items()
    }
    a, b = (with_hubness(each, plain, [5, 2]) for each in plain.values())
    near = np.sqrt(dense @ dense.T) * (1 - np.eye(40))
    hubs = np.zeros((2, 40, 40))
    for own in spans.values():
        for granularity, count in enumerate([5, 2]):
            hubs[granularity, :, own] = np.sort(near[:, own])[:, -count:].mean(1, keepdims=True)
    scores = np.where(np.eye(40), -np.inf, near - (hubs + hubs.transpose(0, 2, 1)) / 2)

    everything = Effort(40, None)
    against_all, sums = scores_against_all(a, a, 3)
    found = [*nearest_neighbours(a, b, everything, 3), *nearest_neighbours(a, a, everything, 3)]
    for neighbours, (x, y) in zip([*found, against_all], ["ab", "ba", "aa", "aa"], strict=True):
        own = scores[:, spans[x], spans[y]]
        best = np.argsort(-own[0])[:, :3]
        assert neighbours.numbers.tolist() == plain[y].numbers[best].tolist()
        assert neighbours.scores == pytest.approx(np.take_along_axis(own, best[None], 2), abs=1e-5)
    assert sums == pytest.approx(own.sum(axis=2, where=own > -np.inf), abs=1e-4)
