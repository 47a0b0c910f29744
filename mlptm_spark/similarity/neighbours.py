"""CSLS: a similarity less the two vectors' mean nearness to their neighbours. It demotes hubs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mlptm_spark.similarity.ranking import best
from mlptm_spark.similarity.sparse_vectors import SparseVectors, products


class Placed(NamedTuple):
    """Vectors of one side, such as a language, and how much of a hub each is toward each side."""

    side: str
    rows: SparseVectors
    hubness: Mapping[str, np.ndarray]
    first: int | None = None  # the first row's number, where a row may meet itself
    rooted: bool = False  # whether a similarity is the cosine's square root

    def head(self, size: int) -> "Placed":
        hubness = {side: values[:size] for side, values in self.hubness.items()}
        return self._replace(rows=self.rows.take(slice(size)), hubness=hubness)


def to_csls(
    similarities: np.ndarray, first_hubness: np.ndarray, second_hubness: np.ndarray
) -> np.ndarray:
    """In place. An item's hubness is its mean similarity to its nearest neighbours."""
    similarities -= first_hubness / 2
    similarities -= second_hubness / 2
    return similarities


def place(alone: Placed, samples: Mapping[str, Placed], neighbours: int = 10) -> Placed:
    """Measure the hubness, against a sample of each side."""
    hubness = {}
    for other, sample in samples.items():
        nearest = [best(tile, neighbours)[0] for _, tile in _products(alone, sample)]
        hubness[other] = np.concatenate(nearest).sum(axis=1) / neighbours
    return alone._replace(hubness=hubness)


def csls_tiles(left: Placed, right: Placed) -> Iterator[np.ndarray]:
    """Vectors with nothing in common get -inf."""
    for band, tile in _products(left, right):
        unrelated = tile <= 0
        to_csls(tile, left.hubness[right.side][band, None], right.hubness[left.side])
        np.copyto(tile, -np.inf, where=unrelated)
        yield tile


def csls(left: Placed, right: Placed) -> np.ndarray:
    """Every score, and 0 for a row and itself. One side must be small."""
    scores = np.vstack([tile for _, tile in _products(left, right)])
    to_csls(scores, left.hubness[right.side][:, None], right.hubness[left.side])
    if left.first == right.first:
        np.fill_diagonal(scores, 0)
    return scores


def _products(left: Placed, right: Placed) -> Iterator[tuple[slice, np.ndarray]]:
    for band, tile in products(left.rows, right.rows):
        if left.first is not None and left.first == right.first:
            np.fill_diagonal(tile[:, band], 0)
        yield band, np.sqrt(np.maximum(tile, 0, out=tile), out=tile) if left.rooted else tile
