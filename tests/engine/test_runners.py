"""Both runners keep the interface's promises."""

import multiprocessing
import os

import numpy as np
import psutil
import pyarrow as pa
import pytest
from helpers import rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

import mlptm_spark as mlptm
from mlptm_spark.corpus.documents import row_hashes
from mlptm_spark.engine import choosing, scratch
from mlptm_spark.engine.batches import (
    addressed,
    by_key,
    hashes,
    ranked_within,
    with_answers,
    with_columns,
)
from mlptm_spark.engine.choosing import runner_of
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.jit.threads import beside_other_threads

WORDS = pa.schema([("word", pa.string())])


@pytest.fixture(params=["local", "on disk", "spark"])
def runner(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(choosing, "_MOST_IN_MEMORY", -1)
        monkeypatch.setattr(scratch, "_SMALLEST", 0)
    with runner_of(request.getfixturevalue("spark") if request.param == "spark" else None) as own:
        yield own


def test_values_keep_their_order_and_their_places(runner):
    counted = runner.distribute([2, 0, 3]).flat_map(range)
    letters = runner.distribute("ab")
    assert counted.by_place().collect() == [(0, [0, 1]), (1, []), (2, [0, 1, 2])]
    assert list(counted.union(letters).keep().stream()) == [0, 1, 0, 1, 2, "a", "b"]
    assert letters.pairs(letters).map("".join).collect() == ["aa", "ab", "ba", "bb"]
    assert counted.send(lambda n: [(n % 2, n)], 3).collect() == [
        (0, [0, 0, 2]),
        (1, [1, 1]),
        (2, []),
    ]
    assert counted.reduce(max) == 2


def test_what_is_found_out_elsewhere_comes_back_to_its_rows(runner):
    texts = runner.distribute(["a b a", "", "c a b"])
    words = addressed(texts.map(lambda x: pa.record_batch([x.split()], schema=WORDS)), WORDS)

    def later_copies(batch):
        own, ranks = ranked_within(batch, ["word"], address="ascending")
        return with_columns(own, rank=ranks).filter(ranks > 0)

    together = by_key(words, WORDS.append(pa.field("address", pa.int64())), ["word"], 2)
    found = with_answers(words, together.map(later_copies), pa.schema([("rank", pa.int64())]))
    assert [x["rank"].to_pylist() for x in found.collect()] == [[None, None, 1], [], [None, 2, 1]]


def test_kept_values_of_any_size_come_back_whole(runner):
    def made(size):
        return np.arange(size), pa.record_batch([list(map(str, range(size)))], schema=WORDS)

    sizes = [0, 3, 5000, 700_000]
    kept = runner.distribute(sizes).map(made).keep()
    for size, (numbers, words) in zip(sizes, kept.stream(), strict=True):
        assert np.array_equal(numbers, np.arange(size))
        assert words == made(size)[1]


def test_a_tasks_refusal_reaches_the_driver_whole(runner):
    def refuse(_):
        raise mlptm.InputError("café.csv: bad.", "Mend\nit.")

    with pytest.raises(mlptm.InputError) as raised:
        runner.distribute([1, 2]).map(refuse).keep()
    assert raised.value.args == ("café.csv: bad.", "Mend\nit.")


def test_hashes_are_those_of_spark_sql(spark):
    given = [("", None, []), ("é" * 40, "x", [0, 7, 2**31 - 1]), ("日本", "y" * 33, None)]
    frame = spark.createDataFrame(given, "a string, b string, c array<int>")
    expected = frame.selectExpr("xxhash64(a, b)", "xxhash64(a, b, c)").collect()
    schema = pa.schema({"a": pa.string(), "b": pa.string(), "c": pa.list_(pa.int32())})
    batch = pa.record_batch(list(zip(*given, strict=True)), schema=schema)
    found = zip(hashes(batch, "a", "b"), row_hashes(batch, "ab", "c"), strict=True)
    assert list(found) == list(map(tuple, expected))


@given(st.lists(st.integers(0, 9)), st.integers(1, 20))
def test_runs_lose_nothing_and_end_at_the_limit(sizes, limit):
    runs = list(in_runs(sizes, int, limit))
    assert [size for run in runs for size in run] == sizes
    assert all(sum(run[:-1]) < limit for run in runs)
    assert all(sum(run) >= limit for run in runs[:-1])


@pytest.mark.parametrize("has_java", [True, False])
def test_a_job_that_outgrows_the_process_goes_to_spark_if_there_is_java(
    spark, planted_model, tmp_path, monkeypatch, has_java
):
    sessions = []
    monkeypatch.setattr(choosing, "_MOST_BYTES_TIMES_CORES", 10)
    monkeypatch.setattr("mlptm_spark.engine.spark.java.has_java", lambda: has_java)
    monkeypatch.setattr(
        "mlptm_spark.pipeline.job_calls.runner_of", lambda x, _: sessions.append(x) or runner_of(x)
    )
    text = {"en": write_jsonl(tmp_path / "en.jsonl", {"a": "en1x1 en1x2"})}
    mlptm.infer(None, mlptm.InferSettings(model=planted_model, input=text, output=tmp_path / "out"))
    assert sessions == [None, spark][: 1 + has_java]
    assert [row["known_tokens"] for row in rows(tmp_path / "out/doc_topics")] == [2]


def test_a_small_value_does_not_hold_the_file_of_the_large_one_that_it_came_from():
    def large(_):
        return pa.record_batch({"id": ["a"], "text": ["x" * 5_000_000]})

    with LocalRunner(most_in_memory=-1) as runner:
        batches = runner.distribute(range(8)).map(large).keep()
        files = psutil.Process().num_fds()
        ids = batches.map(lambda batch: batch.select(["id"])).keep()
        assert psutil.Process().num_fds() <= files + 1
        assert [batch["id"][0].as_py() for batch in ids.collect()] == ["a"] * 8


def test_pairs_of_kept_values_take_no_more_of_the_disk():
    with LocalRunner(most_in_memory=-1) as runner:
        values = runner.distribute(range(3)).map(lambda n: bytes([n]) * 100_000).keep()
        files = psutil.Process().num_fds()
        pairs = values.pairs(values)
        assert psutil.Process().num_fds() <= files
        assert pairs.map(lambda both: 3 * both[0][0] + both[1][0]).collect() == list(range(9))


def test_a_daemon_does_the_work_of_helpers_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with LocalRunner() as runner:
        found = runner.distribute([1, 2]).map(lambda _: beside_other_threads(os.getpid)).collect()
    assert found == [os.getpid()] * 2
