"""What the report says of each topic, apart from its words."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.report.disagreements import disagreements
from mlptm_spark.storage.outputs import Output
from mlptm_spark.vectors.sparse_vectors import row_chunks

_SVD_DIMENSIONS = 50  # to which topics are reduced before t-SNE
_TSNE_PERPLEXITY = 20
_JUDGED_WORDS = 10
_RELATED = 5
_LEAST_RELATED_COSINE = 0.05

Examples = dict[str, list[dict[str, Any]]]  # of one topic, by language


class CorpusFacts(NamedTuple):
    coherence: dict[str, np.ndarray]  # (topics,) NPMI, under keys such as `en`, `fr` and `en-fr`
    examples: dict[int, Examples]  # by topic id


def topic_facts(
    model: TopicModel, presentation: Presentation, output: Output, corpus: CorpusFacts | None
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
    roots = normalize(model.counts[:, shown].T.astype(np.float32).sqrt())
    facts = []
    for k, at, related in zip(shown, positions(roots).round(2), _related(roots), strict=True):
        topic = int(model.topic_ids[k])
        own = {lang: float(tokens[lang][k]) for lang in languages}
        npmi = {x: round(float(y[k]), 3) for x, y in corpus.coherence.items() if np.isfinite(y[k])}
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
                "flags": list(disagreements(own, overall, npmi, listing[topic]["words"])),
            }
        )
    return facts


def _related(roots: csr_array) -> list[list[int]]:
    """For each topic, the places of those that share most words with it."""
    by_word = roots.T.tocsr()
    related = []
    for chunk in row_chunks(roots.shape[0], roots.shape[0]):
        for place, cosines in enumerate((roots[chunk] @ by_word).toarray(), chunk.start):
            cosines[place] = 0
            best = np.argsort(-cosines, kind="stable")[:_RELATED]
            related.append(best[cosines[best] >= _LEAST_RELATED_COSINE].tolist())
    return related


def positions(roots: csr_array) -> np.ndarray:
    """(topics, 2): the map's coordinates, by t-SNE. Topics that share words lie near each other.

    `roots` (topics, words) has the square roots of the counts, in rows of length 1.
    """
    topic_count = roots.shape[0]
    if topic_count < 3:
        return np.column_stack([np.arange(topic_count), np.zeros(topic_count)])
    left, singular_values, _ = randomized_svd(roots, _SVD_DIMENSIONS, n_iter=2, random_state=0)
    perplexity = min(_TSNE_PERPLEXITY, (topic_count - 1) / 2)
    layout = TSNE(perplexity=perplexity, init="random", random_state=0)
    return np.asarray(layout.fit_transform(normalize(left * singular_values)), float)


def _rows(output: Output, table: str) -> list[dict[str, Any]]:
    return list(output.table(table).to_pylist()) if output.has(table) else []
