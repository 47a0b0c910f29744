"""Telling whether a passage says again what an earlier one has said."""

from collections import Counter, defaultdict
from itertools import chain, pairwise

# Of a passage's pairs of neighbouring words, the share that makes it a repeat of one that has them.
_LEAST_SHARED = 0.3


class Quoted:
    """The passages that the page has so far, by their words as the model reads them."""

    def __init__(self) -> None:
        self._passages_with: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._count = 0

    def admits(self, words: str) -> bool:
        """Adds a passage, unless it is a repeat. Its words are joined by spaces."""
        pairs = set(pairwise(["", *words.split(), ""]))
        shared = Counter(chain.from_iterable(self._passages_with.get(x, ()) for x in pairs))
        if max(shared.values(), default=0) >= _LEAST_SHARED * len(pairs):
            return False
        for pair in pairs:
            self._passages_with[pair].append(self._count)
        self._count += 1
        return True
