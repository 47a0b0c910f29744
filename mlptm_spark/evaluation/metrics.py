"""The papers' measures of an answer against the gold one."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np


def first_hit_figures(hits: Sequence[Sequence[int]]) -> dict[str, float]:
    """From the ranks at which each question's right answers came."""
    first = np.array([min(ranks, default=np.inf) for ranks in hits], float)
    return {
        "mrr": float(np.mean(1 / first)),
        "accuracy_at_1": float(np.mean(first <= 1)),
        "accuracy_at_10": float(np.mean(first <= 10)),
    }


def retrieval_figures(hits: Sequence[Sequence[int]], relevant: Sequence[int]) -> dict[str, float]:
    """MAP and the interpolated precision at 11 levels of recall, as trec_eval has them."""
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
    said: Sequence[Collection[str]], true: Sequence[Collection[str]]
) -> dict[str, float]:
    """For each label that the gold answers have."""
    both = Counter(x for a, b in zip(said, true, strict=True) for x in set(a) & set(b))
    given, wanted = (Counter(x for labels in each for x in set(labels)) for each in (said, true))
    return {label: 2 * both[label] / (given[label] + wanted[label]) for label in sorted(wanted)}


def b_cubed(merges: np.ndarray, size: int, events: Mapping[int, Hashable]) -> np.ndarray:
    """Precision, recall and F1 after no merge, one merge and so on, of documents with an event."""
    event_sizes = Counter(events.values())
    roots = list(range(size))
    held = [Counter([events[n]] if n in events else []) for n in range(size)]
    sizes = [len(each) for each in held]
    squares = sizes.copy()  # of each cluster's counts by event
    sums = [(float(len(events)), float(len(event_sizes)))]

    def root(document: int) -> int:
        while roots[document] != document:
            document = roots[document]
        return document

    weights = [1] * size
    for pair in merges.tolist():
        small, large = sorted(map(root, pair), key=weights.__getitem__)
        precision, recall = sums[-1]
        precision -= sum(squares[each] / max(1, sizes[each]) for each in (small, large))
        for event, count in held[small].items():
            squares[large] += 2 * count * held[large][event]
            recall += 2 * count * held[large][event] / event_sizes[event]
        for summed in (sizes, squares, weights):
            summed[large] += summed[small]
        held[large].update(held[small])
        roots[small] = large
        held[small] = Counter()
        sums.append((precision + squares[large] / max(1, sizes[large]), recall))
    precisions, recalls = np.transpose(sums) / len(events)
    return np.asarray(np.c_[precisions, recalls, 2 * precisions * recalls / (precisions + recalls)])
