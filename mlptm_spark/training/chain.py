"""The driver's side of a run: the global counts, the priors and the running average."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling import priors
from mlptm_spark.sampling.state import Priors
from mlptm_spark.training.anchor import Anchor
from mlptm_spark.training.averaging import add_sample
from mlptm_spark.training.changes import Changes
from mlptm_spark.training.estimate import Estimate, GivenPriors
from mlptm_spark.training.rounds import Order, Report
from mlptm_spark.training.schedule import Point


class Chain:
    """For the kinds with a fixed number of topics."""

    counts: csr_array  # int32 (word indices, topics)

    def __init__(
        self,
        given: GivenPriors,
        word_rows: WordRows,
        estimate: Estimate,
        counts: csr_array,
        tokens: int,
        anchor: Anchor | None = None,
    ) -> None:
        self.estimate = estimate
        self.tokens = tokens
        self._anchor = anchor
        self._given = given
        self._word_rows = word_rows
        self._set_counts(counts)

    @property
    def in_step(self) -> bool:
        """Whether the partitions number the topics as the driver does, as a checkpoint needs."""
        return True

    def next_order(self) -> Order | None:
        """None when the run is over."""
        numbers = self.estimate.schedule.next_round(self.estimate.sweeps)
        return self._order(numbers) if numbers else None

    def absorb(self, order: Order, report: Report) -> None:
        """Synchronize: add the partitions' changes, refit the priors and see whether to stop."""
        estimate = self.estimate
        schedule = self.estimate.schedule
        self._add(report.changes)
        estimate.sweeps = max(order.sweeps)
        groups = priors.split_histogram(report.histogram)
        words = [
            (priors.tally(self._merged.data[cells]), priors.tally(totals))
            for cells, totals in zip(self._word_rows.cells(self._merged), self._totals, strict=True)
        ]
        sizes = self._word_rows.sizes
        if not order.thinned:
            self._fit_alpha(*groups if report.own is None else priors.split_histogram(report.own))
            if self._given.beta is None:
                fits = zip(estimate.beta, sizes, words, strict=True)
                estimate.beta = np.array([priors.fit_beta(b, size, *t) for b, size, t in fits])
            if (
                report.flags is not None
                and self._given.sigma is None
                and not self._given.flags_by_length
            ):
                estimate.sigma = priors.fit_sigma(estimate.sigma, report.flags)

        alpha, betas = self.priors_at(estimate.sweeps)[:2]
        likelihood = priors.log_likelihood(alpha, alpha.sum(), *groups)
        for beta, size, tallies in zip(betas, sizes, words, strict=True):
            likelihood += priors.log_likelihood(beta, beta * size, *tallies)
        per_token = round(likelihood / self.tokens_in_play, 6)
        topics = np.count_nonzero(self._totals.any(axis=0))
        estimate.history.append(
            Point(sweep=estimate.sweeps, log_likelihood=per_token, topics=int(topics))
        )
        schedule.observe(estimate.history)
        if schedule.phase(estimate.sweeps) == "averaging":
            estimate.summed = add_sample(estimate.summed, self.counts)
            estimate.samples += 1

    def _order(self, numbers: range) -> Order:
        done = self.estimate.sweeps
        sweeps = {sweep: self.priors_at(sweep) for sweep in numbers}
        thinned = self.estimate.schedule.thinned(max(numbers, default=done))
        counts = self._merged
        totals = self._totals
        if self._anchor:
            counts = counts + self._anchor.in_columns(self.estimate)
            totals = self._word_rows.totals(counts).astype(np.int64)
        return Order(counts, totals, done, sweeps, thinned)

    def _fit_alpha(self, cells: priors.CountHistogram, sums: priors.CountHistogram) -> None:
        if self._given.alpha is None:
            self.estimate.alpha = priors.fit_alpha(self.estimate.alpha, cells, sums)

    def priors_at(self, sweep: int) -> Priors:
        estimate = self.estimate
        target = Priors(
            estimate.alpha,
            estimate.beta,
            self._word_rows.sizes,
            eta=self._given.eta,
            pivot=self._given.pivot,
            sigma=estimate.sigma,
            flags_by_length=self._given.flags_by_length,
        )
        share = self.tokens_in_play / self.tokens
        return estimate.schedule.annealed(sweep, target, self.tokens, share)

    def _add(self, changes: list[Changes]) -> None:
        """Each is let go of once it is added, since together they may be larger than the counts."""
        while changes:
            self.counts = self.counts + changes.pop().matrix()
        self._set_counts(self.counts)

    def _set_counts(self, counts: csr_array) -> None:
        self.counts = counts
        self._merged = self._word_rows.merge(counts)
        # A word's list is drawn from in its order, which must not depend on how it came about.
        self.counts.sort_indices()
        self._merged.sort_indices()
        self._totals = self._word_rows.totals(self._merged).astype(np.int64)
        self.tokens_in_play = int(self._totals.sum())  # fewer than `tokens` during burn-in
