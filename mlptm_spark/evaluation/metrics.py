"""The metrics that the papers report: MRR, MAP, F1 and B-cubed."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np


def first_hit_metrics(hits: Sequence[Sequence[int]]) -> dict[str, float]:
    """MRR and accuracy. `hits` has, for each question, the ranks of its right answers, from 1."""
    first = np.array([min(ranks, default=np.inf) for ranks in hits], float)
    return {
        "mrr": float(np.mean(1 / first)),
        "accuracy_at_1": float(np.mean(first <= 1)),
        "accuracy_at_10": float(np.mean(first <= 10)),
    }


def retrieval_metrics(hits: Sequence[Sequence[int]], relevant: Sequence[int]) -> dict[str, float]:
    """MAP and the interpolated precision at 11 levels of recall, as trec_eval computes them.

    For each query, `hits` has the ranks of the relevant documents that were retrieved, and
    `relevant` the number of all its relevant documents.
    """
    averages = np.zeros(len(hits))
    levels = np.zeros((len(hits), 11))
    for query, (ranks, total) in enumerate(zip(hits, relevant, strict=True)):
        found = np.arange(1, len(ranks) + 1)
        precisions = found / np.sort(ranks)
        averages[query] = precisions.sum() / total
        for level in range(11):
            needed = int(level / 10 * total + 0.9)  # trec_eval's way of rounding up
            levels[query, level] = precisions[found >= needed].max(initial=0)
    return {
        "map": float(averages.mean()),
        "eleven_point_precision": float(levels.mean()),
        **{f"precision_at_recall_{n / 10}": float(p) for n, p in enumerate(levels.mean(axis=0))},
    }


def f1_by_label(
    predicted: Sequence[Collection[str]], true: Sequence[Collection[str]]
) -> dict[str, float]:
    """The F1 of each label that occurs in `true`. Both arguments have each document's labels."""
    both = Counter(x for a, b in zip(predicted, true, strict=True) for x in set(a) & set(b))
    given = Counter(x for labels in predicted for x in set(labels))
    wanted = Counter(x for labels in true for x in set(labels))
    return {label: 2 * both[label] / (given[label] + wanted[label]) for label in sorted(wanted)}


def b_cubed(merges: np.ndarray, size: int, events: Mapping[int, Hashable]) -> np.ndarray:
    """(merges + 1, 3): B-cubed precision, recall and F1 after no merge, one merge and so on.

    `events` has the gold event of some of the `size` documents, by number, and only those count.
    The sums are updated at each merge, so all cuts together cost little more than one.
    """
    event_sizes = Counter(events.values())
    parents = list(range(size))  # a union-find forest; the lists below are valid at its roots
    counts = [Counter([events[n]] if n in events else []) for n in range(size)]
    sizes = [len(each) for each in counts]  # documents that have an event
    squares = sizes.copy()  # the sum of a cluster's squared counts by event
    sums = [(float(len(events)), float(len(event_sizes)))]  # of precision and of recall

    def root(document: int) -> int:
        while parents[document] != document:
            document = parents[document]
        return document

    tree_sizes = [1] * size  # all documents, so that the smaller tree goes under the larger
    for pair in merges.tolist():
        small, large = sorted(map(root, pair), key=tree_sizes.__getitem__)
        precision, recall = sums[-1]
        precision -= sum(squares[each] / max(1, sizes[each]) for each in (small, large))
        for event, count in counts[small].items():
            squares[large] += 2 * count * counts[large][event]
            recall += 2 * count * counts[large][event] / event_sizes[event]
        for summed in (sizes, squares, tree_sizes):
            summed[large] += summed[small]
        counts[large].update(counts[small])
        parents[small] = large
        counts[small] = Counter()
        sums.append((precision + squares[large] / max(1, sizes[large]), recall))
    precisions, recalls = np.transpose(sums) / len(events)
    return np.asarray(np.c_[precisions, recalls, 2 * precisions * recalls / (precisions + recalls)])
