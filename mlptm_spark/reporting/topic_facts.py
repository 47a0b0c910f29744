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

# A topic is flagged if a language's share of it is below this part of the language's overall share.
_MIN_LANGUAGE_SHARE = 0.2
# It is also flagged if its NPMI is at least `_COHERENT_NPMI` within each of two languages, while
# its NPMI across them is below `_MIN_CROSS_NPMI_RATIO` times the lower of those two.
_COHERENT_NPMI = 0.05
_MIN_CROSS_NPMI_RATIO = 0.33
_SVD_DIMENSIONS = 50  # to which topics are reduced before t-SNE
_TSNE_PERPLEXITY = 20


class CorpusFacts(NamedTuple):
    coherence: dict[str, np.ndarray]  # (topics,) NPMI, under keys such as `en`, `fr` and `en-fr`
    articles: dict[int, list[dict[str, Any]]]  # the top articles, by topic id


def topic_facts(
    model: TopicModel, output: Output, corpus: CorpusFacts | None
) -> list[dict[str, Any]]:
    """The page's record of each topic, in the order of the model's columns."""
    languages = model.vocabulary.languages
    corpus = corpus or CorpusFacts({}, {})
    tokens = {x: model.counts[model.vocabulary.span(x)].sum(axis=0) for x in languages}
    overall = {lang: own.sum() / model.tokens_by_topic.sum() for lang, own in tokens.items()}
    pivots: dict[int, dict[str, float]] = {}
    for row in _rows(output, "topic_pivots"):
        pivots.setdefault(row["topic"], {})[row["lang"]] = round(row["share"], 3)
    drift = {row["topic"]: row for row in _rows(output, "drift")}
    facts = []
    coordinates = positions(model).round(2).tolist()
    for k, topic in enumerate(model.topic_ids.tolist()):
        own = {lang: float(tokens[lang][k]) for lang in languages}
        npmi = {x: round(float(y[k]), 3) for x, y in corpus.coherence.items() if np.isfinite(y[k])}
        facts.append(
            {
                "id": topic,
                "share": float(f"{model.tokens_by_topic[k] / model.tokens_by_topic.sum():.4g}"),
                "at": coordinates[k],
                "tokens": {lang: round(count, 1) for lang, count in own.items()},
                "coherence": npmi,
                "pivots": pivots.get(topic),
                "articles": corpus.articles.get(topic, []),
                "drift": drift.get(topic),
                "flags": list(disagreements(own, overall, npmi)),
            }
        )
    return facts


def disagreements(
    tokens: dict[str, float], overall: dict[str, float], npmi: dict[str, float]
) -> Iterator[str]:
    """Yield warnings: that a language hardly uses this topic, or that two use it differently.

    `tokens` has the topic's tokens in each language, `overall` each language's share of the whole
    corpus, and `npmi` the topic's coherence within and across languages.
    """
    total = sum(tokens.values())
    for lang, count in tokens.items():
        if count < _MIN_LANGUAGE_SHARE * overall[lang] * total:
            yield f"{lang} has {count / total:.0%} of its tokens, and {overall[lang]:.0%} of all."
    for first, second in combinations(tokens, 2):
        within = min(npmi.get(first, -1), npmi.get(second, -1))
        across = npmi.get(f"{first}-{second}", 1)
        if within >= _COHERENT_NPMI and across < _MIN_CROSS_NPMI_RATIO * within:
            yield f"Its {first} and {second} words each go together, but seldom with the other's."


def positions(model: TopicModel) -> np.ndarray:
    """(topics, 2): the map's coordinates, by t-SNE of the square roots of the topics' counts.

    Topics that share words lie near each other.
    """
    topic_count = len(model.alpha)
    if topic_count < 3:
        return np.column_stack([np.arange(topic_count), np.zeros(topic_count)])
    roots = normalize(model.counts.T.astype(np.float32).sqrt())
    left, singular_values, _ = randomized_svd(roots, _SVD_DIMENSIONS, random_state=0)
    perplexity = min(_TSNE_PERPLEXITY, (topic_count - 1) / 2)
    layout = TSNE(perplexity=perplexity, init="random", random_state=0)
    return np.asarray(layout.fit_transform(normalize(left * singular_values)), float)


def _rows(output: Output, table: str) -> list[dict[str, Any]]:
    return list(output.table(table).to_pylist()) if output.has(table) else []
