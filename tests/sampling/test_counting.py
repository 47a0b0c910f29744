import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from layouts import as_dense

from mlptm_spark.sampling.counting import copy_for_sampling, count_topics
from mlptm_spark.sampling.state import TOPIC_TYPE

SHAPE = (6, 65_535)
topic = st.sampled_from([0, 1, 2, 40_000, 65_534])


@given(st.lists(st.tuples(st.integers(0, 5), topic, topic), max_size=60))
def test_counts_and_changes_agree_with_numpy(tokens):
    rows, before, after = np.array(tokens, TOPIC_TYPE).reshape(-1, 3).T.copy()
    rows = rows.astype(np.uint32)
    expected = np.zeros(SHAPE, int)
    np.add.at(expected, (rows, after), 1)
    counts = count_topics(rows, after, SHAPE)
    assert np.array_equal(counts.toarray(), expected)
    assert counts.has_sorted_indices
    chosen, totals = np.array([4, 1], np.uint32), np.zeros((1, 2**16), np.int64)
    for scale, lists in itertools.product((1, 2**16), (False, True)):  # 16 bits, and more
        dense, _ = as_dense(
            copy_for_sampling(counts * scale, totals, chosen, np.ones(2, int), lists)
        )
        assert np.array_equal(dense[:, : SHAPE[1]], expected[[4, 1]] * scale)

    np.subtract.at(expected, (rows, before), 1)
    changes = count_topics(rows, after, SHAPE, before)
    assert np.array_equal(changes.toarray(), expected)
    assert changes.nnz == np.count_nonzero(expected)
