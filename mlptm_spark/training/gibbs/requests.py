"""What the driver tells the tasks. Nothing here grows with the corpus or with the counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.moves.rebalancing import Splits
from mlptm_spark.sampling.state import Priors
from mlptm_spark.training.gibbs.chain_state import ChainState, ModelOptions
from mlptm_spark.training.gibbs.pieces import Pieces
from mlptm_spark.training.guidance.seed_prior import SeedPrior
from mlptm_spark.training.planning.schedule import Scope

GONE = -1  # in a renumbering, marks a topic that has no new number


@dataclass(frozen=True)
class RunConfig:
    """What stays the same for a whole run. The driver shares it once."""

    kind: str
    seed: int
    options: ModelOptions
    token_total: int
    language_starts: np.ndarray  # `Vocabulary.starts`
    shared_rows: WordRows | None  # for MixLDA; the usual mapping is not worth sending
    pieces: Pieces
    threads: int  # that a task may use; no result depends on it
    seeds: SeedPrior | None = None
    ties: csr_array | None = None  # TiedLDA's `WordTies.pseudo_counts`

    @cached_property
    def word_rows(self) -> WordRows:
        return self.shared_rows or WordRows.by_language(self.language_starts)

    def priors_at(self, sweep: int, state: ChainState) -> Priors:
        """The priors that this sweep samples with: the state's, annealed by the schedule."""
        starts = self.shared_rows.starts if self.shared_rows else self.language_starts
        target = Priors(
            state.alpha,
            state.beta,
            np.diff(starts),
            eta=self.options.eta,
            pivot=self.options.pivot,
            sigma=state.sigma,
            flags_by_length=self.options.flags_by_length,
        )
        tokens = self.token_total * state.schedule.division(state.schedule.scope(sweep)).share
        return state.schedule.annealed(sweep, target, tokens, state.sampled_tokens / tokens)


@dataclass(frozen=True)
class RandomStart:
    """Give every token a random topic."""


@dataclass(frozen=True)
class Recount:
    """Keep the sample, but for the request's renumbering."""


@dataclass(frozen=True)
class Place:
    """Draw every token's first topic from the counts of an earlier model, or of the pilot."""

    passes: int


@dataclass(frozen=True)
class Extend:
    """Draw the topics of the tokens that burn-in left out."""


@dataclass(frozen=True)
class Sweeps:
    numbers: range  # they count from 1
    averaged: bool  # whether the counts after the last are added to the average
    score_merges: bool = False
    propose_splits: bool = False


class SplitAtRandom(NamedTuple):
    parts: np.ndarray  # (topics before the split,): how many topics each becomes


class SplitByAnchors(NamedTuple):
    splits: Splits
    targets: np.ndarray  # (splits,): the idle topic that takes each one's second half
    heirs: np.ndarray  # (splits,): the topic that takes each target's own tokens


Step = RandomStart | Recount | Place | Extend | Sweeps | SplitAtRandom | SplitByAnchors


@dataclass(frozen=True)
class RoundRequest:
    step: Step
    scope: Scope  # the tokens that have topics after the round
    state: ChainState  # before the round, and without its history
    renumbering: np.ndarray | None = None  # each old topic's new number, applied before the step

    @property
    def topic_count(self) -> int:
        return len(self.state.alpha)

    @property
    def needs_counts(self) -> bool:
        return isinstance(self.step, Place | Extend | Sweeps)

    @property
    def sweeps(self) -> Sweeps | None:
        return self.step if isinstance(self.step, Sweeps) else None
