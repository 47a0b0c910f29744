"""Held-out likelihood: no token is scored by a mixture that it helped to shape."""

import zlib
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mlptm_spark.engine.batches import (
    Batches,
    batch_of_rows,
    by_key,
    places_for,
    read_batches,
    with_columns,
)
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.model.assignments import Texts, counted
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output

_SCORES = pa.schema(
    [
        ("lang", pa.string()),
        ("group_id", pa.string()),
        ("tokens", pa.int64()),
        ("scores", pa.list_(pa.float64())),
    ]
)


def completion_score(
    model: MixtureEncoder, lang: str, document_id: str, tokens: np.ndarray
) -> float:
    """Document completion: the log-likelihood of each half, given the mixture of the other half.

    The halves are random, but depend only on the document's id, so all models get the same.
    """
    first = np.random.default_rng(zlib.crc32(document_id.encode())).random(len(tokens)) < 0.5
    return sum(
        model.log_likelihood(lang, tokens[~seen], model.encode_document(lang, tokens[seen]))
        for seen in (first, ~first)
    )


def text_scores(model: MixtureEncoder, texts: Texts) -> np.ndarray:
    """(texts, 2): each one's `completion_score`, and its number of known tokens."""
    scores = np.zeros((len(texts.texts), 2))
    for lang, rows, counts, _ in counted(model, texts):
        counts = counts.sorted_indices()
        for row, (first, end) in zip(rows, pairwise(counts.indptr), strict=True):
            tokens = np.repeat(counts.indices[first:end], counts.data[first:end].astype(int))
            if len(tokens):
                scores[row] = completion_score(model, lang, str(tokens.sum()), tokens), len(tokens)
    return scores


def completion_scores(documents: Batches, models: Shared[list[MixtureEncoder]]) -> Batches:
    """Each document's `completion_score` under each model. All must have the same word ids."""
    return documents.map(partial(_score_rows, models))


def withheld_token_scores(runner: Runner, models: Sequence[Output]) -> Batches:
    """The scores that `train` stored for the withheld tokens, joined for models of one corpus."""
    schema = schemas.WITHHELD_SCORES
    places = places_for(runner, models[0].manifest["counts"]["groups"])
    tables = (read_batches(runner, model, "withheld_scores", schema) for model in models)
    first, *others = (by_key(table, schema, ["group_id"], places) for table in tables)
    return first.zip(*others).map(_side_by_side)


def _side_by_side(by_model: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
    ordered = [own.sort_by([("group_id", "ascending"), ("lang", "ascending")]) for own in by_model]
    scores = np.column_stack([own["log_likelihood"] for own in ordered])
    return with_columns(
        ordered[0], scores=pa.FixedSizeListArray.from_arrays(scores.ravel(), len(ordered))
    )


def _score_rows(models: Shared[list[MixtureEncoder]], batch: pa.RecordBatch) -> pa.RecordBatch:
    rows = []
    for lang, group, identifier, ids in zip(
        *batch.select(["lang", "group_id", "id", "tokens"]).columns, strict=True
    ):
        document = (lang.as_py(), identifier.as_py(), np.asarray(ids.values))
        scores = [completion_score(model, *document) for model in models.value]
        rows.append((lang.as_py(), group.as_py(), len(ids), scores))
    return batch_of_rows(rows, _SCORES)
