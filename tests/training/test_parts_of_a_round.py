import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from mlptm_spark import InputError, TrainSettings, train
from mlptm_spark.model import matrix_parts
from mlptm_spark.training import averaging, sizing
from mlptm_spark.training.balance import balanced_partition_key
from mlptm_spark.training.count_delta import CountDelta

matrices = arrays(np.int32, (5, 4), elements=st.sampled_from([0, 0, 0, 1, -2, 2**15, -(2**20)]))


@given(matrices)
def test_changes_come_back_in_their_words_rows(dense):
    words, expected = np.array([1, 2, 5, 7, 8]), np.zeros((10, 4))
    expected[words] = dense
    assert np.array_equal(CountDelta.of(csr_array(dense), words, 10).matrix().toarray(), expected)


@given(matrices, st.integers(1, 9))
def test_a_matrix_comes_back_from_its_parts(dense, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix_parts, "PART_CELLS", size)
        parts = list(matrix_parts.in_parts(csr_array(dense)))
    assert max(len(rows) for rows, _, _ in parts) < size + 4
    assert np.array_equal(matrix_parts.from_parts(parts, dense.shape).toarray(), dense)


@pytest.mark.parametrize("budget", [10**6, 100])
def test_the_mean_keeps_each_words_tokens_within_a_budget_of_cells(monkeypatch, budget):
    monkeypatch.setattr(averaging, "CELL_BUDGET", budget)
    random, tokens = np.random.default_rng(0), np.arange(1, 31)
    probabilities = np.r_[0.8, np.full(199, 0.2 / 199)]
    samples = [random.multinomial(tokens, probabilities).astype(np.int32) for _ in range(40)]
    summed = csr_array((30, 200), dtype=np.int32)
    for sample in samples:
        summed = averaging.add_sample(summed, csr_array(sample))
        assert summed.nnz <= budget + np.count_nonzero(sample)
    mean = averaging.rescaled_mean(summed, tokens).toarray()
    assert mean.sum(axis=1) == pytest.approx(tokens)
    if budget > mean.size:
        assert mean == pytest.approx(np.mean(samples, axis=0))
    assert (mean.argmax(axis=1) == 0).all()


def test_partitions_get_equal_tokens_and_whole_groups(spark):
    lengths = np.random.default_rng(0).lognormal(3, 1, 600).astype(int).tolist()
    rows = [(f"g{n // 2}", [0] * length) for n, length in enumerate(lengths)]
    sides = spark.createDataFrame(rows, "group_id string, tokens array<int>")
    placed = sides.repartition(7, balanced_partition_key(sides, 7))
    found = placed.select(F.spark_partition_id(), "group_id", F.size("tokens")).collect()
    assert len({row[:2] for row in found}) == 300
    tokens = np.bincount([row[0] for row in found], [row[2] for row in found])
    assert tokens == pytest.approx([sum(lengths) / 7] * 7, rel=0.01)


def test_the_estimated_counts_are_those_of_a_random_start():
    frequencies = np.random.default_rng(0).zipf(1.5, 2000).clip(max=10**4)
    drawn = np.random.default_rng(1).multinomial(frequencies, np.full(50, 1 / 50))
    expected = 8 * np.count_nonzero(drawn)
    assert sizing.estimate_memory(frequencies, 50, 4).broadcast == pytest.approx(expected, rel=0.06)


def test_a_run_that_cannot_fit_is_refused_with_the_remedy(spark, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "machine_memory", lambda: 5e8)
    with pytest.raises(InputError, match=r"needs about 0\.6 GB, and has 0\.5 GB.*--partitions"):
        train(spark, TrainSettings(corpus=planted / "corpus", output=tmp_path / "model"))
    assert not list(tmp_path.iterdir())
