"""A sample of a corpus's training groups, which one task looks at before training starts."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.engine.runner import Runner
from mlptm_spark.storage import schemas

Finding = TypeVar("Finding")

_DOCUMENTS = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "split", "lang", "tokens")))


def examine_sample(
    corpus: TrainingCorpus,
    runner: Runner,
    rates: dict[str, float],
    examine: Callable[[pa.Table], Finding],
) -> Finding:
    """`examine` gets `group_id`, `lang` and `tokens`, of that share of a language's documents."""
    parts = runner.read(corpus.output, "documents", _DOCUMENTS).map(partial(_sampled, rates))
    order = [("group_id", "ascending"), ("lang", "ascending")]
    return parts.combine(lambda tables: examine(pa.concat_tables(tables).sort_by(order)))


def word_counts(documents: pa.Table, languages: tuple[str, ...], starts: np.ndarray) -> csr_array:
    """(documents, word indices). `starts` is `Vocabulary.starts`."""
    tokens = documents["tokens"].combine_chunks()
    rows = np.asarray(tokens.value_parent_indices())
    firsts = starts[np.asarray(pc.index_in(documents["lang"], pa.array(languages)), int)]
    cells = (rows, firsts[rows] + np.asarray(tokens.flatten()))
    return csr_array((np.ones(len(rows), np.float32), cells), shape=(len(documents), starts[-1]))


def _sampled(rates: dict[str, float], documents: pa.Table) -> pa.Table:
    own_rates = np.array([*rates.values()])[pc.index_in(documents["lang"], pa.array([*rates]))]
    is_sampled = id_hashes(documents["group_id"]) < own_rates * 2**32
    return documents.filter(is_sampled & np.asarray(pc.equal(documents["split"], TRAIN)))


def id_hashes(ids: pa.ChunkedArray) -> np.ndarray:
    """A number below 2^32 for each id, the same on every machine."""
    return np.array([zlib.crc32(text) for text in ids.cast(pa.binary()).to_pylist()], np.int64)
