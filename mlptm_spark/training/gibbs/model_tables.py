"""Writing the model's counts, shard by shard. `model/topic_tables.py` reads them."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Dataset, Runner
from mlptm_spark.model.matrix_parts import in_parts
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.training.gibbs.pieces import ByPiece, Pieces

_WORDS = pa.schema(map(schemas.VOCABULARY.field, ("lang", "word_id", "word")))
_Summary = tuple[np.ndarray, str]  # each topic's tokens, and a digest of the counts


def write_topic_words(
    draft: Draft,
    runner: Runner,
    counts: Dataset[ByPiece],
    pieces: Pieces,
    corpus: TrainingCorpus,
    topic_ids: np.ndarray,
) -> _Summary:
    """Write `topic_words`. Returns each topic's tokens, and a digest of the words and counts."""
    languages = corpus.vocabulary.languages
    starts = corpus.vocabulary.starts
    with ExitStack() as scope:
        # The tasks read the words themselves, so that none passes through the driver.
        words = runner.read(corpus.output, "vocabulary", _WORDS)
        by_shard = partial(_words_by_shard, pieces, languages, starts)
        both = counts.zip(words.send(by_shard, pieces.shards, scope))
        parts = partial(_parts, pieces, languages, starts, topic_ids)
        both.write(draft.folder / "topic_words", parts, schemas.TOPIC_WORDS)
        return both.map(partial(_summaries, pieces)).combine(_summary)


def _words_by_shard(
    pieces: Pieces, languages: tuple[str, ...], language_starts: np.ndarray, words: pa.Table
) -> Iterator[tuple[int, pa.Table]]:
    numbers = np.asarray(pc.index_in(words["lang"], pa.array(languages)), np.int64)
    indices = language_starts[numbers] + words["word_id"].to_numpy()
    for shard in range(pieces.shards):
        span = pieces.words_of_shard(shard)
        own = np.flatnonzero((span.start <= indices) & (indices < span.stop))
        yield shard, pa.table({"index": indices[own], "word": words["word"].take(own)})


def _words_by_piece(
    pieces: Pieces, shard: ByPiece, received: tuple[int, list[pa.Table]]
) -> dict[int, pa.Array]:
    words = pa.concat_tables(received[1]).sort_by("index")["word"].combine_chunks()
    first = pieces.words(min(shard)).start
    spans = {number: pieces.words(number) for number in shard}
    return {number: words[span.start - first : span.stop - first] for number, span in spans.items()}


def _parts(
    pieces: Pieces,
    languages: tuple[str, ...],
    language_starts: np.ndarray,
    topic_ids: np.ndarray,
    both: tuple[Any, ...],
) -> Iterator[pa.Table]:
    words = _words_by_piece(pieces, *both)
    for number, matrix in both[0].items():
        language = pieces.language(number, language_starts)
        first_id = pieces.words(number).start - int(language_starts[language])
        for rows, topics, counts in in_parts(matrix):
            langs = pa.repeat(languages[language], len(rows))
            columns = [langs, rows + first_id, words[number].take(rows), topic_ids[topics], counts]
            yield pa.table(columns, schemas.TOPIC_WORDS.names)


def _summaries(pieces: Pieces, both: tuple[Any, ...]) -> list[_Summary]:
    words = _words_by_piece(pieces, *both)
    summaries = []
    for number, matrix in both[0].items():
        integers = (np.ascontiguousarray(x, "<i4").data for x in (matrix.indptr, matrix.indices))
        counts = np.ascontiguousarray(matrix.data, "<f8").data
        digest = fingerprint(words[number].to_pylist(), counts, *integers)
        summaries.append((np.bincount(matrix.indices, matrix.data, matrix.shape[1]), digest))
    return summaries


def _summary(by_shard: list[list[_Summary]]) -> _Summary:
    """Piece after piece, so that the sums are the same with any number of shards."""
    tokens, digests = zip(
        *(summary for summaries in by_shard for summary in summaries), strict=True
    )
    return np.sum(tokens, axis=0), fingerprint(digests)
