"""Splitting and merging topics. These moves are a search, not sampling from the posterior.

A merge is judged by the log-probability of the words and of the Chinese restaurant franchise, with
one table for each topic that a group uses. Only the rows (words or groups) that hold both topics of
a pair need visiting, so every pair can be judged.

That probability is of one sample, and two topics that share words have many samples as good. So the
doubt about which of the two each token has counts against merging them.
"""

from math import lgamma, log1p
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.sampling.state import TOPIC_TYPE, Counts, Layout, Priors
from mlptm_spark.sampling.word_lists import spread_row

_UNITS_A_NAT = 1024  # evidence is summed in whole units, so that its order does not matter
_TABLED = 4096


class Overlap(NamedTuple):
    """For topics a < b, sums over the rows of a count matrix that hold both."""

    rows: csr_array  # int64 (topics, topics): how many there are; (a, a) those that hold a
    gains: csr_array  # int64 (topics, topics): what joining the two counts gains, in units

    def plus(self, other: Self) -> "Overlap":
        return Overlap(self.rows + other.rows, self.gains + other.gains)


def split(layout: Layout, topics: np.ndarray, parts: np.ndarray, seed: int) -> np.ndarray:
    """Deal topic k's groups at random among itself and `parts[k] - 1` new topics.

    Parts that differ by whole groups grow apart much sooner than parts dealt token by token.
    """
    first_new = len(parts) + np.cumsum(parts - 1) - (parts - 1)
    random = np.random.default_rng(seed)
    of_group, of_topic = (
        random.integers(2**64, size=size, dtype=np.uint64) for size in (layout.groups, len(parts))
    )
    mixed = np.repeat(of_group[layout.group_of_side], layout.lengths) * of_topic[topics]
    part = (mixed >> 40).astype(np.int64) % parts[topics]
    return np.where(part == 0, topics, first_new[topics] + part - 1).astype(TOPIC_TYPE)


def group_overlap(by_group: csr_array, ambiguity: np.ndarray) -> Overlap:
    rows, gains = _overlap(by_group, 0.0)
    return Overlap(csr_array(rows), csr_array(gains - ambiguity))


def pair_ambiguity(
    layout: Layout, topics: np.ndarray, counts: Counts, priors: Priors
) -> np.ndarray:
    """For a < b, in units: the sum over their tokens of `-log P(its topic | a or b, the rest)`.

    The conditional is BiLDA's. A topic that the token's group lacks is taken to be out of question.
    """
    return _pair_ambiguity(
        layout, topics, counts.words.ravel(), counts.spans, counts.totals, priors
    )


@kernel
def _pair_ambiguity(
    layout: Layout,
    topics: np.ndarray,
    words: np.ndarray,
    spans: np.ndarray | None,
    all_totals: np.ndarray,
    priors: Priors,
) -> np.ndarray:
    size = len(priors.alpha)
    word = np.zeros(size, np.int32)
    width = all_totals.shape[1]
    ambiguity = np.zeros((size, size), np.int64)
    in_group = np.zeros(size, np.int64)
    for group in range(len(layout.group_starts) - 1):
        first = layout.group_starts[group]
        last = layout.group_starts[group + 1]
        in_group[:] = 0
        for token in range(layout.side_starts[first], layout.side_starts[last]):
            in_group[topics[token]] += 1
        present = np.flatnonzero(in_group)
        last_row = -1
        for side in range(first, last):
            vocabulary = layout.side_vocabularies[side]
            beta = priors.beta[vocabulary]
            totals = all_totals[vocabulary, :size] + beta * priors.sizes[vocabulary]
            weights = (in_group + priors.alpha) / totals
            for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
                a = np.int64(topics[token])
                row = int(layout.rows[token])
                if row != last_row:
                    if spans is None:
                        for k in present:
                            word[k] = words[row * width + k]
                    else:
                        spread_row(words, spans, row, word)
                last_row = row
                own = (in_group[a] - 1 + priors.alpha[a]) * (word[a] - 1.0 + beta) / (totals[a] - 1)
                for b in present:
                    other = weights[b] * (word[b] + beta)
                    if b != a and other * 2 * _UNITS_A_NAT > own:
                        ambiguity[min(a, b), max(a, b)] += int(
                            log1p(other / own) * _UNITS_A_NAT + 0.5
                        )
    return ambiguity


def merge_gains(
    words: list[csr_array], betas: np.ndarray, groups: Overlap, alpha: float, gamma: float
) -> np.ndarray:
    """The rise in log-probability if topics a < b were one. `words` has a matrix a vocabulary."""
    both = groups.rows.toarray()
    tables = np.maximum(both.diagonal(), 1)
    gains = groups.gains.toarray() / _UNITS_A_NAT
    gains += both * np.log((tables.sum() + gamma) / alpha) - np.log(gamma)
    gains += gammaln(np.maximum(tables[:, None] + tables - both, 1))
    gains -= gammaln(tables)[:, None] + gammaln(tables)
    for counts, beta in zip(words, betas, strict=True):
        totals = counts.sum(axis=0)
        prior = beta * counts.shape[0]
        gains += _overlap(counts, float(beta))[1] / _UNITS_A_NAT
        gains -= gammaln(totals[:, None] + totals + prior) + gammaln(prior)
        gains += gammaln(totals + prior)[:, None] + gammaln(totals + prior)
    gains[np.tril_indices(len(gains))] = -np.inf
    return np.asarray(gains.round(2))  # processors may differ in a logarithm's last bits


def best_merges(gains: np.ndarray, least: float) -> np.ndarray:
    """The topic that each one joins, or itself. Pairs share no topic, and gain at least `least`."""
    first, second = np.nonzero(gains >= least)
    order = np.argsort(-gains[first, second], kind="stable")
    return _disjoint(first[order], second[order], len(gains))


def _overlap(counts: csr_array, prior: float) -> tuple[np.ndarray, np.ndarray]:
    return _sum_pairs(counts.data, counts.indices, counts.indptr, counts.shape[1], prior)


@kernel
def _sum_pairs(
    data: np.ndarray, indices: np.ndarray, starts: np.ndarray, topics: int, prior: float
) -> tuple[np.ndarray, np.ndarray]:
    """A count n is worth `log(Gamma(n + prior) / Gamma(prior))`; with no prior, `log(Gamma(n))`."""
    empty = lgamma(prior) if prior else 0.0
    table = np.zeros(_TABLED, np.int64)
    for n in range(1, _TABLED):
        table[n] = round((lgamma(n + prior) - empty) * _UNITS_A_NAT)

    def worth(n: int) -> int:
        return table[n] if n < _TABLED else round((lgamma(n + prior) - empty) * _UNITS_A_NAT)

    rows = np.zeros((topics, topics), np.int64)
    gains = np.zeros((topics, topics), np.int64)
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            rows[indices[i], indices[i]] += 1
            alone = worth(data[i])
            for j in range(i + 1, starts[row + 1]):
                a = min(indices[i], indices[j])
                b = max(indices[i], indices[j])
                rows[a, b] += 1
                gains[a, b] += worth(data[i] + data[j]) - alone - worth(data[j])
    return rows, gains


@kernel
def _disjoint(first: np.ndarray, second: np.ndarray, topics: int) -> np.ndarray:
    joins = np.arange(topics)
    taken = np.zeros(topics, np.bool_)
    for pair in range(len(first)):
        a = first[pair]
        b = second[pair]
        if not taken[a] and not taken[b]:
            joins[b] = a
            taken[a] = True
            taken[b] = True
    return joins
