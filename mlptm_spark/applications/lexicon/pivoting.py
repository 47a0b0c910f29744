"""Translating between two languages through a third, the *pivot*, where they share few groups."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.applications.lexicon.induction import WordPairs

LanguagePair = tuple[str, str]

# A second step loses accuracy, so a pivot must bring so many times the groups that a pair shares.
_PIVOT_ADVANTAGE = 10


def plan_routes(
    languages: Sequence[str], shared_groups: Mapping[LanguagePair, int]
) -> dict[LanguagePair, str | None]:
    """Each pair's pivot, or None if its own groups serve. A pair with no route is left out.

    A route is as strong as its weaker step, divided by `_PIVOT_ADVANTAGE`. The strongest pairs come
    first, so both steps of a route precede it. Pairs keep the order of `languages`.
    """
    settled: dict[frozenset[str], float] = {}
    routes: dict[LanguagePair, str | None] = {}

    def offers(pair: LanguagePair) -> list[tuple[float, LanguagePair, str | None]]:
        found: list[tuple[float, LanguagePair, str | None]] = []
        found.append((shared_groups.get(pair, 0), pair, None))
        for pivot in languages:
            weaker = min(settled.get(frozenset((lang, pivot)), 0) for lang in pair)
            found.append((weaker / _PIVOT_ADVANTAGE, pair, pivot))
        return found

    while left := [pair for pair in combinations(languages, 2) if pair not in routes]:
        strength, pair, pivot = max((x for each in left for x in offers(each)), key=lambda x: x[0])
        if not strength:
            break
        settled[frozenset(pair)] = strength
        routes[pair] = pivot
    return routes


def chained(to_pivot: WordPairs, from_pivot: WordPairs) -> WordPairs:
    """A pair's weight is the sum, over the pivot's words, of the product of both steps' weights."""
    size = 1 + max(ids.max(initial=0) for step in (to_pivot, from_pivot) for ids in step[:2])
    first, second = (
        csr_array((step.scores, (step.sources, step.targets)), shape=(size, size))
        for step in (to_pivot, from_pivot)
    )
    product = (first @ second).tocoo()
    return WordPairs(product.row, product.col, np.minimum(product.data, 1))
