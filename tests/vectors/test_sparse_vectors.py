from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from mlptm_spark.vectors.largest_cells import best_by_row
from mlptm_spark.vectors.ranking import Ranking, top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products
from mlptm_spark.vectors.translations import Translations
from mlptm_spark.vectors.words import WordFrequencies, count_words

seeds = st.integers(0, 2**32)


def sparse(random, height, width=30):
    return np.float32(random.random((height, width)) * (random.random((height, width)) < 0.2))


def as_vectors(dense):
    rows, columns = np.nonzero(dense)
    names = pa.array(map(str, columns), pa.string())
    return SparseVectors.of(len(dense), rows, names, dense[rows, columns])


def as_dense(rows, width=30):
    return rows.reindexed(pa.array(map(str, range(width)))).toarray()


@given(seeds, st.integers(1, 40), st.integers(1, 40))
def test_rows_that_number_their_columns_differently_multiply_as_dense_ones(seed, first, second):
    random = np.random.default_rng(seed)
    left, right = sparse(random, first), sparse(random, second)
    tiles = [tile for _, tile in dot_products(as_vectors(left), as_vectors(right))]
    assert np.vstack(tiles) == pytest.approx(left @ right.T, abs=1e-5)
    summed = SparseVectors.summed([as_vectors(left), as_vectors(left[::-1])])
    assert as_dense(summed) == pytest.approx(left + left[::-1])


@given(seeds, st.integers(1, 8))
def test_a_row_keeps_its_largest_cells(seed, most):
    dense = sparse(np.random.default_rng(seed), 12)
    floors = np.sort(dense)[:, -most, None]
    assert (as_dense(as_vectors(dense).keep_largest(most)) == dense * (dense >= floors)).all()


@given(seeds, st.integers(1, 30))
def test_a_product_keeps_its_largest_cells_with_ties_and_signs(seed, most):
    random = np.random.default_rng(seed)
    left, right = (np.float32(random.integers(-2, 3, (height, 30))) for height in (12, 30))
    names = pa.array(map(str, range(30)))
    vectors = (SparseVectors(names, csr_array(each)) for each in (left, right))
    product = left @ right
    floors = np.sort(np.where(product, product, -np.inf))[:, -most, None]
    kept = SparseVectors.largest_of_product(*vectors, most)
    assert (as_dense(kept) == product * (product >= floors)).all()


@given(seeds, st.integers(1, 25), st.integers(1, 19))
def test_rankings_are_a_stable_sort_however_the_answers_are_divided(seed, top, border):
    tile = np.float32(np.random.default_rng(seed).integers(5, size=(6, 20)))
    order = np.argsort(-tile, kind="stable")[:, :top]
    assert (top_k(tile, top)[1] == order).all()
    ids = pa.array(range(20))
    parts = [Ranking.of([tile[:, s]], ids[s], top) for s in (slice(border), slice(border, 20))]
    assert Ranking.merged(parts, top).ids.to_pylist() == order.ravel().tolist()


def test_minus_infinity_is_never_ranked():
    tile = np.float32([[-np.inf, 2, 3], [-np.inf] * 3])
    rows, ids, ranks, _ = Ranking.of([tile], pa.array("abc"), 3).flattened()
    assert (rows.tolist(), ids.to_pylist(), ranks.tolist()) == ([0, 0], ["c", "b"], [1, 2])


@given(st.lists(st.lists(st.sampled_from(["a", "bé", "c"]), max_size=6), min_size=1, max_size=6))
def test_words_are_counted_by_document_and_by_token(texts):
    counts, words = count_words(pa.array(map(" ".join, texts))), ["a", "bé", "c", "d"]
    expected = np.array([[text.count(word) for word in words] for text in texts])
    assert (counts.reindexed(pa.array(words)).toarray() == expected).all()
    assert (
        WordFrequencies.of_tokens(counts).counts_of(pa.array(words)) == expected.sum(axis=0)
    ).all()
    assert (
        WordFrequencies.of_documents(counts).counts_of(pa.array(words))
        == (expected > 0).sum(axis=0)
    ).all()


def test_an_unknown_form_is_translated_as_a_known_one_with_another_ending():
    pairs = {"source_word": ["planète", "mer"], "target_word": ["planet", "sea"], "weight": [1, 1]}
    known = Translations.of(pa.array(["mer", "planète", "sans"]), pa.table(pairs))
    found = known.look_up(pa.array(["planètes", "planete", "mer", "merci", "sans"]))
    assert found.row_of_cell.tolist() == [0, 1, 2]
    assert found.name_of_cell.to_pylist() == ["planet", "planet", "sea"]


@pytest.mark.parametrize("count", [0, 1, 7, 550])
def test_the_best_of_each_row_are_those_that_sorting_finds(count):
    random = np.random.default_rng(count)
    starts = np.r_[0, np.cumsum([0, 3, 800, 1, 0, 90])]
    scores = random.integers(0, 30, starts[-1]).astype(np.float32)
    for best, (start, end) in zip(
        best_by_row(scores, starts, count), pairwise(starts), strict=True
    ):
        assert best.tolist() == sorted(range(start, end), key=lambda x: -scores[x])[:count]
