"""A sample of each language's rows, for one task to look at as a whole."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.corpus.withholding import hash_below
from mlptm_spark.storage.frames import batch_rdd

_KEYS = [pa.field("lang", pa.string()), pa.field("id", pa.string()), pa.field("order", pa.int64())]


def language_samples(
    frame: DataFrame, rates: Mapping[str, float], columns: pa.Schema
) -> RDD[tuple[str, pa.RecordBatch]]:
    """Ids alone decide which rows are sampled, and their order, which is as good as random."""
    is_sampled = F.lit(False)
    for lang, rate in rates.items():
        is_sampled |= (F.col("lang") == lang) & hash_below(F.col("id"), rate)
    schema = pa.schema([*_KEYS, *columns])
    sample = frame.where(is_sampled).withColumn("order", F.xxhash64("id")).select(*schema.names)
    parts = batch_rdd(sample, schema).flatMap(_by_language)
    return parts.groupByKey(len(rates), sorted(rates).index).mapValues(_in_order)


def _by_language(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
    for lang in batch["lang"].unique().to_pylist():
        yield lang, batch.filter(pc.equal(batch["lang"], lang))


def _in_order(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches(list(batches)).sort_by([("order", "ascending"), ("id", "ascending")])
