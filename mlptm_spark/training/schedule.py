"""The course of a run: burn in, cool, sample until converged, average.

The constants were chosen on a split of training data; docs/training.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np

from mlptm_spark.sampling.state import Priors

INITIAL_ALPHA = 0.1
INITIAL_BETA = 0.01
_BURN_IN_ALPHA_SUM = 10.0
_BURN_IN_BETA = 0.2
_OWN_SIDE_WEIGHT = 0.5
_COOLING_BETA = 0.1
_COOLING_BETA_SHARE = 0.2
_BURN_IN = 75
_COOLING = 54
_AVERAGED = 66
_MAX_SEARCH_SWEEPS = 1000
_AFTER_SEARCH = 90
_SEARCH_TEMPERATURE = 0.3  # the part of burn-in's heat that the search keeps
_SHARES = (0.35, 0.3, 0.35)
_SEARCH_SHARES = (0.5, 0.0, 0.4)
_WARM_START_PASSES = 6
_WARM_START_SWEEPS = 24
_WARM_START_GROWING_SWEEPS = 48
_WINDOW = 20
_TOLERANCE = 0.0015
_MAX_SWEEPS = 2000


class HistoryPoint(TypedDict):
    sweep: int
    log_likelihood: float  # per token, of words and topics
    topics: int  # those that hold tokens


def default_sweeps_per_round(partitions: int) -> int:
    """The more partitions, the more of the corpus each sees stale, and the sooner it must hear."""
    return 5 if partitions == 1 else 3 if partitions <= 4 else 2 if partitions <= 32 else 1


@dataclass
class Schedule:
    partitions: int
    sweeps_per_round: int
    burn_in: int
    averaged: int
    end: int | None  # the last sweep, once it is known
    stopped_by: str | None
    # Burn-in starts with the search for the number of topics, if there is one. None while it lasts.
    searched: int | None
    balanced: bool = False  # by tokens; a checkpoint of format 1 places groups by their hash
    cooling: int = 0  # the sweeps after burn-in in which beta is still falling
    placing: int = 0  # the passes against an earlier model, before the first sweep

    @classmethod
    def create(
        cls, sweeps: int | None, partitions: int, sweeps_per_round: int | None, search: bool = False
    ) -> Self:
        interval = sweeps_per_round or default_sweeps_per_round(partitions)
        searched = None if search else 0
        if sweeps is None:
            burn_in = _MAX_SEARCH_SWEEPS if search else _BURN_IN
            cooling = 0 if search else _COOLING
            averaged = _AVERAGED
        else:
            shares = _SEARCH_SHARES if search else _SHARES
            burn_in, cooling, averaged = (int(sweeps * share) for share in shares)
        stopped_by = None if sweeps is None else "sweeps"
        fresh = cls(partitions, interval, burn_in, max(1, averaged), sweeps, stopped_by, searched)
        return replace(fresh, balanced=True, cooling=cooling)

    @classmethod
    def warm_start(
        cls, sweeps: int | None, partitions: int, sweeps_per_round: int | None, search: bool
    ) -> Self:
        """An earlier model takes the place of burn-in. New topics need time to part and merge."""
        end = sweeps or (_WARM_START_GROWING_SWEEPS if search else _WARM_START_SWEEPS)
        fresh = cls.create(end, partitions, sweeps_per_round)
        return replace(fresh, burn_in=0, placing=_WARM_START_PASSES, cooling=0, averaged=end)

    def end_search(self, done: int) -> None:
        if self.searched is None:
            self.searched = min(done, self.burn_in)
            if self.end is None:
                self.burn_in = done + _AFTER_SEARCH

    def next_round(self, done: int) -> range:
        """The numbers of its sweeps; none when the run is over."""
        last = done + self.sweeps_per_round
        if done < self.burn_in:
            last = min(last, self.burn_in)
        return range(done + 1, min(last, self.end or done + _MAX_SWEEPS) + 1)

    def thinned(self, sweep: int) -> bool:
        """Whether this sweep, or the random start at 0, belongs to burn-in."""
        return sweep <= self.burn_in and self.burn_in > 0

    def annealed(self, sweep: int, target: Priors, tokens: int, share: float) -> Priors:
        """During burn-in the priors fall geometrically: flat ones let tokens move freely.

        `share` is the part of the corpus's `tokens` that is being sampled.
        """
        if not self.thinned(sweep):
            temperature = max(0, self.burn_in + self.cooling - sweep) / max(1, self.cooling)
        elif self.searched is None:
            temperature = _SEARCH_TEMPERATURE
        else:
            temperature = (self.burn_in - sweep) / max(1, self.burn_in - self.searched)

        def raised(start: float, prior: np.ndarray) -> np.ndarray:
            factor = np.maximum(start / prior, 1) ** temperature
            return np.asarray(prior * factor.astype(np.float32))

        if not self.thinned(sweep):
            mean_count = tokens / (target.vocabulary_sizes.sum() * len(target.alpha))
            start_beta = min(_COOLING_BETA, _COOLING_BETA_SHARE * mean_count)
            return target._replace(beta=raised(start_beta, target.beta)) if temperature else target
        alpha = raised(_BURN_IN_ALPHA_SUM / len(target.alpha), target.alpha)
        beta = raised(_BURN_IN_BETA * share, target.beta)
        return target._replace(alpha=alpha, beta=beta, own_side_weight=_OWN_SIDE_WEIGHT)

    def phase(self, done: int) -> str:
        if self.end is not None and done > self.end - self.averaged:
            return "averaging"
        if not self.thinned(done):
            return "cooling" if done < self.burn_in + self.cooling else "sampling"
        return "search" if self.searched is None else "burn-in"

    def expected_end(self, done: int) -> int:
        """While the end is open, the earliest that it can be."""
        burn_in = done + _AFTER_SEARCH if self.searched is None else self.burn_in
        converged = max(done + self.sweeps_per_round, burn_in + self.cooling + _WINDOW)
        return self.end or converged + self.averaged

    def check_convergence(self, history: Sequence[HistoryPoint]) -> None:
        """Fix the end once the likelihood has stopped rising."""
        if self.end is not None:
            return
        now = history[-1]
        cooled = self.burn_in + self.cooling
        earlier = [p for p in history if cooled < p["sweep"] <= now["sweep"] - _WINDOW]
        if earlier:
            rise = now["log_likelihood"] - earlier[-1]["log_likelihood"]
            rise_per_window = rise * _WINDOW / (now["sweep"] - earlier[-1]["sweep"])
            if rise_per_window <= _TOLERANCE * abs(now["log_likelihood"]):
                self.end = now["sweep"] + self.averaged
                self.stopped_by = "convergence"
        if self.end is None and now["sweep"] >= _MAX_SWEEPS:
            self.end = now["sweep"] + self.averaged
            self.stopped_by = "limit"
