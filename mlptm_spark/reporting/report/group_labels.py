"""The labels of the tree's groups, and the tree as the page reads it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from mlptm_spark.model.labelling import Term, label
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.report.topic_tree import Group
from mlptm_spark.vectors.largest_cells import best_by_row

_TERMS = 4
_CANDIDATES = 40
_RANKED = 10  # of those; the label passes over other forms of its words
_LEAST_SHARE = 0.001  # of a topic's tokens, for a word to say anything about it
# Powers of the share of a word's tokens that the group holds. The words of a large group are vague
# unless they are its own, and a small group's own words may be those of a single topic.
_EXCLUSIVITY = {6: 0.6, 60: 1.2}  # by the number of topics; in between, it follows the logarithm
_COVERED = 0.75  # how much of its weight a topic loses when its best candidate joins the label


def labelled_tree(root: Group, model: TopicModel, presentation: Presentation) -> list[Any]:
    """The root's children. A topic is its place, and a group has `labels` and `children`."""
    members = [group.topics() for group in root.groups()]
    if not members:
        return list(root.children)
    shown = np.flatnonzero(presentation.is_shown)
    vocabulary = model.vocabulary
    labels = {
        lang: _labels(
            model.counts[vocabulary.span(lang)][:, shown],
            members,
            presentation.spellings(lang),
            vocabulary.words_of(lang),
        )
        for lang in vocabulary.languages
    }

    def record(node: Group | int) -> Any:  # in the order of `groups`
        if not isinstance(node, Group):
            return node
        own = {lang: next(each) for lang, each in labels.items()}
        children = list(map(record, node.children))
        return {"labels": own, "split_from": node.split_from, "children": children}

    return list(map(record, root.children))


def _labels(
    counts: csr_array, members: Sequence[list[int]], spellings: pa.Array, folded: pa.Array
) -> Iterator[str]:
    """Words that many of a group's topics have, and few others. `counts` is (words, topics).

    A word's score sums the square roots of its counts, so that no one topic names the group.
    """
    is_frequent = counts.data >= _LEAST_SHARE * counts.sum(axis=0)[counts.indices]
    cells = np.flatnonzero(is_frequent)
    word_ids, columns = np.unique(
        np.searchsorted(counts.indptr, cells, "right") - 1, return_inverse=True
    )
    shape = (counts.shape[1], len(word_ids))
    by_topic = csr_array((counts.data[cells], (counts.indices[cells], columns)), shape)
    roots = by_topic.sqrt()
    starts = np.cumsum([0, *map(len, members)])
    groups = csr_array(
        (np.ones(starts[-1]), np.concatenate(members), starts), (len(members), shape[0])
    )
    held = csr_array(groups @ by_topic @ diags_array(1 / counts.sum(axis=1)[word_ids]))
    powers = np.interp(np.log(np.diff(starts)), np.log([*_EXCLUSIVITY]), [*_EXCLUSIVITY.values()])
    held.data **= np.repeat(powers, np.diff(held.indptr))
    scores = csr_array((groups @ roots).multiply(held))
    best = best_by_row(scores.data, scores.indptr, _CANDIDATES)
    for topics, own in zip(members, best, strict=True):
        candidates = scores.indices[own]
        order = _covering(roots[topics][:, candidates].toarray(), scores.data[own])
        ranked = word_ids[candidates[order]].tolist()
        yield label([Term(spellings[x].as_py(), (x,), 0) for x in ranked], [], folded, _TERMS)


def _covering(roots: np.ndarray, scores: np.ndarray) -> list[int]:
    """The best of (topics, candidates) in turn, each for topics that those before it leave out."""
    if not len(scores):
        return []
    parts = roots * scores / roots.sum(axis=0)
    coverage = roots / np.maximum(roots.max(axis=1, keepdims=True), 1e-12)
    weights = np.ones(len(roots))
    ranked: list[int] = []
    for _ in range(min(_RANKED, len(scores))):
        gains = weights @ parts
        gains[ranked] = -1
        ranked.append(int(gains.argmax()))
        weights *= 1 - _COVERED * coverage[:, ranked[-1]]
    return ranked
