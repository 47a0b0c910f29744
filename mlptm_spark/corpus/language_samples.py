"""A sample of each language's rows, for one task to look at as a whole."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.corpus.withholding import hashed
from mlptm_spark.storage.frames import batch_of_rows, spark_schema

Finding = TypeVar("Finding")

_PARTITIONS_PER_LANGUAGE = 3  # so that two languages seldom hash to one
_FINDINGS = pa.schema({"lang": pa.string(), "pickled": pa.binary()})


def examine_samples(
    frame: DataFrame,
    rates: Mapping[str, float],
    salt: str,
    examine: Callable[[str, pa.RecordBatch], Finding],
) -> dict[str, Finding]:
    """What `examine` finds in each language's sample. The frame has the columns `lang` and `id`.

    Ids alone decide which rows are sampled, and their order, which is as good as random. An RDD
    would be simpler, but Spark would start a second set of Python workers for it.
    """
    is_sampled = F.lit(False)
    for lang, rate in rates.items():
        is_sampled |= (F.col("lang") == lang) & (hashed(F.col("id"), salt) < rate)
    sample = frame.where(is_sampled).withColumn("order", F.xxhash64("id"))
    by_language = sample.repartition(_PARTITIONS_PER_LANGUAGE * len(rates) + 1, "lang")
    found = by_language.mapInArrow(partial(_examined, examine), spark_schema(_FINDINGS))
    return {lang: pickle.loads(pickled) for lang, pickled in found.collect()}


def _examined(
    examine: Callable[[str, pa.RecordBatch], object], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    if not (received := list(batches)):
        return
    rows = pa.concat_batches(received).sort_by([("order", "ascending"), ("id", "ascending")])
    for lang in rows["lang"].unique().to_pylist():
        finding = examine(lang, rows.filter(pc.equal(rows["lang"], lang)))
        yield batch_of_rows([(lang, pickle.dumps(finding))], _FINDINGS)
