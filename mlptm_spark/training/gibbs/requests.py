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
# Purposes for `seed_for`, which give these steps random streams apart from the sweeps'.
SPLITTING = 2
PLACING = 3
TYING = 4
RUNS = 5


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

    def seed_for(self, replica: int, *purpose: int) -> int:
        """A seed that depends only on the run's seed, the replica, and a sweep and purpose."""
        sequence = np.random.SeedSequence(self.seed, spawn_key=(replica, *purpose))
        return int(sequence.generate_state(1, np.uint64)[0])

    def priors_at(self, sweep: int, state: ChainState) -> Priors:
        """The priors that this sweep samples with."""
        return state.schedule.annealed(sweep, self.target_priors(state), state.sampled_tokens)

    def target_priors(self, state: ChainState) -> Priors:
        starts = self.shared_rows.starts if self.shared_rows else self.language_starts
        return Priors(
            state.alpha,
            state.beta,
            np.diff(starts),
            eta=self.options.eta,
            pivot=self.options.pivot,
            sigma=state.sigma,
            flags_by_length=self.options.flags_by_length,
        )


@dataclass(frozen=True)
class RandomStart:
    """Give every token a random topic."""


@dataclass(frozen=True)
class Recount:
    """Keep the sample, but for the request's renumbering."""


@dataclass(frozen=True)
class Place:
    """Draw every token's first topic from the counts of an earlier model, or of the last phase."""

    passes: int


@dataclass(frozen=True)
class Estimate:
    """Turn the last sample into the model's counts."""


@dataclass(frozen=True)
class Sweeps:
    numbers: range  # they count from 1
    score_merges: bool = False
    propose_splits: bool = False


class SplitAtRandom(NamedTuple):
    parts: np.ndarray  # (topics before the split,): how many topics each becomes


class SplitByAnchors(NamedTuple):
    splits: Splits
    targets: np.ndarray  # (splits,): the idle topic that takes each one's second half
    heirs: np.ndarray  # (splits,): the topic that takes each target's own tokens


Step = RandomStart | Recount | Place | Estimate | Sweeps | SplitAtRandom | SplitByAnchors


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
        return isinstance(self.step, Place | Estimate | Sweeps)

    @property
    def sweeps(self) -> Sweeps | None:
        return self.step if isinstance(self.step, Sweeps) else None
