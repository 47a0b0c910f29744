"""What the report says of each topic, apart from its words."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.storage.outputs import Output

_STARVED = 0.2  # of a language's share of all tokens
_COHERENT, _APART = 0.05, 0.33  # NPMI within each language; the share of it that is left across
_DIMENSIONS = 50
_NEIGHBOURS = 20


class CorpusFacts(NamedTuple):
    coherence: dict[str, np.ndarray]  # for `en`, `fr` and `en-fr`
    articles: dict[int, list[dict[str, Any]]]  # by topic id


def topic_facts(
    model: TopicModel, output: Output, read: CorpusFacts | None
) -> list[dict[str, Any]]:
    """In the order of the model's columns."""
    languages = model.vocabulary.languages
    read = read or CorpusFacts({}, {})
    tokens = {x: model.counts[model.vocabulary.span(x)].sum(axis=0) for x in languages}
    usual = {lang: own.sum() / model.tokens.sum() for lang, own in tokens.items()}
    pivots: dict[int, dict[str, float]] = {}
    for row in _rows(output, "topic_pivots"):
        pivots.setdefault(row["topic"], {})[row["lang"]] = round(row["share"], 3)
    drift = {row["topic"]: row for row in _rows(output, "drift")}
    facts = []
    places = positions(model).round(2).tolist()
    for k, topic in enumerate(model.topic_ids.tolist()):
        own = {lang: float(tokens[lang][k]) for lang in languages}
        npmi = {x: round(float(y[k]), 3) for x, y in read.coherence.items() if np.isfinite(y[k])}
        facts.append(
            {
                "id": topic,
                "share": float(f"{model.tokens[k] / model.tokens.sum():.4g}"),
                "at": places[k],
                "tokens": {lang: round(count, 1) for lang, count in own.items()},
                "coherence": npmi,
                "pivots": pivots.get(topic),
                "articles": read.articles.get(topic, []),
                "drift": drift.get(topic),
                "flags": list(disagreements(own, usual, npmi)),
            }
        )
    return facts


def disagreements(
    tokens: dict[str, float], usual: dict[str, float], npmi: dict[str, float]
) -> Iterator[str]:
    """Sentences on a topic that a language hardly uses, or that means two things in two."""
    total = sum(tokens.values())
    for lang, count in tokens.items():
        if count < _STARVED * usual[lang] * total:
            yield f"{lang} has {count / total:.0%} of its tokens, and {usual[lang]:.0%} of all."
    for first, second in combinations(tokens, 2):
        within = min(npmi.get(first, -1), npmi.get(second, -1))
        if within >= _COHERENT and npmi.get(f"{first}-{second}", 1) < _APART * within:
            yield f"Its {first} and {second} words each go together, but seldom with the other's."


def positions(model: TopicModel) -> np.ndarray:
    """(topics, 2): t-SNE of the square roots of the counts, so near topics share words."""
    topics = len(model.alpha)
    if topics < 3:
        return np.column_stack([np.arange(topics), np.zeros(topics)])
    roots = normalize(model.counts.T.astype(np.float32).sqrt())
    left, lengths, _ = randomized_svd(roots, _DIMENSIONS, random_state=0)
    layout = TSNE(perplexity=min(_NEIGHBOURS, (topics - 1) / 2), init="random", random_state=0)
    return np.asarray(layout.fit_transform(normalize(left * lengths)), float)


def _rows(output: Output, table: str) -> list[dict[str, Any]]:
    return list(output.table(table).to_pylist()) if output.has(table) else []
