"""Cross-domain similarity local scaling (CSLS), which demotes hubs: vectors near to everything.

csls(x, y) = similarity(x, y) - hubness(x) / 2 - hubness(y) / 2, where the hubness of x is its mean
similarity to its nearest neighbours on y's side. This is half of the usual formula.

`cluster` scores a pair at each of its granularities, and measures hubness against a sample. Its
similarity is the cosine's square root, or a large event's few near copies would outweigh its many
loose links.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from mlptm_spark.vectors.near_pairs import Effort, best_cells, near_pairs
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products


class CslsVectors(NamedTuple):
    """Documents of one language, with what CSLS needs to know of them."""

    lang: str
    numbers: np.ndarray  # (documents,), ascending
    vectors: SparseVectors
    # (granularities, documents), toward each language; `with_hubness` fills it
    hubness: Mapping[str, np.ndarray]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Without their hubness."""
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(parts[0].lang, numbers, SparseVectors.vstack([x.vectors for x in parts]), {})

    def head(self, size: int) -> Self:
        """Without its hubness."""
        vectors = self.vectors.take(slice(size))
        return self._replace(numbers=self.numbers[:size], vectors=vectors, hubness={})


class Neighbours(NamedTuple):
    """Each document's nearest, by the first granularity. A row with too few is padded with -inf."""

    numbers: np.ndarray  # (documents, kept)
    scores: np.ndarray  # float32 (granularities, documents, kept)

    @classmethod
    def merged(cls, parts: Sequence[Self], top: int) -> Self:
        """Join those that the same documents have among different others."""
        scores = np.concatenate([part.scores for part in parts], axis=2)
        best, columns = top_k(scores[0], top)
        numbers = np.take_along_axis(np.hstack([part.numbers for part in parts]), columns, 1)
        chosen = np.take_along_axis(scores, columns[None], 2)
        return cls(numbers, np.where(best > -np.inf, chosen, -np.inf))


def to_csls(
    similarities: np.ndarray, first_hubness: np.ndarray, second_hubness: np.ndarray
) -> np.ndarray:
    """CSLS scores. The three arrays must broadcast to one shape."""
    return np.asarray(similarities - (first_hubness + second_hubness) / 2)


def with_hubness(
    documents: CslsVectors, samples: Mapping[str, CslsVectors], neighbours: Sequence[int]
) -> CslsVectors:
    """`samples` has one for each language, and `neighbours` a number for each granularity."""
    hubness = {}
    for lang, sample in samples.items():
        tiles = _similarities(documents, sample, of_itself=0)
        nearest = np.concatenate([top_k(tile, max(neighbours))[0] for _, tile in tiles])
        hubness[lang] = np.array([nearest[:, :count].sum(axis=1) / count for count in neighbours])
    return documents._replace(hubness=hubness)


def nearest_neighbours(
    left: CslsVectors, right: CslsVectors, effort: Effort, top: int
) -> Iterator[Neighbours]:
    """Left's among right and then, if they are other documents, right's among left."""
    is_same = left.numbers[0] == right.numbers[0]
    pairs = near_pairs(left.vectors, left.vectors if is_same else right.vectors, effort)
    for own, other in [(left, right), (right, left)][: 2 - is_same]:
        cells = pairs if own is left else pairs.T.tocsr()
        rows = np.repeat(np.arange(len(own.numbers), dtype=np.int32), np.diff(cells.indptr))
        hubness = (own.hubness[other.lang][:, rows], other.hubness[own.lang][:, cells.indices])
        scores = to_csls(np.sqrt(cells.data), *hubness)
        scores[:, is_same & (rows == cells.indices)] = -np.inf
        best = best_cells(scores[0], cells.indptr, top)
        padded = np.c_[scores, np.full(len(scores), -np.inf, np.float32)]
        yield Neighbours(other.numbers[np.r_[cells.indices, 0][best]], padded[:, best])


def scores_against_all(
    sample: CslsVectors, documents: CslsVectors, top: int
) -> tuple[Neighbours, np.ndarray]:
    """The sample's neighbours, and the sums of all its scores, (granularities, sample)."""
    found = []
    sums = []
    for chunk, tile in _similarities(sample, documents, of_itself=-np.inf):
        own = sample.hubness[documents.lang][:, chunk, None]
        scores = to_csls(tile, own, documents.hubness[sample.lang][:, None])
        everything = Neighbours(np.broadcast_to(documents.numbers, tile.shape), scores)
        found.append(Neighbours.merged([everything], top))
        sums.append(scores.sum(axis=2, dtype=float, where=tile > -np.inf))
    numbers, scores_by_chunk = zip(*found, strict=True)
    return Neighbours(np.vstack(numbers), np.concatenate(scores_by_chunk, axis=1)), np.hstack(sums)


def all_scores(left: CslsVectors, right: CslsVectors) -> np.ndarray:
    """(granularities, left, right), for two small sets."""
    similarities = np.vstack([tile for _, tile in _similarities(left, right, of_itself=0)])
    own = left.hubness[right.lang][:, :, None]
    return to_csls(similarities, own, right.hubness[left.lang][:, None])


def _similarities(
    left: CslsVectors, right: CslsVectors, of_itself: float
) -> Iterator[tuple[slice, np.ndarray]]:
    """Chunks of left's rows with their tiles of similarities."""
    for chunk, tile in dot_products(left.vectors, right.vectors):
        np.sqrt(np.maximum(tile, 0, out=tile), out=tile)
        numbers = left.numbers[chunk]
        places = np.searchsorted(right.numbers, numbers) % len(right.numbers)
        rows = np.flatnonzero(right.numbers[places] == numbers)
        tile[rows, places[rows]] = of_itself
        yield chunk, tile
