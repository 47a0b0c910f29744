"""The index that `search --input` saves. It has the documents, but not their model or lexicon."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import MixtureEncoder
from mlptm_spark.model.model_folder import find_input
from mlptm_spark.similarity.documents import encode_counts
from mlptm_spark.similarity.segments import segment_rows
from mlptm_spark.similarity.words import count_words
from mlptm_spark.storage import schemas
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def counts_by_language(saved: Output) -> dict[str, Manifest]:
    index = saved.manifest["index"]
    if saved.manifest["format_version"] == 1:  # it had one language
        return {index["lang"]: index["counts"]}
    return dict(index["languages"])


def recorded_inputs(spark: SparkSession | None, saved: Output, setting: str) -> list[Output]:
    """The model or the lexicons that the index was made with."""
    found = []
    for entry in saved.manifest["inputs"][setting]:
        if not (output := find_input(spark, saved, entry)):
            raise InputError(
                f"{saved.folder} was made with the {setting} {entry['path']}, which is gone or has "
                "changed. Give --model and --lexicon, or use mlptm index, which stores both."
            )
        found.append(output)
    return found


def whole_mixtures(model: MixtureEncoder, lang: str, block: pa.RecordBatch) -> np.ndarray:
    """(documents, topics): the saved ones if the block has them."""
    if "mixture" in block.schema.names:
        return np.asarray(pc.list_flatten(block["mixture"])).reshape(len(block), -1)
    return encode_counts(model, lang, count_words(block["words"]))


def saved_rows(model: MixtureEncoder, lang: str, block: pa.RecordBatch) -> pa.RecordBatch:
    """Rows of `schemas.INDEX`: each document's tokens and its whole mixture."""
    mixtures = whole_mixtures(model, lang, block)
    starts = np.arange(0, mixtures.size + 1, mixtures.shape[1], dtype=np.int32)
    columns = [pa.repeat(lang, len(block)), *block.select(["id", "title", "words"]).columns]
    lists = pa.ListArray.from_arrays(starts, mixtures.ravel())
    return pa.record_batch([*columns, lists], schema=schemas.INDEX)


def indexed_rows(model: MixtureEncoder, lang: str, block: pa.RecordBatch) -> pa.RecordBatch:
    """Rows of `schemas.INDEX_DOCUMENTS`, from a block of any documents."""
    if "topics" in block.schema.names:
        return block
    return segment_rows(lang, block, whole_mixtures(model, lang, block), model.topic_ids)
