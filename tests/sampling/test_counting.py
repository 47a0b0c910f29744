import itertools
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from layouts import as_dense
from scipy.sparse import csr_array

from mlptm_spark.sampling.counting import copy_for_sampling, count_topics
from mlptm_spark.sampling.packing import PackedCounts, stacked
from mlptm_spark.sampling.priors import column_histograms
from mlptm_spark.sampling.state import TOPIC_TYPE

SHAPE = (6, 65_535)
topic = st.sampled_from([0, 1, 2, 40_000, 65_534])


@given(st.lists(st.tuples(st.integers(0, 5), topic), max_size=60))
def test_counts_agree_with_numpy(tokens):
    rows, after = np.array(tokens, TOPIC_TYPE).reshape(-1, 2).T.copy()
    rows = rows.astype(np.uint32)
    expected = np.zeros(SHAPE, int)
    np.add.at(expected, (rows, after), 1)
    counts = count_topics(rows, after, SHAPE)
    assert np.array_equal(counts.toarray(), expected)
    assert counts.indices.tolist() == np.nonzero(expected)[1].tolist()
    chosen, totals = np.array([4, 1], np.uint32), np.zeros((1, 2**16), np.int64)
    for scale, lists in itertools.product((1, 2**16), (False, True)):  # 16 bits, and more
        dense, _ = as_dense(
            copy_for_sampling(counts * scale, totals, chosen, np.ones(2, int), lists)
        )
        assert np.array_equal(dense[:, : SHAPE[1]], expected[[4, 1]] * scale)


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 5), st.sampled_from([0, 1, 254, 255, 256, 510, 65_534])),
        st.sampled_from([1, 2, 254, 255, 256, 2**40]),
    ),
    st.integers(0, 6),
)
def test_packed_counts_come_back_whole(cells, cut):
    dense = np.zeros(SHAPE, np.int64)
    for cell, count in cells.items():
        dense[cell] = count
    parts = [PackedCounts.of(csr_array(rows)) for rows in np.split(dense, [cut])]
    assert np.array_equal(stacked(parts, np.int64).toarray(), dense)


@given(arrays(np.int32, (9, 4), elements=st.sampled_from([0, 0, 1, 31, 32, 70_000])))
def test_histograms_agree_with_a_counter(dense):
    expected = Counter((column, count) for (_, column), count in np.ndenumerate(dense) if count)
    expected += Counter((4, total) for total in dense.sum(axis=1) if total)
    found = column_histograms(csr_array(dense)).tocoo()
    assert dict(zip(zip(found.row, found.col, strict=True), found.data, strict=True)) == expected
