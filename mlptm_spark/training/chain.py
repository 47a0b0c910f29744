"""The driver's side of a run: the global counts, the priors and the running average."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling import priors
from mlptm_spark.sampling.state import Priors
from mlptm_spark.settings import TrainSettings
from mlptm_spark.training.rounds import Order, Report
from mlptm_spark.training.schedule import FIRST_ALPHA, FIRST_BETA, Point, Schedule


@dataclass
class Estimate:
    """All that a checkpoint must keep besides the tokens' topics."""

    schedule: Schedule
    alpha: np.ndarray
    beta: np.ndarray  # by vocabulary
    summed: csr_array  # int64: the counts of `samples` rounds, added up
    samples: int = 0
    sweeps: int = 0
    history: list[Point] = field(default_factory=list)

    @classmethod
    def first(cls, settings: TrainSettings, schedule: Schedule, word_rows: WordRows) -> Self:
        return cls(
            schedule,
            alpha=np.full(settings.topics, settings.alpha or FIRST_ALPHA),
            beta=np.full(len(word_rows.sizes), settings.beta or FIRST_BETA),
            summed=csr_array((len(word_rows.row_of_index), settings.topics), dtype=np.int64),
        )


class Chain:
    def __init__(
        self,
        settings: TrainSettings,
        word_rows: WordRows,
        estimate: Estimate,
        counts: csr_array,
        tokens: int,
    ) -> None:
        self.estimate, self.tokens = estimate, tokens
        self._settings, self._word_rows = settings, word_rows
        self._set_counts(counts)

    def next_order(self) -> Order | None:
        """None when the run is over."""
        numbers = self.estimate.schedule.next_round(self.estimate.sweeps)
        if not numbers:
            return None
        sweeps = {sweep: self._priors(sweep) for sweep in numbers}
        return Order(self._merged, self._totals, sweeps, self.estimate.schedule.thinned(numbers[0]))

    def absorb(self, order: Order, report: Report) -> None:
        """Synchronize: add the partitions' changes, refit the priors and see whether to stop."""
        estimate, schedule = self.estimate, self.estimate.schedule
        self._set_counts(self.counts + report.changes)
        estimate.sweeps = max(order.sweeps)
        groups = priors.split_histogram(report.histogram)
        words = [
            (priors.tally(self._merged.data[cells]), priors.tally(totals))
            for cells, totals in zip(self._word_rows.cells(self._merged), self._totals, strict=True)
        ]
        sizes = self._word_rows.sizes
        if not order.thinned:
            if self._settings.alpha is None:
                estimate.alpha = priors.fit_alpha(estimate.alpha, *groups)
            if self._settings.beta is None:
                fits = zip(estimate.beta, sizes, words, strict=True)
                estimate.beta = np.array([priors.fit_beta(b, size, *t) for b, size, t in fits])

        alpha, betas = self._priors(estimate.sweeps)[:2]
        likelihood = priors.log_likelihood(alpha, alpha.sum(), *groups)
        for beta, size, tallies in zip(betas, sizes, words, strict=True):
            likelihood += priors.log_likelihood(beta, beta * size, *tallies)
        per_token = round(likelihood / self.tokens_in_play, 6)
        estimate.history.append(Point(sweep=estimate.sweeps, log_likelihood=per_token))
        schedule.observe(estimate.history)
        if schedule.phase(estimate.sweeps) == "averaging":
            estimate.summed = estimate.summed + self.counts
            estimate.samples += 1

    def _priors(self, sweep: int) -> Priors:
        target = Priors(self.estimate.alpha, self.estimate.beta, self._word_rows.sizes)
        return self.estimate.schedule.annealed(sweep, target, self.tokens_in_play / self.tokens)

    def _set_counts(self, counts: csr_array) -> None:
        self.counts = counts
        self._merged = self._word_rows.merge(counts)
        self._totals = self._word_rows.totals(self._merged).astype(np.int64)
        self.tokens_in_play = int(self._totals.sum())  # fewer than `tokens` during burn-in
