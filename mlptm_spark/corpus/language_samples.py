"""A sample of each language's rows, for one task to look at as a whole."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.withholding import hashed
from mlptm_spark.engine.batches import Batches, filtered, hashes, regrouped

Finding = TypeVar("Finding")


def examine_samples(
    batches: Batches,
    schema: pa.Schema,
    rates: Mapping[str, float],
    salt: str,
    examine: Callable[[str, pa.RecordBatch], Finding],
    shorten: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda rows: rows,
) -> dict[str, Finding]:
    """What `examine` finds in each language's sample. The schema has `lang` and `id`.

    Ids alone decide which rows are sampled, and their order, which is as good as random.
    """
    languages = pa.array(list(rates), pa.string())
    by_place = np.array([*rates.values(), 0])

    def place_of(batch: pa.RecordBatch) -> np.ndarray:
        return np.asarray(pc.index_in(batch["lang"], languages).fill_null(-1))

    def sampled(batch: pa.RecordBatch) -> pa.RecordBatch:
        return shorten(filtered(batch, hashed(batch["id"], salt) < by_place[place_of(batch)]))

    def examined(rows: pa.RecordBatch) -> Iterator[tuple[str, Finding]]:
        if len(rows):
            lang = rows["lang"][0].as_py()
            yield lang, examine(lang, rows.take(np.argsort(hashes(rows, "id"))))

    samples = regrouped(batches.map(sampled), schema, place_of, max(1, len(rates)))
    return dict(samples.flat_map(examined).collect())
