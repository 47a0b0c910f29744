"""Held-out likelihood: no token is scored by a mixture that it helped to shape."""

import zlib
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import batch_of_rows, map_batches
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


def completion_scores(documents: DataFrame, models: Broadcast[list[MixtureEncoder]]) -> DataFrame:
    """Each document's `completion_score` under each model. All must have the same word ids."""
    sides = documents.select("lang", "group_id", "id", "tokens")
    return map_batches(sides, partial(_score_rows, models), _SCORES)


def withheld_token_scores(spark: SparkSession, models: Sequence[Output]) -> DataFrame:
    """The scores that `train` stored for the withheld tokens, joined for models of one corpus."""
    names = [f"score{number}" for number in range(len(models))]
    tables = [
        model.frame(spark, "withheld_scores", schemas.WITHHELD_SCORES).withColumnRenamed(
            "log_likelihood", name
        )
        for model, name in zip(models, names, strict=True)
    ]
    keys = ["lang", "group_id", "tokens"]
    joined = reduce(lambda left, right: left.join(right, keys), tables)
    return joined.select(*keys, F.array(*names).alias("scores"))


def _score_rows(models: Broadcast[list[MixtureEncoder]], batch: pa.RecordBatch) -> pa.RecordBatch:
    rows = []
    for lang, group, identifier, ids in zip(*batch.columns, strict=True):
        document = (lang.as_py(), identifier.as_py(), np.asarray(ids.values))
        scores = [completion_score(model, *document) for model in models.value]
        rows.append((lang.as_py(), group.as_py(), len(ids), scores))
    return batch_of_rows(rows, _SCORES)
