"""The phases of a run, and the annealing of the priors.

- search: only where the number of topics is learned. It is the first part of burn-in.
- burn-in: BiLDA on a thinned corpus, with priors that start high and fall.
- cooling: all tokens are sampled, while beta falls once more.
- sampling: the model as defined, until the likelihood stops rising.
- averaging: the same, and each round's counts are averaged into the model.

A large corpus burns in on a *pilot*: a few tokens from each side of a sample of its groups. The
pilot's counts then give all tokens their topics, and a short cooling and averaging follow.

The constants were chosen on a split of training data; docs/training.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypedDict

import numpy as np

from mlptm_spark.sampling.state import Priors

INITIAL_ALPHA = 0.1  # a learned alpha starts here when burn-in ends
# After a pilot it sums to at most this. A higher one would spread each group over many topics,
# which makes every draw slow, and the few sweeps that follow would not mend it.
ALPHA_SUM_AFTER_PILOT = 10.0
INITIAL_BETA = 0.01  # a learned beta starts here; it is also the value of Vulić et al.
_BURN_IN_ALPHA_SUM = 10.0  # burn-in starts with an alpha that sums to this
_BURN_IN_BETA = 0.2  # and with this beta, times the share of the tokens that thinning keeps
_OWN_SIDE_WEIGHT = 0.5  # `Priors.own_side_weight` during burn-in
_COOLING_BETA = 0.1  # cooling starts with at most this beta
_COOLING_BETA_SHARE = 0.2  # and with at most this share of a word's mean count in a topic
_COOLING_BETA_SHARE_AFTER_PILOT = 0.4  # rare words' first topics must come loose in few sweeps
_BURN_IN = 75  # sweeps, without --sweeps
_BURN_IN_ON_PILOT = 60  # sweeps
_COOLING = 54  # sweeps, without --sweeps
_AVERAGED_SWEEPS = 66  # without --sweeps
_MAX_SEARCH_SWEEPS = 1000  # without --sweeps
_SWEEPS_AFTER_SEARCH = 90  # of burn-in, without --sweeps
_SEARCH_TEMPERATURE = 0.3  # constant during the search; see `Schedule.annealed`
_PHASE_SHARES = (0.35, 0.3, 0.35)  # of --sweeps, for burn-in, cooling and averaging
_SEARCH_SHARES = (0.5, 0.0, 0.4)  # the same with a search, which needs a longer burn-in
_WARM_START_PASSES = 6  # that draw the first topics from the earlier model's counts
_WARM_START_SWEEPS = 24  # that follow them, without --sweeps
_WARM_START_GROWING_SWEEPS = 48  # the same if new topics need time to grow apart and merge
_PASSES_AFTER_PILOT = 2  # that draw the first topics from the pilot's counts
_COOLING_SHARE_AFTER_PILOT = 0.65  # of the sweeps over all tokens; the others are averaged
# Idle topics are put to use at these shares of the sweeps before sampling starts.
_REBALANCING_SHARES = (0.4, 0.55, 0.7, 0.85)
_CONVERGENCE_WINDOW = 20  # sweeps over which the likelihood's rise is measured
_TOLERANCE = 0.0015  # a run has converged when that rise is at most this share of the likelihood
_MAX_SWEEPS = 2000  # a run that has not converged by now starts averaging anyway


class HistoryPoint(TypedDict):
    """One round's entry in the `history` of a manifest or checkpoint."""

    sweep: int
    log_likelihood: float  # per token, of words and topics
    topics: int  # those that hold tokens


class Scope(NamedTuple):
    """Which tokens a sweep samples."""

    in_pilot: bool
    thinned: bool


class Division(NamedTuple):
    """How the groups are divided: into replicas, and each replica's into partitions."""

    partitions: int  # of all replicas together
    replicas: int
    share: float = 1.0  # of the corpus's groups
    max_length: int | None = None  # the tokens that a side keeps

    def partitions_of(self, replica: int) -> int:
        return len(range(replica, self.partitions, self.replicas))


class Pilot(TypedDict):
    share: float  # of the groups
    max_length: int  # the tokens that a side keeps
    replicas: int
    sweeps_per_round: int


def default_sweeps_per_round(replicas: int) -> int:
    """With more replicas, more of each one's counts are stale, so they synchronize sooner."""
    return 5 if replicas == 1 else 3 if replicas <= 4 else 2 if replicas <= 16 else 1


def _rebalancing_sweeps(last: int) -> list[int]:
    return sorted({int(last * share) for share in _REBALANCING_SHARES})


@dataclass
class Schedule:
    """Where a run's phases end. Sweeps count from 1, and `done` is how many have been made.

    The fields' names are keys in checkpoints and manifests, so they must not change.
    """

    partitions: int
    sweeps_per_round: int
    burn_in: int  # sweep number: the last of burn-in, the search included
    averaged: int  # count: the sweeps at the end that are averaged
    end: int | None  # sweep number: the run's last, once it is known
    stopped_by: str | None  # what set `end`: sweeps, convergence, limit or pilot
    searched: int | None  # sweep number: the search's last; 0 without one, None while it lasts
    cooling: int = 0  # count: the sweeps after burn-in in which beta is still falling
    placing: int = 0  # count: the passes of a warm start, or after a pilot, that draw first topics
    replicas: int | None = None  # None in checkpoints of format 3; see `old_partitions`
    rebalancing: list[int] = field(default_factory=list)  # sweep numbers: idle topics are used then
    pilot: Pilot | None = None

    @classmethod
    def create(
        cls,
        sweeps: int | None,
        division: Division,
        sweeps_per_round: int | None,
        learns_topics: bool = False,
    ) -> Self:
        """The schedule of a run from a random start. Without `sweeps`, it runs until converged."""
        interval = sweeps_per_round or default_sweeps_per_round(division.replicas)
        searched = None if learns_topics else 0
        if sweeps is None:
            burn_in = _MAX_SEARCH_SWEEPS if learns_topics else _BURN_IN
            cooling = 0 if learns_topics else _COOLING
            averaged = _AVERAGED_SWEEPS
        else:
            shares = _SEARCH_SHARES if learns_topics else _PHASE_SHARES
            burn_in, cooling, averaged = (int(sweeps * share) for share in shares)
        stopped_by = None if sweeps is None else "sweeps"
        # A search splits its topics by itself.
        rebalancing = [] if learns_topics else _rebalancing_sweeps(burn_in + cooling)
        return cls(
            division.partitions,
            interval,
            burn_in,
            max(1, averaged),
            sweeps,
            stopped_by,
            searched,
            cooling=cooling,
            replicas=division.replicas,
            rebalancing=rebalancing,
        )

    @classmethod
    def warm_start(
        cls,
        sweeps: int | None,
        division: Division,
        sweeps_per_round: int | None,
        learns_topics: bool,
    ) -> Self:
        """The schedule of a run from an earlier model: no burn-in, and every sweep is averaged."""
        end = sweeps or (_WARM_START_GROWING_SWEEPS if learns_topics else _WARM_START_SWEEPS)
        fresh = replace(cls.create(end, division, sweeps_per_round), rebalancing=[])
        return replace(fresh, burn_in=0, placing=_WARM_START_PASSES, cooling=0, averaged=end)

    def with_pilot(self, pilot: Pilot, full_sweeps: int) -> Self:
        """The same run, but with burn-in on a pilot, and then so many sweeps over all tokens."""
        cooling = int(_COOLING_SHARE_AFTER_PILOT * full_sweeps)
        burn_in = self.burn_in if self.searched is None else _BURN_IN_ON_PILOT
        piloted = replace(
            self,
            burn_in=burn_in,
            pilot=pilot,
            placing=_PASSES_AFTER_PILOT,
            cooling=cooling,
            averaged=full_sweeps - cooling,
            rebalancing=_rebalancing_sweeps(burn_in) if self.rebalancing else [],
        )
        piloted._end_after_pilot()
        return piloted

    def scope(self, sweep: int) -> Scope:
        """The tokens that this sweep, or the start at 0, gives topics."""
        thinned = self.in_burn_in(sweep)
        return Scope(in_pilot=thinned and self.pilot is not None, thinned=thinned)

    def division(self, scope: Scope) -> Division:
        whole = Division(self.partitions, self.replicas or self.partitions)
        if not (scope.in_pilot and (pilot := self.pilot)):
            return whole
        partitions = pilot["replicas"] * whole.partitions_of(0)
        return Division(partitions, pilot["replicas"], pilot["share"], pilot["max_length"])

    def end_search(self, done: int) -> None:
        """Note that the search is over. Unless --sweeps was given, that sets the end of burn-in."""
        if self.searched is None:
            self.searched = min(done, self.burn_in)
            if self.end is None:
                self.burn_in = done + _SWEEPS_AFTER_SEARCH
                self._end_after_pilot()

    def next_round(self, done: int) -> range:
        """The numbers of the next round's sweeps; empty when the run is over."""
        last = done + self.sweeps_per_round
        if done < self.burn_in:
            last = done + self.pilot["sweeps_per_round"] if self.pilot else last
            last = min(last, self.burn_in)
        return range(done + 1, min(last, self.end or done + _MAX_SWEEPS) + 1)

    def in_burn_in(self, sweep: int) -> bool:
        """Whether this sweep, or the random start at 0, belongs to burn-in."""
        return sweep <= self.burn_in and self.burn_in > 0

    def annealed(self, sweep: int, target: Priors, tokens: float, share: float) -> Priors:
        """The priors for this sweep: `target`, raised during burn-in and cooling.

        High priors let tokens move freely. A prior is `target * (start / target) ** temperature`,
        and never below its target. The temperature falls from 1 to 0 over burn-in, and again over
        cooling. `share` is the part of the corpus's `tokens` that is being sampled.
        """
        if not self.in_burn_in(sweep):
            temperature = max(0, self.burn_in + self.cooling - sweep) / max(1, self.cooling)
        elif self.searched is None:
            temperature = _SEARCH_TEMPERATURE
        else:
            temperature = (self.burn_in - sweep) / max(1, self.burn_in - self.searched)

        def raised(start: float, prior: np.ndarray) -> np.ndarray:
            factor = np.maximum(start / prior, 1) ** temperature
            return np.asarray(prior * factor.astype(np.float32))

        if not self.in_burn_in(sweep):
            mean_count = tokens / (target.vocabulary_sizes.sum() * len(target.alpha))
            start_beta = min(_COOLING_BETA_SHARE * mean_count, _COOLING_BETA)
            if self.pilot:
                start_beta = _COOLING_BETA_SHARE_AFTER_PILOT * mean_count
            return target._replace(beta=raised(start_beta, target.beta)) if temperature else target
        start_alpha = _BURN_IN_ALPHA_SUM / len(target.alpha)
        if self.pilot and self.searched == 0:  # many topics are found only under a high alpha
            start_alpha = max(start_alpha, INITIAL_ALPHA)
        alpha = raised(start_alpha, target.alpha)
        beta = raised(_BURN_IN_BETA * share, target.beta)
        return target._replace(alpha=alpha, beta=beta, own_side_weight=_OWN_SIDE_WEIGHT)

    def phase(self, done: int) -> str:
        """The name of the phase that the run is in after `done` sweeps."""
        if self.end is not None and done > self.end - self.averaged:
            return "averaging"
        if not self.in_burn_in(done):
            return "cooling" if done < self.burn_in + self.cooling else "sampling"
        return "search" if self.searched is None else "burn-in"

    def expected_end(self, done: int) -> int:
        """The last sweep or, while that is unknown, the earliest that it can be."""
        burn_in = done + _SWEEPS_AFTER_SEARCH if self.searched is None else self.burn_in
        converged = max(done + self.sweeps_per_round, burn_in + self.cooling + _CONVERGENCE_WINDOW)
        return self.end or converged + self.averaged

    def check_convergence(self, history: Sequence[HistoryPoint]) -> None:
        """Set `end` once the likelihood has stopped rising, or the run has gone on too long."""
        if self.end is not None:
            return
        now = history[-1]
        cooled = self.burn_in + self.cooling
        earlier = [p for p in history if cooled < p["sweep"] <= now["sweep"] - _CONVERGENCE_WINDOW]
        if earlier:
            rise = now["log_likelihood"] - earlier[-1]["log_likelihood"]
            rise_per_window = rise * _CONVERGENCE_WINDOW / (now["sweep"] - earlier[-1]["sweep"])
            if rise_per_window <= _TOLERANCE * abs(now["log_likelihood"]):
                self.end = now["sweep"] + self.averaged
                self.stopped_by = "convergence"
        if self.end is None and now["sweep"] >= _MAX_SWEEPS:
            self.end = now["sweep"] + self.averaged
            self.stopped_by = "limit"

    def _end_after_pilot(self) -> None:
        """A run with a pilot has a fixed length, once its search is over."""
        if self.pilot and self.searched is not None:
            self.end = self.burn_in + self.cooling + self.averaged
            self.stopped_by = "pilot"
