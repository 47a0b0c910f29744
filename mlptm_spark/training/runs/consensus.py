"""The topics on which several runs agree, and how many of the runs have a given topic.

Topics are compared by the cosine of their top words' counts, in all languages together.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array, hstack, vstack
from scipy.sparse.csgraph import maximum_bipartite_matching

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import CsrArrays, csr_arrays
from mlptm_spark.vectors.largest_cells import largest_of_product, largest_of_rows

NOT_SEEDED = -1

_TOP_WORDS = 300  # of a topic in each language; the others hardly move a cosine
_SAME_TOPIC = 0.8  # the least cosine at which a run has found a topic
_NEIGHBOURS = 8  # that a topic is compared with, for each run
_PASSES = 4  # over the exemplars
_MAX_STEPS = 10  # of k-means


class Pool(NamedTuple):
    """The topics of several runs, run after run."""

    top_words: csr_array  # float32 (topics, word indices): counts
    runs: np.ndarray  # (topics,): the number of each one's run
    seeded: np.ndarray  # (topics,): its place among the seeded topics, or NOT_SEEDED

    @classmethod
    def of(cls, top_words: Sequence[csr_array], seeded: Sequence[np.ndarray] = ()) -> Self:
        runs = np.repeat(np.arange(len(top_words)), [own.shape[0] for own in top_words])
        places = np.concatenate(seeded) if seeded else np.full(len(runs), NOT_SEEDED)
        return cls(vstack(top_words, format="csr"), runs, places)

    @classmethod
    def from_table(cls, table: pa.Table, word_count: int) -> Self:
        words, counts = (table[name].combine_chunks() for name in ("words", "counts"))
        cells = tuple(map(np.array, (counts.flatten(), words.flatten(), words.offsets)))
        top_words = csr_array(cells, shape=(len(table), word_count))
        return cls(top_words, table["run"].to_numpy(), table["seeded"].to_numpy())

    def table(self) -> pa.Table:
        """As a checkpoint stores it."""
        matrix = self.top_words
        starts = matrix.indptr.astype(np.int32)
        lists = (pa.ListArray.from_arrays(starts, x) for x in (matrix.indices, matrix.data))
        return pa.table([self.runs, self.seeded, *lists], ["run", "seeded", "words", "counts"])

    @property
    def run_count(self) -> int:
        return int(self.runs[-1]) + 1

    @property
    def topic_count(self) -> int:
        """Of the median run, since runs that learn their number of topics differ."""
        return int(np.median(np.bincount(self.runs)))

    def consensus(self) -> csr_array:
        """(topics, word indices): the pool in clusters, each with the counts of an average run.

        The clusters are those of spherical k-means. Seeded topics come first.
        """
        vectors = _unit(self.top_words)
        clusters = np.full(len(self.runs), -1)
        centres = vectors[self._exemplars(vectors)]
        for _ in range(_MAX_STEPS):
            nearest = _cosines(vectors, centres, 1).argmax(axis=1)
            nearest = np.where(self.seeded == NOT_SEEDED, nearest, self.seeded)
            if np.array_equal(nearest, clusters):
                break
            clusters = nearest
            cells = (np.ones(len(clusters), np.float32), (clusters, np.arange(len(clusters))))
            members = csr_array(cells, shape=(self.topic_count, len(clusters)))
            centres = _unit(members @ vectors)
        return csr_array(members @ self.top_words / self.run_count)

    def stability(self, top_words: csr_array) -> np.ndarray:
        """For each of these topics, the share of runs that found it.

        A run's topic stands for one of them at most.
        """
        topics = _unit(top_words)
        vectors = _unit(self.top_words)
        found = np.zeros(topics.shape[0])
        for run in range(self.run_count):
            is_same = _cosines(topics, vectors[self.runs == run], _NEIGHBOURS) >= _SAME_TOPIC
            found += maximum_bipartite_matching(is_same, perm_type="column") >= 0
        return found / self.run_count

    def _exemplars(self, vectors: csr_array) -> np.ndarray:
        """Topics that together are near to all of the pool's, so that k-means needs no seed."""
        nearness = _cosines(vectors, vectors, _NEIGHBOURS * self.run_count) ** 2
        chosen = np.full(self.topic_count, -1)
        places, firsts = np.unique(self.seeded, return_index=True)
        seeded = places != NOT_SEEDED
        chosen[places[seeded]] = firsts[seeded]
        _locate_facilities(csr_arrays(nearness), chosen, np.flatnonzero(chosen < 0))
        return chosen


@kernel
def _locate_facilities(nearness: CsrArrays, chosen: np.ndarray, free: np.ndarray) -> None:
    """Each free place in turn takes the topic that adds most to what the others cover."""
    values, columns, starts = nearness
    covered = np.zeros(len(starts) - 1)
    for _ in range(_PASSES):
        for place in free:
            chosen[place] = -1
            covered[:] = 0
            for topic in chosen:
                if topic >= 0:
                    for cell in range(starts[topic], starts[topic + 1]):
                        covered[columns[cell]] = max(covered[columns[cell]], values[cell])
            best = -1
            for topic in range(len(covered)):
                gain = 0  # in whole units, so that the order of adding does not matter
                for cell in range(starts[topic], starts[topic + 1]):
                    gain += int(max(0, values[cell] - covered[columns[cell]]) * 1024)
                if gain > best:
                    best = gain
                    chosen[place] = topic


def top_words_of(counts: csr_array, language_starts: Sequence[int] | np.ndarray) -> csr_array:
    """(topics, word indices), from counts (word indices, topics)."""
    languages = []
    for first, end in pairwise(language_starts):
        own = csr_array(counts[first:end].T, dtype=np.float32)
        kept = largest_of_rows((own.data, own.indices, own.indptr), _TOP_WORDS)
        languages.append(csr_array(kept, shape=own.shape))
    return hstack(languages, format="csr").sorted_indices()


def _unit(topics: csr_array) -> csr_array:
    lengths = np.sqrt((topics.astype(float) ** 2).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-30)) @ topics, dtype=np.float32)


def _cosines(left: csr_array, right: csr_array, count: int) -> csr_array:
    """Of unit rows: each left one's `count` highest."""
    factors = [(x.data, x.indices, x.indptr) for x in (left, csr_array(right.T))]
    values, columns, starts = largest_of_product(factors[0], factors[1], right.shape[0], count)
    rounded = values.round(4)  # processors may differ in the last bits
    return csr_array((rounded, columns, starts), shape=(left.shape[0], right.shape[0]))
