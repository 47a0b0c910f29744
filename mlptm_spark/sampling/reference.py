"""Gibbs sampling and inference as the textbook has them. The tests hold the kernels to these."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlptm_spark.sampling.state import Counts, Layout, Priors, Sample


class Token(NamedTuple):
    """What a token's draw depends on. The token itself is left out of every count."""

    side: int  # its side's place in its group
    vocabularies: np.ndarray  # (sides,)
    lengths: np.ndarray  # (sides,)
    in_side: np.ndarray  # (sides, topics)
    own: np.ndarray  # (sides, topics): the tokens whose flag is their own side
    flags: np.ndarray  # (sides,): the group's tokens whose flag is that side
    totals: np.ndarray  # (vocabularies, topics)
    word: np.ndarray  # (topics,): the chance of its word


Weights = Callable[[Token, Priors], np.ndarray]  # of each (flag, topic)


def conditional(
    weights: Weights, layout: Layout, sample: Sample, counts: Counts, priors: Priors, token: int
) -> np.ndarray:
    """The probability of each (flag, topic) for one token, given all the others."""
    side = _run_of(layout.side_starts, token)
    sides = range(*layout.group_starts[_run_of(layout.group_starts, side) :][:2])
    topics = len(priors.alpha)
    vocabulary = layout.side_vocabularies[side]
    itself = np.arange(topics) == sample.topics[token]
    beta = priors.beta[vocabulary]
    totals = counts.totals[:, :topics].copy()
    totals[vocabulary] -= itself
    of_word = counts.words[layout.rows[token], :topics] - itself
    word = (of_word + beta) / (totals[vocabulary] + priors.sizes[vocabulary] * beta)
    group = _count_group(layout, sample, sides, topics, without=token)
    found = weights(Token(sides.index(side), *group, totals, word), priors)
    return np.asarray(found / found.sum())


def next_token_mixtures(
    weights: Weights, layout: Layout, sample: Sample, totals: np.ndarray, priors: Priors
) -> Iterator[np.ndarray]:
    """For each side, the chance of each topic for one more token, before its word is seen."""
    any_word = np.ones(len(priors.alpha))
    for sides in map(range, layout.group_starts, layout.group_starts[1:]):
        group = _count_group(layout, sample, sides, len(priors.alpha))
        for place in range(len(sides)):
            found = weights(Token(place, *group, totals, any_word), priors).sum(axis=0)
            yield found / found.sum() if found.any() else priors.alpha / priors.alpha.sum()


def sweep(
    weights: Weights, layout: Layout, sample: Sample, counts: Counts, priors: Priors, seed: int
) -> None:
    """Draw every token once, updating `sample` and `counts` in place."""
    random = np.random.default_rng(seed)
    for token, row in enumerate(layout.rows):
        vocabulary = layout.side_vocabularies[_run_of(layout.side_starts, token)]
        chances = conditional(weights, layout, sample, counts, priors, token)
        flag, drawn = divmod(random.choice(chances.size, p=chances.ravel()), chances.shape[1])
        counts.words[row, sample.topics[token]] -= 1
        counts.totals[vocabulary, sample.topics[token]] -= 1
        counts.words[row, drawn] += 1
        counts.totals[vocabulary, drawn] += 1
        sample.topics[token] = drawn
        sample.flags[token : token + 1] = flag


def fold_in(rows: np.ndarray, times: np.ndarray, alpha: np.ndarray, steps: int) -> np.ndarray:
    """A document's mixture, from P(word | topic) of its distinct words and their frequencies."""
    mixture = np.full(len(alpha), 1 / len(alpha))
    for _ in range(steps):
        shares = rows * mixture
        shares /= shares.sum(axis=1, keepdims=True)
        mixture = (times @ shares + alpha) / (times.sum() + alpha.sum())
    return mixture


def _count_group(
    layout: Layout, sample: Sample, sides: range, topics: int, without: int = -1
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A `Token`'s fields from `vocabularies` to `flags`."""
    starts = layout.side_starts[sides.start : sides.stop + 1]
    in_side, own = np.zeros((2, len(sides), topics), int)
    flags = np.zeros(len(sides), int)
    for place in range(len(sides)):
        tokens = np.arange(starts[place], starts[place + 1])
        tokens = tokens[tokens != without]
        in_side[place] = np.bincount(sample.topics[tokens], minlength=topics)
        if len(sample.flags):
            own_tokens = tokens[sample.flags[tokens] == place]
            own[place] = np.bincount(sample.topics[own_tokens], minlength=topics)
            flags += np.bincount(sample.flags[tokens], minlength=len(sides))
    return layout.side_vocabularies[sides], np.diff(starts), in_side, own, flags


def _run_of(starts: np.ndarray, position: int) -> int:
    return int(np.searchsorted(starts, position, side="right")) - 1
