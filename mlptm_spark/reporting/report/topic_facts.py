"""What the report says of each topic, apart from its words."""

from typing import Any, NamedTuple

import numpy as np

from mlptm_spark.model.presentation import STABLE, Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.report.disagreements import disagreements
from mlptm_spark.reporting.report.topic_map import TopicMap
from mlptm_spark.storage.outputs import Output

_JUDGED_WORDS = 10

Examples = dict[str, list[dict[str, Any]]]  # of one topic, by language


class CorpusFacts(NamedTuple):
    coherence: dict[str, np.ndarray]  # (topics,) NPMI, under keys such as `en`, `fr` and `en-fr`
    examples: dict[int, Examples]  # by topic id


def topic_facts(
    model: TopicModel,
    presentation: Presentation,
    output: Output,
    corpus: CorpusFacts | None,
    layout: TopicMap,
) -> list[dict[str, Any]]:
    """The page's record of each topic that is not hidden, in the order of the model's columns."""
    languages = model.vocabulary.languages
    corpus = corpus or CorpusFacts({}, {})
    tokens = {x: model.counts[model.vocabulary.span(x)].sum(axis=0) for x in languages}
    overall = {lang: own.sum() / model.tokens_by_topic.sum() for lang, own in tokens.items()}
    pivots: dict[int, dict[str, float]] = {}
    for row in _rows(output, "topic_pivots"):
        pivots.setdefault(row["topic"], {})[row["lang"]] = round(row["share"], 3)
    drift = {row["topic"]: row for row in _rows(output, "drift")}
    listing = {each["topic"]: each for each in presentation.listing(_JUDGED_WORDS)}
    shown = np.flatnonzero(presentation.is_shown)
    facts = []
    for k, at, related in zip(shown, layout.positions.round(2), layout.related, strict=True):
        topic = int(model.topic_ids[k])
        own = {lang: float(tokens[lang][k]) for lang in languages}
        npmi = {x: round(float(y[k]), 3) for x, y in corpus.coherence.items() if np.isfinite(y[k])}
        flags = list(disagreements(own, overall, npmi, listing[topic]["words"]))
        stability = presentation.stability.get(topic)
        if stability is not None and stability < STABLE:
            flags.append({"kind": "unstable", "stability": stability})
        facts.append(
            {
                "id": topic,
                "labels": listing[topic]["labels"],
                "is_named": topic in presentation.curation.labels,
                "phrases": listing[topic]["phrases"],
                "share": float(f"{model.topic_shares[k]:.4g}"),
                "at": at.tolist(),
                "related": related,
                "tokens": {lang: round(count, 1) for lang, count in own.items()},
                "coherence": npmi,
                "pivots": pivots.get(topic),
                "examples": corpus.examples.get(topic, {}),
                "drift": drift.get(topic),
                "stability": stability,
                "parent": presentation.curation.parents.get(topic),
                "flags": flags,
            }
        )
    return facts


def _rows(output: Output, table: str) -> list[dict[str, Any]]:
    return list(output.table(table).to_pylist()) if output.has(table) else []
