"""Documents by number, and their vectors in *bundles*: runs of blocks that one task compares."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.common.block_ranking import gathered
from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.engine.runner import Dataset, union
from mlptm_spark.vectors.near_pairs import Effort
from mlptm_spark.vectors.sparse_vectors import SparseVectors

# A bundle has about sqrt(_FEW_DOCUMENTS * documents), so that a smaller job has several tasks too.
_FEW_DOCUMENTS = 16_000
_MOST_DOCUMENTS = 130_000  # their vectors take 330 MB
_MOST_CANDIDATES = 16_000_000  # of all documents in a bundle
# Scoring a document against so many costs about as much as finding and scoring its candidates.
ALL_PAIRS_PER_DOCUMENT = 5000


class NumberedBlock(NamedTuple):
    """A block of documents. They are numbered consecutively through all blocks and languages."""

    lang: str
    offset: int  # the first document's number
    documents: pa.RecordBatch

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(self.offset, self.offset + len(self.documents), dtype=np.int32)


class Bundle(NamedTuple):
    place: int  # among the job's bundles
    lang: str
    offset: int  # the first document's number
    vectors: SparseVectors


def number_documents(collections: Sequence[Collection]) -> list[Dataset[NumberedBlock]]:
    """Each collection's blocks."""
    parts = []
    offset = 0
    for collection in collections:
        offsets = {}
        for number, size in collection.sizes.items():
            offsets[number] = offset
            offset += size
        parts.append(collection.blocks.map(partial(_with_offset, collection.lang, offsets)))
    return parts


def bundle_offsets(collections: Sequence[Collection], candidates: int) -> list[int]:
    """The number of each bundle's first document, if a document has up to so many candidates."""
    total = sum(sum(each.sizes.values()) for each in collections)
    most = min(sqrt(_FEW_DOCUMENTS * total), _MOST_DOCUMENTS, _MOST_CANDIDATES / candidates)
    offsets = []
    first = 0
    for collection in collections:
        sizes = np.array(list(collection.sizes.values()))
        for run in np.array_split(sizes, min(len(sizes), ceil(sizes.sum() / most))):
            offsets.append(first)
            first += int(run.sum())
    return offsets


def embed_in_bundles(
    blocks: Sequence[Dataset[NumberedBlock]],
    offsets: Sequence[int],
    embed: Callable[[NumberedBlock], SparseVectors],
) -> Dataset[Bundle]:
    """One bundle in each place. `offsets` are those of `bundle_offsets`."""
    embedded = union(blocks).map(partial(_embedded, offsets, embed))
    return gathered(embedded, len(offsets)).map(_joined)


def bundle_languages(collections: Sequence[Collection], offsets: Sequence[int]) -> list[str]:
    ends = np.cumsum([sum(each.sizes.values()) for each in collections])
    return [collections[bisect_right(ends, offset)].lang for offset in offsets]


def largest_share(offsets: Sequence[int], documents: int) -> float:
    """Of the documents, that one bundle has."""
    return float(np.diff([*offsets, documents]).max() / documents)


def effort_per_bundle(overall: Effort, share: float, all_pairs: bool) -> Effort:
    """The part of a document's `overall` effort for a bundle that has this `share` of the others.

    A bundle gets at most a fifth of it, which is ample, and at least a fortieth.
    """
    share = min(max(share, 1 / 40), 1 / 5)
    postings = None if all_pairs else ceil(share * (overall.postings or 0))
    return Effort(ceil(share * overall.candidates), postings)


def has_few_pairs(left: int, right: int) -> bool:
    """Whether two sets of so many documents are as quickly compared pair by pair."""
    return left * right <= ALL_PAIRS_PER_DOCUMENT * (left + right)


def _with_offset(
    lang: str, offsets: Mapping[int, int], numbered: tuple[int, pa.RecordBatch]
) -> NumberedBlock:
    return NumberedBlock(lang, offsets[numbered[0]], numbered[1])


def _embedded(
    offsets: Sequence[int], embed: Callable[[NumberedBlock], SparseVectors], block: NumberedBlock
) -> tuple[int, tuple[int, Bundle]]:
    place = bisect_right(offsets, block.offset) - 1
    return place, (block.offset, Bundle(place, block.lang, block.offset, embed(block)))


def _joined(placed: tuple[int, list[Bundle]]) -> Bundle:
    parts = placed[1]
    return parts[0]._replace(vectors=SparseVectors.vstack([part.vectors for part in parts]))
