import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.storage.frames import convert_joined


@given(st.lists(st.integers(1, 30), max_size=20), st.integers(1, 600), st.integers(0, 3))
def test_joined_batches_give_every_result_in_order_within_the_limit(lengths, limit, copies):
    numbers = iter(range(1000))
    batches = [pa.record_batch({"n": [next(numbers) for _ in range(n)]}) for n in lengths]

    def repeat(batch):
        assert batch.nbytes <= limit or len(batch) in lengths
        return batch.take(pa.array(sorted([*range(len(batch))] * copies), pa.int64()))

    found = [n for batch in convert_joined(batches, repeat, limit) for n in batch["n"].to_pylist()]
    assert found == sorted([*range(sum(lengths))] * copies)


def test_a_result_is_written_in_slices_between_reads():
    events = []

    def batches():
        for _ in range(12):
            events.append("read")
            yield pa.record_batch({"n": range(100)})

    for batch in convert_joined(batches(), lambda batch: batch, limit=4 * 800):
        events.append(len(batch))
    assert events[4:12] == ["read", 101, "read", 101, "read", 101, "read", 97]
