"""Cross-domain similarity local scaling (CSLS), which demotes hubs: vectors near to everything.

csls(x, y) = similarity(x, y) - hubness(x) / 2 - hubness(y) / 2, where the hubness of x is its mean
similarity to its nearest neighbours on y's side. This is half of the usual formula.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mlptm_spark.similarity.ranking import top_k
from mlptm_spark.similarity.sparse_vectors import SparseVectors, dot_products


class CslsVectors(NamedTuple):
    """A block of vectors with what CSLS needs to know of them."""

    collection: str  # the set that they belong to: a language, or "source" or "target"
    vectors: SparseVectors
    hubness: Mapping[str, np.ndarray]  # (vectors,) toward each side; `with_hubness` fills it
    # The first vector's document number, if the block may be compared with itself. Blocks with
    # equal offsets start with the same documents, and a document is not its own neighbour.
    offset: int | None = None
    sqrt_cosine: bool = False  # whether a similarity is the cosine's square root

    def head(self, size: int) -> "CslsVectors":
        hubness = {collection: values[:size] for collection, values in self.hubness.items()}
        return self._replace(vectors=self.vectors.take(slice(size)), hubness=hubness)


def to_csls(
    similarities: np.ndarray, first_hubness: np.ndarray, second_hubness: np.ndarray
) -> np.ndarray:
    """Turn similarities into CSLS scores, in place. Both hubnesses must broadcast to them."""
    similarities -= first_hubness / 2
    similarities -= second_hubness / 2
    return similarities


def with_hubness(
    block: CslsVectors, samples: Mapping[str, CslsVectors], neighbours: int = 10
) -> CslsVectors:
    """The block with its hubness toward each side, measured against that side's sample."""
    hubness = {}
    for collection, sample in samples.items():
        nearest = [top_k(tile, neighbours)[0] for _, tile in _similarities(block, sample)]
        hubness[collection] = np.concatenate(nearest).sum(axis=1) / neighbours
    return block._replace(hubness=hubness)


def csls_tiles(left: CslsVectors, right: CslsVectors) -> Iterator[np.ndarray]:
    """Tiles of the CSLS scores of left against right. A pair with nothing in common gets -inf."""
    for chunk, tile in _similarities(left, right):
        unrelated = tile <= 0
        to_csls(tile, left.hubness[right.collection][chunk, None], right.hubness[left.collection])
        np.copyto(tile, -np.inf, where=unrelated)
        yield tile


def csls(left: CslsVectors, right: CslsVectors) -> np.ndarray:
    """(left, right): all CSLS scores at once, so one block must be small.

    A document and itself score 0.
    """
    scores = np.vstack([tile for _, tile in _similarities(left, right)])
    to_csls(scores, left.hubness[right.collection][:, None], right.hubness[left.collection])
    if left.offset == right.offset:
        np.fill_diagonal(scores, 0)
    return scores


def _similarities(left: CslsVectors, right: CslsVectors) -> Iterator[tuple[slice, np.ndarray]]:
    """Chunks of left's rows with their tiles of similarities; 0 for a document and itself."""
    for chunk, tile in dot_products(left.vectors, right.vectors):
        if left.offset is not None and left.offset == right.offset:
            np.fill_diagonal(tile[:, chunk], 0)
        yield chunk, np.sqrt(np.maximum(tile, 0, out=tile), out=tile) if left.sqrt_cosine else tile
