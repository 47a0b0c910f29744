"""The `topics` job."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from mlptm_spark.kinds.opening import open_model
from mlptm_spark.model.presentation import STABLE, Presentation
from mlptm_spark.settings.modelling import TopicsSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.text.terminal_tables import aligned_columns

_PRINTED_PHRASES = 3


def topics(spark: Session, settings: TopicsSettings) -> Manifest:
    """Return each topic's labels, top words and phrases under `topics`, largest topic first.

    Local paths need no session.
    """
    presentation = Presentation.of(*open_model(spark, settings.model))
    result = {"topics": presentation.listing(settings.top)}
    if settings.output is None:
        return provenance(spark, settings) | result
    with job_output(spark, settings, "topics") as draft:
        rows = top_word_rows(result["topics"])
        draft.write_table("top_words", pa.Table.from_pylist(rows, schemas.TOP_WORDS))
        draft.write_table("topic_labels", presentation.label_table())
        return draft.finish(result)


def top_word_rows(listing: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Flatten `Presentation.listing` into a row for each topic, language and word."""
    rows = []
    for topic in listing:
        for lang in topic["words"]:
            columns = (topic[name][lang] for name in ("words", "probabilities", "spellings"))
            for rank, cells in enumerate(zip(*columns, strict=True), 1):
                row = (topic["topic"], lang, rank, *cells, topic["labels"][lang])
                rows.append(dict(zip(schemas.TOP_WORDS.names, row, strict=True)))
    return rows


def summary(result: Manifest) -> str:
    """A block for each topic."""
    blocks = []
    for topic in result["topics"]:
        rows = []
        for lang, words in topic["spellings"].items():
            rows.append([f"  {lang}", " ".join(words) or "-"])
            if phrases := topic["phrases"].get(lang):
                rows.append(["", " | ".join(phrases[:_PRINTED_PHRASES])])
        facts = [f"{topic['share']:.1%}"]
        if (stability := topic["stability"]) is not None:
            facts.append(f"stability {stability:.2f}" + ", not stable" * (stability < STABLE))
        if topic["parent"] is not None:
            facts.append(f"part of {topic['parent']}")
        heading = f"topic {topic['topic']} ({', '.join(facts)})  {topic['label']}"
        blocks.append(f"{heading.rstrip()}\n{aligned_columns(rows, numbers=False)}")
    return "\n\n".join(blocks)
