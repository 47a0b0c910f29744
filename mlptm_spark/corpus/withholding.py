"""What is kept from training for `evaluate`: whole groups, and tokens of the other groups.

Ids decide both, so they do not depend on a document's file, position or partition.
"""

import zlib
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.storage.frames import map_batches

TRAIN = "train"
TEST = "test"
KEY_COLUMNS = ("group_id", "split", "lang", "id", "title")
_DIVIDED = pa.schema([(name, pa.string()) for name in (*KEY_COLUMNS, "words", "test_words")])


def hashed(text: Column, salt: str) -> Column:
    """From 0 to 1. Each sample has a `salt` of its own, or two would pick the same rows."""
    return _share(F.concat(F.lit(f"{salt} "), text))


def is_withheld(group_id: Column, fraction: float) -> Column:
    """The one hash without a salt. It never changes, or a model would be tested on its own text."""
    return _share(group_id) < fraction


def is_sampled(group_id: Column, fraction: float) -> Column:
    """Whether `--sample` keeps the group."""
    return hashed(group_id, "sample") < fraction


def _share(text: Column) -> Column:
    return F.conv(F.substring(F.md5(text), 1, 8), 16, 10).cast("long") / 2**32


def withhold_tokens(documents: DataFrame, fraction: float) -> DataFrame:
    """Move that share of each training document's `words` to `test_words`, but never all."""
    texts = documents.select(*KEY_COLUMNS, "words", "line_lengths")
    if not fraction:
        return texts.withColumn("test_words", F.lit(""))
    divided = map_batches(texts.drop("line_lengths"), partial(_divide, fraction), _DIVIDED)
    return divided.withColumn("line_lengths", F.lit(None).cast("array<int>"))


def _divide(fraction: float, batch: pa.RecordBatch) -> pa.RecordBatch:
    words = pc.split_pattern(batch["words"], " ")
    starts = np.asarray(words.offsets)
    withheld = np.zeros(starts[-1], bool)
    for row, document in enumerate(batch.select(["split", "lang", "id"]).to_pylist()):
        if document["split"] == TRAIN:
            random = np.random.default_rng(zlib.crc32("{lang}:{id}".format(**document).encode()))
            length = starts[row + 1] - starts[row]
            # Rounded at random, or short documents would give up too few or too many.
            count = min(int(fraction * length + random.random()), length - 1)
            withheld[starts[row] + random.choice(length, count, replace=False)] = True
    parts = [
        pa.ListArray.from_arrays(
            np.r_[0, np.cumsum(chosen)][starts].astype(np.int32), words.flatten().filter(chosen)
        )
        for chosen in (~withheld, withheld)
    ]
    joined = (pc.binary_join(part, " ") for part in parts)
    return pa.record_batch([*batch.select(KEY_COLUMNS).columns, *joined], schema=_DIVIDED)
