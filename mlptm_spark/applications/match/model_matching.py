"""`match --method js` and `cosine`: every pair is scored, by the model's vectors alone."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.common.block_ranking import (
    Scorer,
    ScoringBlock,
    joined_blocks,
    rank_blocks,
)
from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.applications.common.embedding import encode_counts
from mlptm_spark.applications.match.one_to_one import CANDIDATES
from mlptm_spark.engine.batches import Batches
from mlptm_spark.engine.runner import Shared
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.vectors.divergence import jensen_shannon, jensen_shannon_tile
from mlptm_spark.vectors.ranking import Ranking
from mlptm_spark.vectors.sparse_vectors import row_chunks
from mlptm_spark.vectors.words import count_words


def model_matches(
    model: Shared[Encoder], sides: Sequence[Sequence[Collection]], is_js: bool, top: int
) -> Batches:
    """Rows of `CANDIDATES`."""
    encode = partial(_encode if is_js else _unit_vectors, model)
    left, right = (joined_blocks(side, encode) for side in sides)
    tiles: Scorer = partial(_divergence_tiles, top) if is_js else _cosine_tiles
    return rank_blocks(left, right, tiles, top).map(_candidate_rows)


def _encode(model: Shared[Encoder], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    """The block as (documents, topics). The prior's mixture stands for an unrelated text."""
    mixtures = encode_counts(model.value, lang, count_words(block["words"]))
    prior = require_mixtures(model.value, "--method js").prior_mixture
    return ScoringBlock(_reported_fields(lang, block, -jensen_shannon(mixtures, prior)), mixtures)


def _unit_vectors(model: Shared[Encoder], lang: str, block: pa.RecordBatch) -> ScoringBlock:
    vectors = encode_counts(model.value, lang, count_words(block["words"]))
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return ScoringBlock(_reported_fields(lang, block, np.zeros(len(block))), vectors)


def _cosine_tiles(left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    for chunk in row_chunks(len(left), len(right)):
        tile = (left[chunk] @ right.T).astype(np.float32)
        tile[~left[chunk].any(axis=1)] = tile[:, ~right.any(axis=1)] = -np.inf
        yield tile


def _reported_fields(
    lang: str, block: pa.RecordBatch, unrelated_scores: np.ndarray
) -> pa.StructArray:
    """What a ranking reports of each document, as the `row_keys` of a `ScoringBlock`."""
    scores = pa.array(unrelated_scores, pa.float64())
    columns = [pa.repeat(lang, len(block)), block["id"], block["title"], scores]
    return pa.StructArray.from_arrays(columns, ["lang", "id", "title", "unrelated_score"])


def _divergence_tiles(top: int, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """Tiles of negated divergences. A document with no known word matches nothing."""
    roots = np.sqrt(right)
    for chunk in row_chunks(len(left), len(right)):
        tile = jensen_shannon_tile(left[chunk], right, roots, top)
        tile[~left[chunk].any(axis=1)] = tile[:, ~right.any(axis=1)] = -np.inf
        yield tile


def _candidate_rows(ranked: tuple[pa.Array, Ranking]) -> pa.RecordBatch:
    rows, targets, ranks, scores = ranked[1].flattened()
    sources = ranked[0].take(rows)
    ids = [sources.field("id"), targets.field("id")]
    titles = [sources.field("title"), targets.field("title")]
    columns = [*ids, ranks, np.float64(scores), *titles, pa.nulls(len(rows), pa.float64())]
    columns += [sources.field("lang"), targets.field("lang")]
    return pa.record_batch([*columns, sources.field("unrelated_score")], schema=CANDIDATES)
