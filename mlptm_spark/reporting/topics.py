"""The `topics` job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mlptm_spark.model.topic_model import open_model
from mlptm_spark.settings.modelling import TopicsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import replacing
from mlptm_spark.storage.provenance import provenance

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def topics(spark: SparkSession | None, settings: TopicsSettings) -> Manifest:
    """Return each topic's top words under `topics`, largest topic first.

    Local paths need no session.
    """
    model, _ = open_model(spark, settings.model)
    result = {**provenance(spark, settings), "topics": model.listing(settings.top)}
    if settings.output is None:
        return result
    with replacing(locate(spark, settings.output), "topics", settings.overwrite) as draft:
        rows = top_word_rows(result["topics"])
        draft.write_table("top_words", pa.Table.from_pylist(rows, schemas.TOP_WORDS))
        return draft.finish(result)


def top_word_rows(listing: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"topic": topic["topic"], "lang": lang, "rank": rank, "word": word, "probability": chance}
        for topic in listing
        for lang, words in topic["words"].items()
        for rank, (word, chance) in enumerate(
            zip(words, topic["probabilities"][lang], strict=True), 1
        )
    ]
