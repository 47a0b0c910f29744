"""The news clustering of Vulić et al. 2015, section 3.2. It needs every pair's distance at once."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import regex
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.text.tokenizer import Tokenizer

MOST_DOCUMENTS = 5000
_NAME_PRIOR = 0.01
_CAPITALIZED = regex.compile(r"(?<![\p{L}\p{M}\p{N}])\p{Lu}[\p{L}\p{M}\p{N}]*+")
_NAME_SHARE = 0.8  # of a word's occurrences in a language that are capitalized


def shared_names(
    tokenizer: Tokenizer, langs: Sequence[str], texts: Sequence[str], words: Sequence[list[str]]
) -> set[str]:
    """The words that two languages, or the only one, nearly always write with a capital."""
    seen: Counter[tuple[str, str]] = Counter()
    capitalized = seen.copy()
    for lang, text, found in zip(langs, texts, words, strict=True):
        seen.update((lang, word) for word in found)
        capitals, _ = tokenizer.words(" ".join(_CAPITALIZED.findall(text)), lang)
        capitalized.update((lang, word) for word in capitals)
    spread = Counter(key[1] for key, n in capitalized.items() if n >= _NAME_SHARE * seen[key])
    return {word for word, languages in spread.items() if languages >= min(2, len(set(langs)))}


def topic_distances(mixtures: np.ndarray) -> np.ndarray:
    mixtures = mixtures.astype(np.float64)
    return _symmetric(mixtures @ np.log(mixtures).T)


def name_distances(names: Iterable[list[str]]) -> np.ndarray:
    """Of smoothed counts. The part that all names share is kept out of the matrix product."""
    lists = pa.array(names, pa.list_(pa.string()))
    rows = np.asarray(lists.value_parent_indices())
    found = SparseVectors.of(len(lists), rows, lists.flatten(), np.ones(len(rows)))
    counts = found.matrix
    lifts = found.holding(np.log1p(found.matrix.data / _NAME_PRIOR)).matrix
    cross = (counts.astype(float) @ lifts.T).toarray() + _NAME_PRIOR * lifts.sum(axis=1)
    totals = counts.sum(axis=1) + _NAME_PRIOR * len(found.columns)
    return _symmetric(cross / totals[:, None])


def complete_linkage(distances: np.ndarray) -> np.ndarray:
    """The merges, as `linkage.cut` takes them."""
    members = list(range(len(distances)))
    merges = []
    if len(distances) > 1:
        for a, b in linkage(squareform(distances, checks=False), "complete")[:, :2].astype(int):
            merges.append((members[a], members[b]))
            members.append(members[a])
    return np.array(merges, np.int64).reshape(-1, 2)


def silhouettes(distances: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """The mean silhouette after no merge, one merge and so on. A lone document scores 0."""
    size = len(distances)
    each = np.arange(size)
    clusters = np.arange(size)
    sizes = np.ones(size)
    sums = distances.copy()
    nearest = np.zeros(size, int)
    found = np.zeros(len(merges) + 1)
    stale = each
    for made, pair in enumerate(merges[: size - 2], 1):
        a, b = clusters[pair]
        sums[a] += sums[b]
        sizes[a] += sizes[b]
        sums[b] = np.inf
        clusters[clusters == b] = a
        if made > 1:  # a merged cluster is no nearer than the nearer of its parts
            stale = np.flatnonzero((nearest == a) | (nearest == b))
        means = sums[:, stale] / sizes[:, None]
        means[clusters[stale], np.arange(len(stale))] = np.inf
        nearest[stale] = means.argmin(axis=0)
        own = sums[clusters, each] / np.maximum(sizes[clusters] - 1, 1)
        other = sums[nearest, each] / sizes[nearest]
        fitness = (other - own) / np.maximum(np.maximum(own, other), 1e-12)
        found[made] = np.mean(fitness * (sizes[clusters] > 1))
    return found


def _symmetric(cross: np.ndarray) -> np.ndarray:
    """Symmetric KL from `sum(p * log(q))`. Terms of p alone or of q alone cancel."""
    own = np.diag(cross).copy()
    return np.asarray(np.maximum(own[:, None] + own - cross - cross.T, 0) / 2)
