"""A model's table `report_facts`, which stands in for a corpus that the model has left behind."""

import json
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from mlptm_spark.reporting.report.topic_facts import CorpusFacts
from mlptm_spark.storage import schemas


def facts_table(facts: CorpusFacts, topic_ids: np.ndarray) -> pa.Table:
    rows = [
        {
            "topic": topic,
            "coherence": {name: own[k] for name, own in facts.coherence.items()},
            "examples": json.dumps(facts.examples.get(topic, {}), ensure_ascii=False),
        }
        for k, topic in enumerate(topic_ids.tolist())
    ]
    return pa.Table.from_pylist(rows, schemas.REPORT_FACTS)


def stored_facts(table: pa.Table, topic_ids: np.ndarray, shows_passages: bool) -> CorpusFacts:
    rows = {row["topic"]: row for row in table.to_pylist()}
    by_topic = [dict(rows[topic]["coherence"]) for topic in topic_ids.tolist()]
    names = dict.fromkeys(name for own in by_topic for name in own)
    examples = {topic: json.loads(row["examples"]) for topic, row in rows.items()}
    for example in (x for own in examples.values() for listed in own.values() for x in listed):
        example["passage"] *= shows_passages
    coherence = {name: np.array([own.get(name, np.nan) for own in by_topic]) for name in names}
    return CorpusFacts(coherence, examples)


def after_merges(table: pa.Table, kept: Collection[int], heirs: Collection[int]) -> pa.Table:
    """An heir keeps its own examples, but its coherence is that of other words."""
    rows = (row for row in table.to_pylist() if row["topic"] in kept)
    changed = [row | {"coherence": []} if row["topic"] in heirs else row for row in rows]
    return pa.Table.from_pylist(changed, schemas.REPORT_FACTS)
