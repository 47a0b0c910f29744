"""The words that `lexicon --words` asks for."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.readers.user_words import WORD_COLUMNS, read_word_rows
from mlptm_spark.similarity.sparse_vectors import index_in
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location

log = logging.getLogger(__name__)


def words_to_translate(
    spark: SparkSession, model: Encoder, path: str | None, source: str, target: str
) -> tuple[np.ndarray, dict[str, Any]]:
    """The ids of the words of --words, or of the whole vocabulary, and counts for the manifest."""
    vocabulary = model.vocabulary.words_of(source)
    if not path:
        return np.arange(len(vocabulary)), {"words": len(vocabulary), "unknown_words": 0}
    files = find_files(spark, path)
    listed = sorted({word for file in files for word in _listed_words(file, model, source, target)})
    ids = index_in(pa.array(listed), vocabulary)
    unknown = [word for word, word_id in zip(listed, ids, strict=True) if word_id < 0]
    if len(unknown) == len(listed):
        raise InputError(
            f"{path}: the model knows none of its words, such as {unknown[0]!r}, "
            f"in {source}. Check --source."
        )
    if unknown:
        log.warning(
            "%s of %s words, such as %r, are not in the model's vocabulary",
            *(f"{len(unknown):,}", f"{len(listed):,}", unknown[0]),
        )
    return np.sort(ids[ids >= 0]), {"words": len(listed), "unknown_words": len(unknown)}


def _listed_words(file: Location, model: Encoder, source: str, target: str) -> list[str]:
    """The source words of one file, spelled as the model spells them.

    A row's cells after the first may be more words, or the first one's translation or count. They
    are taken for more words if most of them rank higher in the source's vocabulary than the
    target's.
    """
    rows = read_word_rows(file, source)

    def ranks(words: list[str], lang: str) -> np.ndarray:
        """Word ids follow frequency, so they serve as ranks. An unknown word gets infinity."""
        spelled = pa.array([model.tokenizer.spelling(word, lang) for word in words], pa.string())
        ids = index_in(spelled, model.vocabulary.words_of(lang))
        return np.where(ids < 0, np.inf, ids)

    words = [row[0] for row in rows]
    if len(rows) > 1 and words[0].lower() in WORD_COLUMNS and np.isinf(ranks(words[:1], source)[0]):
        del words[0]  # a header
    if further := [word for row in rows for word in row[1:]]:
        in_source = ranks(further, source)
        in_target = ranks(further, target)
        votes = np.count_nonzero(in_source < in_target) - np.count_nonzero(in_target < in_source)
        if votes > 0 or (votes == 0 and len(rows) == 1):
            words += further
        else:
            log.warning("%s: only the first field of each row is translated", file)
    return [model.tokenizer.spelling(word, source) for word in words]
