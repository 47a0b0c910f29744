"""The phases of a run, and the annealing of the priors.

- search: only where the number of topics is learned. It is the first part of burn-in.
- burn-in: BiLDA on a thinned corpus, with priors that start high and fall.
- cooling: all tokens are sampled, while beta falls once more.
- sampling: the model as defined, until the likelihood stops rising.
- averaging: the same, and each round's counts are averaged into the model.

The constants were chosen on a split of training data; docs/training.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np

from mlptm_spark.sampling.state import Priors

INITIAL_ALPHA = 0.1  # a learned alpha starts here when burn-in ends
INITIAL_BETA = 0.01  # a learned beta starts here; it is also the value of Vulić et al.
_BURN_IN_ALPHA_SUM = 10.0  # burn-in starts with an alpha that sums to this
_BURN_IN_BETA = 0.2  # and with this beta, times the share of the tokens that thinning keeps
_OWN_SIDE_WEIGHT = 0.5  # `Priors.own_side_weight` during burn-in
_COOLING_BETA = 0.1  # cooling starts with at most this beta
_COOLING_BETA_SHARE = 0.2  # and with at most this share of a word's mean count in a topic
_BURN_IN = 75  # sweeps, without --sweeps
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
_CONVERGENCE_WINDOW = 20  # sweeps over which the likelihood's rise is measured
_TOLERANCE = 0.0015  # a run has converged when that rise is at most this share of the likelihood
_MAX_SWEEPS = 2000  # a run that has not converged by now starts averaging anyway


class HistoryPoint(TypedDict):
    """One round's entry in the `history` of a manifest or checkpoint."""

    sweep: int
    log_likelihood: float  # per token, of words and topics
    topics: int  # those that hold tokens


def default_sweeps_per_round(partitions: int) -> int:
    """With more partitions, more of each one's counts are stale, so they synchronize sooner."""
    return 5 if partitions == 1 else 3 if partitions <= 4 else 2 if partitions <= 32 else 1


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
    stopped_by: str | None  # what set `end`: sweeps, convergence or limit
    searched: int | None  # sweep number: the search's last; 0 without one, None while it lasts
    # Whether partitions are balanced by tokens; false in checkpoints of format 1.
    balanced: bool = False
    cooling: int = 0  # count: the sweeps after burn-in in which beta is still falling
    placing: int = 0  # count: a warm start's passes that give the tokens their first topics

    @classmethod
    def create(
        cls,
        sweeps: int | None,
        partitions: int,
        sweeps_per_round: int | None,
        learns_topics: bool = False,
    ) -> Self:
        """The schedule of a run from a random start. Without `sweeps`, it runs until converged."""
        interval = sweeps_per_round or default_sweeps_per_round(partitions)
        searched = None if learns_topics else 0
        if sweeps is None:
            burn_in = _MAX_SEARCH_SWEEPS if learns_topics else _BURN_IN
            cooling = 0 if learns_topics else _COOLING
            averaged = _AVERAGED_SWEEPS
        else:
            shares = _SEARCH_SHARES if learns_topics else _PHASE_SHARES
            burn_in, cooling, averaged = (int(sweeps * share) for share in shares)
        stopped_by = None if sweeps is None else "sweeps"
        fresh = cls(partitions, interval, burn_in, max(1, averaged), sweeps, stopped_by, searched)
        return replace(fresh, balanced=True, cooling=cooling)

    @classmethod
    def warm_start(
        cls, sweeps: int | None, partitions: int, sweeps_per_round: int | None, learns_topics: bool
    ) -> Self:
        """The schedule of a run from an earlier model: no burn-in, and every sweep is averaged."""
        end = sweeps or (_WARM_START_GROWING_SWEEPS if learns_topics else _WARM_START_SWEEPS)
        fresh = cls.create(end, partitions, sweeps_per_round)
        return replace(fresh, burn_in=0, placing=_WARM_START_PASSES, cooling=0, averaged=end)

    def end_search(self, done: int) -> None:
        """Note that the search is over. Unless --sweeps was given, that sets the end of burn-in."""
        if self.searched is None:
            self.searched = min(done, self.burn_in)
            if self.end is None:
                self.burn_in = done + _SWEEPS_AFTER_SEARCH

    def next_round(self, done: int) -> range:
        """The numbers of the next round's sweeps; empty when the run is over."""
        last = done + self.sweeps_per_round
        if done < self.burn_in:
            last = min(last, self.burn_in)
        return range(done + 1, min(last, self.end or done + _MAX_SWEEPS) + 1)

    def in_burn_in(self, sweep: int) -> bool:
        """Whether this sweep, or the random start at 0, belongs to burn-in."""
        return sweep <= self.burn_in and self.burn_in > 0

    def annealed(self, sweep: int, target: Priors, tokens: int, share: float) -> Priors:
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
            start_beta = min(_COOLING_BETA, _COOLING_BETA_SHARE * mean_count)
            return target._replace(beta=raised(start_beta, target.beta)) if temperature else target
        alpha = raised(_BURN_IN_ALPHA_SUM / len(target.alpha), target.alpha)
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
