"""Gibbs sampling and inference in plain, slow Python. The tests compare the kernels with these.

Training also uses `next_token_mixtures`, to score withheld tokens.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlptm_spark.sampling.state import Counts, Layout, Priors, Sample


class TokenContext(NamedTuple):
    """What a token's draw depends on. The token itself is left out of every count."""

    side: int  # the position of its side in its group
    vocabularies: np.ndarray  # (sides,): the vocabulary of each side of its group
    lengths: np.ndarray  # (sides,): each side's tokens, this one included
    in_side: np.ndarray  # (sides, topics): each side's topic counts
    own: np.ndarray  # (sides, topics): the tokens whose flag is their own side
    flags: np.ndarray  # (sides,): for each side, how many of the group's tokens have it as flag
    totals: np.ndarray  # (vocabularies, topics)
    word: np.ndarray  # (topics,): P(its word | topic)


# Returns the unnormalized weights, as (flags, topics).
Conditional = Callable[[TokenContext, Priors], np.ndarray]


def conditional(
    weights: Conditional, layout: Layout, sample: Sample, counts: Counts, priors: Priors, token: int
) -> np.ndarray:
    """The probability of each (flag, topic) for one token, given all the others."""
    side = _range_containing(layout.side_starts, token)
    sides = range(*layout.group_starts[_range_containing(layout.group_starts, side) :][:2])
    topic_count = len(priors.alpha)
    vocabulary = layout.side_vocabularies[side]
    itself = np.arange(topic_count) == sample.topics[token]
    beta = priors.beta[vocabulary]
    totals = counts.totals[:, :topic_count].copy()
    totals[vocabulary] -= itself
    word_counts = counts.words[layout.token_rows[token], :topic_count] - itself
    word = (word_counts + beta) / (totals[vocabulary] + priors.vocabulary_sizes[vocabulary] * beta)
    group = _count_group(layout, sample, sides, topic_count, without=token)
    weight = weights(TokenContext(sides.index(side), *group, totals, word), priors)
    return np.asarray(weight / weight.sum())


def next_token_mixtures(
    weights: Conditional, layout: Layout, sample: Sample, totals: np.ndarray, priors: Priors
) -> Iterator[np.ndarray]:
    """Yield, for each side, each topic's probability for one more token whose word is unknown."""
    any_word = np.ones(len(priors.alpha))
    for sides in map(range, layout.group_starts, layout.group_starts[1:]):
        group = _count_group(layout, sample, sides, len(priors.alpha))
        for position in range(len(sides)):
            weight = weights(TokenContext(position, *group, totals, any_word), priors).sum(axis=0)
            yield weight / weight.sum() if weight.any() else priors.alpha / priors.alpha.sum()


def sweep(
    weights: Conditional, layout: Layout, sample: Sample, counts: Counts, priors: Priors, seed: int
) -> None:
    """Draw every token once, updating `sample` and `counts` in place."""
    random = np.random.default_rng(seed)
    for token, row in enumerate(layout.token_rows):
        vocabulary = layout.side_vocabularies[_range_containing(layout.side_starts, token)]
        probabilities = conditional(weights, layout, sample, counts, priors, token)
        cell = random.choice(probabilities.size, p=probabilities.ravel())
        flag, drawn = divmod(cell, probabilities.shape[1])
        counts.words[row, sample.topics[token]] -= 1
        counts.totals[vocabulary, sample.topics[token]] -= 1
        counts.words[row, drawn] += 1
        counts.totals[vocabulary, drawn] += 1
        sample.topics[token] = drawn
        sample.flags[token : token + 1] = flag


def fold_in(phi: np.ndarray, frequencies: np.ndarray, alpha: np.ndarray, steps: int) -> np.ndarray:
    """A document's mixture, from `phi` (its distinct words, topics) and their frequencies."""
    mixture = np.full(len(alpha), 1 / len(alpha))
    for _ in range(steps):
        responsibilities = phi * mixture
        responsibilities /= responsibilities.sum(axis=1, keepdims=True)
        mixture = (frequencies @ responsibilities + alpha) / (frequencies.sum() + alpha.sum())
    return mixture


def _count_group(
    layout: Layout, sample: Sample, sides: range, topic_count: int, without: int = -1
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Count a group without one token, as the fields `vocabularies` to `flags` of its context."""
    starts = layout.side_starts[sides.start : sides.stop + 1]
    in_side, own = np.zeros((2, len(sides), topic_count), int)
    flags = np.zeros(len(sides), int)
    for position in range(len(sides)):
        tokens = np.arange(starts[position], starts[position + 1])
        tokens = tokens[tokens != without]
        in_side[position] = np.bincount(sample.topics[tokens], minlength=topic_count)
        if len(sample.flags):
            own_tokens = tokens[sample.flags[tokens] == position]
            own[position] = np.bincount(sample.topics[own_tokens], minlength=topic_count)
            flags += np.bincount(sample.flags[tokens], minlength=len(sides))
    return layout.side_vocabularies[sides], np.diff(starts), in_side, own, flags


def _range_containing(starts: np.ndarray, position: int) -> int:
    """The i for which `starts[i] <= position < starts[i + 1]`."""
    return int(np.searchsorted(starts, position, side="right")) - 1
