"""BiLDA's Gibbs sampler as the textbook has it: the reference that tests hold the kernel to."""

import numpy as np

from mlptm_spark.sampling.state import Counts, Layout, Priors


def conditional(
    layout: Layout, topics: np.ndarray, counts: Counts, priors: Priors, token: int
) -> np.ndarray:
    """The probability of each topic for one token, given all the others."""
    side = _run_of(layout.side_starts, token)
    group = _run_of(layout.group_starts, side)
    first, end = layout.side_starts[layout.group_starts[group : group + 2]]
    vocabulary, topic_count = layout.side_vocabularies[side], len(priors.alpha)
    beta = priors.beta[vocabulary]

    itself = np.arange(topic_count) == topics[token]
    in_side = np.bincount(
        topics[slice(*layout.side_starts[side : side + 2])], minlength=topic_count
    )
    in_others = np.bincount(topics[first:end], minlength=topic_count) - in_side
    in_group = in_others + priors.own_side * (in_side - itself)
    of_word = counts.words[layout.rows[token], :topic_count] - itself
    total = counts.totals[vocabulary, :topic_count] - itself
    weights = (
        (in_group + priors.alpha) * (of_word + beta) / (total + priors.sizes[vocabulary] * beta)
    )
    return np.asarray(weights / weights.sum())


def sweep(layout: Layout, topics: np.ndarray, counts: Counts, priors: Priors, seed: int) -> None:
    """Draw every token's topic once, updating `topics` and `counts` in place."""
    random = np.random.default_rng(seed)
    for token, row in enumerate(layout.rows):
        vocabulary = layout.side_vocabularies[_run_of(layout.side_starts, token)]
        chances = conditional(layout, topics, counts, priors, token)
        drawn = random.choice(len(chances), p=chances)
        for topic, change in ((topics[token], -1), (drawn, 1)):
            counts.words[row, topic] += change
            counts.totals[vocabulary, topic] += change
        topics[token] = drawn


def fold_in(rows: np.ndarray, times: np.ndarray, alpha: np.ndarray, steps: int) -> np.ndarray:
    """A document's mixture, from P(word | topic) of its distinct words and their frequencies."""
    mixture = np.full(len(alpha), 1 / len(alpha))
    for _ in range(steps):
        shares = rows * mixture
        shares /= shares.sum(axis=1, keepdims=True)
        mixture = (times @ shares + alpha) / (times.sum() + alpha.sum())
    return mixture


def _run_of(starts: np.ndarray, position: int) -> int:
    return int(np.searchsorted(starts, position, side="right")) - 1
