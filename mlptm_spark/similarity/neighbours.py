"""CSLS: a similarity less the two vectors' mean nearness to their neighbours. It demotes hubs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mlptm_spark.similarity.ranking import best
from mlptm_spark.similarity.sparse_vectors import Rows, products


class Placed(NamedTuple):
    """Vectors of one side, such as a language, and how much of a hub each is toward each side."""

    side: str
    rows: Rows
    hubness: Mapping[str, np.ndarray]
    first: int | None = None  # the first row's number, where a row may meet itself
    rooted: bool = False  # whether a similarity is the cosine's square root

    def head(self, size: int) -> "Placed":
        hubness = {side: values[:size] for side, values in self.hubness.items()}
        return self._replace(rows=self.rows.take(slice(size)), hubness=hubness)


def place(alone: Placed, samples: Mapping[str, Placed], neighbours: int = 10) -> Placed:
    """Measure the hubness, against a sample of each side."""
    hubness = {}
    for other, sample in samples.items():
        nearest = [best(tile, neighbours)[0] for _, tile in _products(alone, sample)]
        hubness[other] = np.concatenate(nearest).sum(axis=1) / neighbours
    return alone._replace(hubness=hubness)


def csls_tiles(left: Placed, right: Placed) -> Iterator[np.ndarray]:
    """Vectors with nothing in common get -inf."""
    own, other = left.hubness[right.side][:, None] / 2, right.hubness[left.side] / 2
    for band, tile in _products(left, right):
        unrelated = tile <= 0
        tile -= own[band]
        tile -= other
        np.copyto(tile, -np.inf, where=unrelated)
        yield tile


def csls(left: Placed, right: Placed) -> np.ndarray:
    """Every score, and 0 for a row and itself. One side must be small."""
    scores = np.vstack([tile for _, tile in _products(left, right)])
    scores -= (left.hubness[right.side][:, None] + right.hubness[left.side]) / 2
    if left.first == right.first:
        np.fill_diagonal(scores, 0)
    return scores


def _products(left: Placed, right: Placed) -> Iterator[tuple[slice, np.ndarray]]:
    for band, tile in products(left.rows, right.rows):
        if left.first is not None and left.first == right.first:
            np.fill_diagonal(tile[:, band], 0)
        yield band, np.sqrt(tile, out=tile) if left.rooted else tile
