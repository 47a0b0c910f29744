import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from mlptm_spark.model import matrix_parts
from mlptm_spark.model.mixtures import top_topics_of_counts
from mlptm_spark.training.gibbs.pieces import Pieces, renumbered

matrices = arrays(np.int32, (5, 4), elements=st.sampled_from([0, 0, 0, 1, -2, 2**15, -(2**20)]))


@given(matrices, st.integers(1, 9))
def test_a_matrix_comes_back_from_its_parts(dense, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix_parts, "PART_CELLS", size)
        parts = list(matrix_parts.in_parts(csr_array(dense)))
    assert max(len(rows) for rows, _, _ in parts) < size + 4
    assert np.array_equal(matrix_parts.from_parts(parts, dense.shape).toarray(), dense)


@given(matrices, st.lists(st.integers(-1, 2), min_size=4, max_size=4))
def test_renumbering_adds_topics_that_meet_and_drops_those_that_are_gone(dense, numbers):
    expected = np.array([dense[:, np.equal(numbers, k)].sum(axis=1) for k in range(3)]).T
    assert np.array_equal(renumbered(csr_array(dense), np.array(numbers), 3).toarray(), expected)


@given(st.lists(st.integers(1, 10**6), min_size=3, max_size=900), st.integers(1, 40))
def test_every_word_lies_in_one_piece_of_one_shard_and_language(frequencies, shards):
    languages = np.array([0, 2, len(frequencies)])
    pieces = Pieces.of(np.array(frequencies), languages, 60_000, shards)
    numbers = [list(pieces.of_shard(shard)) for shard in range(pieces.shards)]
    spans = [pieces.words(piece) for own in numbers for piece in own]
    assert all(numbers)
    assert [word for span in spans for word in range(span.start, span.stop)] == [
        *range(len(frequencies))
    ]
    assert not any(span.start < 2 < span.stop for span in spans)


@given(
    arrays(np.int32, (5, 6), elements=st.sampled_from([0, 0, 1, 2, 50])),
    st.permutations([0.01, 0.3, 0.07, 1.55, 0.002, 0.9]),
    st.sampled_from([0.5, 0.99, 1.0]),
)
def test_the_mixtures_of_counts_are_those_of_a_full_sort(dense, alpha, mass):
    starts, topics, shares = top_topics_of_counts(csr_array(dense), np.array(alpha), mass)
    for row, start, end in zip(dense, starts, starts[1:], strict=False):
        shares_of_all = (row + np.array(alpha)) / (row.sum() + sum(alpha))
        order = np.argsort(-shares_of_all, kind="stable")
        order = order[
            : np.searchsorted(np.cumsum(shares_of_all[order]), mass) + 1 if mass < 1 else 6
        ]
        expected = (order, shares_of_all[order])
        assert topics[start:end].tolist() == expected[0].tolist()
        assert shares[start:end] == pytest.approx(expected[1])
