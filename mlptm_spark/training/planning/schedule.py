"""A run as a list of phases, and the annealing of the priors. `plan` makes the list.

- search: only where the number of topics is learned; see `topic_count`.
- burn-in: BiLDA on a thinned sample, with priors that start high and fall.
- cooling: BiLDA on whole documents, while beta falls once more and the priors are learned.
- sampling: the model as defined, on all tokens.
- merging: the same, while topics that have not become distinct are merged.

When a phase has other tokens than the one before, their topics are drawn from that one's counts.
The constants were chosen on a split of training data; docs/training.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Self, TypedDict

import numpy as np

from mlptm_spark.sampling.state import Priors

INITIAL_ALPHA = 0.1
INITIAL_BETA = 0.01  # it is also the value of Vulić et al.
_BURN_IN_ALPHA_SUM = 10.0  # burn-in starts with an alpha that sums to this
_OWN_SIDE_WEIGHT = 0.5  # `Priors.own_side_weight` on a thinned sample
# A phase starts with a beta of this factor times a word's mean count in a topic to this power.
_HOT_BETA_FACTOR = 0.22
_HOT_BETA_POWER = 0.75
_MAX_HOT_BETA = 0.3
_SEARCH_TEMPERATURE = 0.3  # constant during the search; see `Schedule.annealed`
_TOLERANCE = 0.0005  # a run has converged when a sweep raises the likelihood by at most this share
LEAST_ROUNDS = 2  # of a sampling phase that runs until converged: a rise needs two points

PhaseName = Literal["search", "burn-in", "cooling", "sampling", "merging"]


class HistoryPoint(TypedDict):
    """One round's entry in the `history` of a manifest or checkpoint."""

    sweep: int
    log_likelihood: float  # per token, of words and topics
    topics: int  # those that hold tokens


class Scope(NamedTuple):
    """Which tokens a phase samples, and how its groups are divided among replicas and threads."""

    partitions: int  # of all replicas together
    replicas: int
    share: float = 1.0  # of the groups, chosen by a hash
    lone_share: float | None = None  # the share of groups without counterparts, if it differs
    max_length: int | None = None  # the tokens that a side keeps
    thinned: bool = False  # see `sampling/thinning.py`
    by_buckets: bool = False  # see `old_partitions`

    @property
    def is_sample(self) -> bool:
        """Whether some tokens are not even loaded."""
        return (self.share, self.lone_share, self.max_length) != (1, None, None)

    def partitions_of(self, replica: int) -> int:
        return len(range(replica, self.partitions, self.replicas))


class Phase(NamedTuple):
    name: PhaseName
    sweeps: int  # the most, until a phase that can end early has done so
    scope: Scope
    sweeps_per_round: int
    rebalancing: Sequence[int] = ()  # after so many of its sweeps, spare topics are put to use

    @property
    def is_bilda(self) -> bool:
        """Whether every kind is sampled as BiLDA, whose sweeps are the cheapest."""
        return self.name in ("search", "burn-in", "cooling")

    def record(self) -> dict[str, Any]:
        return self._asdict() | {"scope": self.scope._asdict(), "rebalancing": [*self.rebalancing]}


def default_sweeps_per_round(replicas: int) -> int:
    """With more replicas, more of each one's counts are stale, so they synchronize sooner."""
    return 5 if replicas == 1 else 3 if replicas <= 4 else 2 if replicas <= 16 else 1


def hot_beta(priors: Priors, tokens: float) -> float:
    """A beta under which words move freely between topics, in a sample of so many tokens."""
    mean_count = tokens / (priors.vocabulary_sizes.sum() * len(priors.alpha))
    return float(np.float32(min(_MAX_HOT_BETA, _HOT_BETA_FACTOR * mean_count**_HOT_BETA_POWER)))


@dataclass
class Schedule:
    """Sweeps count from 1, through all phases, and `done` is how many have been made."""

    phases: tuple[Phase, ...]
    stopped_by: str | None  # sweeps, convergence or planned; None while sampling may still converge

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        phases = (Phase(**x | {"scope": Scope(**x["scope"])}) for x in record["phases"])
        return cls(tuple(phases), record["stopped_by"])

    def record(self) -> dict[str, Any]:
        return {"phases": [phase.record() for phase in self.phases], "stopped_by": self.stopped_by}

    def outline(self) -> dict[str, Any]:
        """The division of all tokens, and the *pilot*: the first phase's scope, if a sample."""
        first = self.phases[0].scope
        pilot = first._asdict() if first.is_sample else None
        return {
            "partitions": self.whole.partitions,
            "replicas": self.whole.replicas,
            "pilot": pilot,
        }

    @property
    def whole(self) -> Scope:
        """The last phase's scope, which has every token."""
        return self.phases[-1].scope

    @property
    def end(self) -> int:
        """The last sweep, unless a phase ends early."""
        return sum(phase.sweeps for phase in self.phases)

    @property
    def burn_in(self) -> int:
        """The last sweep of a thinned sample."""
        return sum(phase.sweeps for phase in self.phases if phase.scope.thinned)

    def least_end(self, done: int) -> int:
        """The last sweep or, while that is unknown, the earliest that it can be."""
        if self.stopped_by:
            return self.end
        end = 0
        for phase in self.phases:
            least = {"search": 0, "sampling": LEAST_ROUNDS * phase.sweeps_per_round}
            so_far = done - end + phase.sweeps_per_round
            end += min(phase.sweeps, max(least.get(phase.name, phase.sweeps), so_far))
        return end

    def phase(self, sweep: int) -> Phase:
        """That of this sweep. The start, at 0, belongs to the first sweep's."""
        return self.phases[self._locate(sweep)[0]]

    def next_round(self, done: int) -> range:
        """The numbers of the next round's sweeps; empty when the run is over."""
        number, sweeps = self._locate(done + 1)
        return range(done + 1, min(done + 1 + self.phases[number].sweeps_per_round, sweeps.stop))

    def rebalances_after(self, numbers: range) -> bool:
        number, sweeps = self._locate(numbers[0])
        return any(sweeps.start - 1 + each in numbers for each in self.phases[number].rebalancing)

    def annealed(self, sweep: int, target: Priors, tokens: float) -> Priors:
        """The priors for this sweep over so many tokens: `target`, raised in the early phases.

        High priors let tokens move freely. A prior is `target * (start / target) ** temperature`,
        and never below its target. The temperature falls from 1 to 0 over a phase.
        """
        number, sweeps = self._locate(sweep)
        phase = self.phases[number]
        if not phase.is_bilda:
            return target
        temperature = (sweeps[-1] - sweep) / len(sweeps)
        if phase.name == "search":
            temperature = _SEARCH_TEMPERATURE

        def raised(start: float, prior: np.ndarray) -> np.ndarray:
            factor = np.maximum(start / prior, 1) ** temperature
            return np.asarray(prior * factor.astype(np.float32))

        priors = target._replace(beta=raised(hot_beta(target, tokens), target.beta))
        if not phase.scope.thinned:
            return priors
        alpha = raised(_BURN_IN_ALPHA_SUM / len(target.alpha), target.alpha)
        return priors._replace(alpha=alpha, own_side_weight=_OWN_SIDE_WEIGHT)

    def end_search(self, done: int) -> None:
        """With --sweeps, burn-in gets the sweeps that the search has left."""
        search, burn_in, *others = self.phases
        left = (search.sweeps - done) * (self.stopped_by == "sweeps")
        longer = burn_in._replace(sweeps=burn_in.sweeps + left)
        self.phases = (search._replace(sweeps=done), longer, *others)

    def check_convergence(self, history: Sequence[HistoryPoint]) -> None:
        """End the sampling phase once the likelihood has all but stopped rising."""
        now = history[-1]
        number, sweeps = self._locate(now["sweep"])
        phase = self.phases[number]
        if self.stopped_by or phase.name != "sampling":
            return
        if len(history) > 1 and (before := history[-2])["sweep"] in sweeps:
            rise = now["log_likelihood"] - before["log_likelihood"]
            if rise <= _TOLERANCE * abs(now["log_likelihood"]) * (now["sweep"] - before["sweep"]):
                ended = phase._replace(sweeps=sweeps.index(now["sweep"]) + 1)
                self.phases = (*self.phases[:number], ended, *self.phases[number + 1 :])
                self.stopped_by = "convergence"
                return
        if now["sweep"] == sweeps[-1]:
            self.stopped_by = "planned"

    def _locate(self, sweep: int) -> tuple[int, range]:
        """The number of the sweep's phase, or of the last one, and that phase's sweeps."""
        ends = list(accumulate(phase.sweeps for phase in self.phases))
        number = min(sum(end < max(sweep, 1) for end in ends), len(ends) - 1)
        return number, range(ends[number] - self.phases[number].sweeps + 1, ends[number] + 1)
