"""What is kept from training for `evaluate`: whole groups, and tokens of the other groups.

Ids decide both, so they do not depend on a document's file, position or partition.
"""

import hashlib
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from mlptm_spark.engine.batches import with_columns
from mlptm_spark.strings.spans import between_spaces

TRAIN = "train"
TEST = "test"


def hashed(texts: pa.Array, salt: str) -> np.ndarray:
    """From 0 to 1. Each sample has a `salt` of its own, or two would pick the same rows."""
    return _shares(f"{salt} {text}" for text in texts.to_pylist())


def is_withheld(group_ids: pa.Array, fraction: float) -> np.ndarray:
    """The one hash without a salt. It never changes, or a model would be tested on its own text."""
    return _shares(map(str, group_ids.to_pylist())) < fraction


def is_sampled(group_ids: pa.Array, fraction: float) -> np.ndarray:
    """Whether `--sample` keeps each group."""
    return hashed(group_ids, "sample") < fraction if fraction < 1 else np.ones(len(group_ids), bool)


def _shares(texts: Iterable[str]) -> np.ndarray:
    starts = b"".join(hashlib.md5(x.encode(), usedforsecurity=False).digest()[:4] for x in texts)
    return np.asarray(np.frombuffer(starts, ">u4") / 2**32)


def withhold_tokens(fraction: float, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Move that share of each training document's `words` to `test_words`, but never all."""
    if not (fraction and len(batch)):
        return with_columns(batch, test_words=pa.repeat("", len(batch)))
    words, starts = between_spaces(batch["words"])
    withheld = np.zeros(starts[-1], bool)
    for row, document in enumerate(batch.select(["split", "lang", "id"]).to_pylist()):
        if document["split"] == TRAIN and starts[row + 1] > starts[row]:
            random = np.random.default_rng(zlib.crc32("{lang}:{id}".format(**document).encode()))
            length = starts[row + 1] - starts[row]
            # Rounded at random, or short documents would give up too few or too many.
            count = min(int(fraction * length + random.random()), length - 1)
            withheld[starts[row] + random.choice(length, count, replace=False)] = True
    parts = (np.flatnonzero(chosen) for chosen in (~withheld, withheld))
    seen, unseen = (words.joined(rows, np.searchsorted(rows, starts)) for rows in parts)
    no_lines = pa.nulls(len(batch), batch["line_lengths"].type)
    return with_columns(batch, words=seen, test_words=unseen, line_lengths=no_lines)
