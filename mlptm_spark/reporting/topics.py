"""The `topics` job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mlptm_spark.kinds import open_model
from mlptm_spark.settings.modelling import TopicsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.text.terminal_tables import aligned_columns

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def topics(spark: SparkSession | None, settings: TopicsSettings) -> Manifest:
    """Return each topic's top words under `topics`, largest topic first.

    Local paths need no session.
    """
    model, _ = open_model(spark, settings.model)
    result = {"topics": model.topic_listing(settings.top)}
    if settings.output is None:
        return provenance(spark, settings) | result
    with job_output(spark, settings, "topics") as draft:
        rows = top_word_rows(result["topics"])
        draft.write_table("top_words", pa.Table.from_pylist(rows, schemas.TOP_WORDS))
        return draft.finish(result)


def top_word_rows(listing: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Flatten `Encoder.topic_listing` into a row for each topic, language and word."""
    rows = []
    for topic in listing:
        for lang, words in topic["words"].items():
            for rank, pair in enumerate(zip(words, topic["probabilities"][lang], strict=True), 1):
                row = (topic["topic"], lang, rank, *pair)
                rows.append(dict(zip(schemas.TOP_WORDS.names, row, strict=True)))
    return rows


def summary(result: Manifest) -> str:
    """A block for each topic, with a line for each language."""
    languages = list(result["topics"][0]["words"])
    rows: list[list[str]] = []
    for topic in result["topics"]:
        label = f"topic {topic['topic']} ({topic['share']:.1%})"
        for lang in languages:
            rows.append([label, lang, " ".join(topic["words"][lang]) or "-"])
            label = ""
        rows.append(["", "", ""])
    return aligned_columns(rows[:-1], numbers=False)
