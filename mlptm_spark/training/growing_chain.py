"""The driver's side of a run that learns its number of topics.

Every birth, split, merge and retirement is decided here, between rounds, and reaches all partitions
in one order. A topic is a column of the counts, and only live topics have one.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.sampling import priors
from mlptm_spark.sampling.split_merge import Overlap, best_merges, merge_gains
from mlptm_spark.training.chain import Chain
from mlptm_spark.training.estimate import NO_ID
from mlptm_spark.training.rounds import Order, Report
from mlptm_spark.training.topic_count_search import Search, least_gain


class GrowingChain(Chain):
    _renumbering: np.ndarray | None = None  # that the partitions have yet to hear of

    @property
    def in_step(self) -> bool:
        return self._renumbering is None

    def next_order(self) -> Order | None:
        search = self._search
        schedule = self.estimate.schedule
        done = self.estimate.sweeps
        numbers = schedule.next_round(done)
        if search.split_due:
            order = replace(self._order(range(0)), parts=search.split(self._sizes, done))
        elif not numbers:
            order = self._order(range(0))
            if self.in_step:
                return None
        elif (phase := schedule.phase(numbers[-1])) == "sampling":
            self._open_new_topic()
            order = self._order(numbers)
        else:
            ripe = phase != "burn-in" and numbers[-1] >= search.ripe_at
            order = replace(self._order(numbers), weigh_merges=ripe and search.unmerged)
        order = replace(order, renumbering=self._renumbering)
        self._renumbering = None
        return order

    def absorb(self, order: Order, report: Report) -> None:
        estimate = self.estimate
        search = self._search
        if not order.sweeps:
            if order.parts is not None:
                self._move(np.arange(len(order.parts)), report.changes[0].shape[1])
                self._add(report.changes)
            return
        super().absorb(order, report)
        self._retire_or_merge(report.overlap)
        if not search.stopped_by and estimate.sweeps >= estimate.schedule.burn_in:
            search.stopped_by = "sweeps"
        if search.stopped_by:
            estimate.schedule.end_search(estimate.sweeps)

    @property
    def _search(self) -> Search:
        assert self.estimate.search is not None
        return self.estimate.search

    @property
    def _sizes(self) -> np.ndarray:
        return np.asarray(self._totals.sum(axis=0)[: self.counts.shape[1]])

    def _open_new_topic(self) -> None:
        """An empty column with the weight of all unused topics. It is born if tokens take it."""
        estimate = self.estimate
        topics = self.counts.shape[1]
        if topics >= self._search.max_topics or not estimate.tables:
            return
        alpha = estimate.alpha
        self._search.unmerged = True
        self._move(np.arange(topics), topics + 1)
        rest = estimate.gamma / (estimate.tables + estimate.gamma)
        estimate.alpha = np.r_[alpha * (1 - rest), alpha.sum() * rest]

    def _retire_or_merge(self, overlap: Overlap | None) -> None:
        estimate = self.estimate
        topics = self.counts.shape[1]
        # A topic that has tokens in an averaged sample stays in the model.
        live = self._sizes + estimate.summed.sum(axis=0) > 0
        joins = np.arange(topics)
        if overlap:
            words = [self.counts[start:end] for start, end in pairwise(self._word_rows.starts)]
            gains = merge_gains(words, estimate.beta, overlap, estimate.alpha.sum(), estimate.gamma)
            gains[~live] = gains[:, ~live] = -np.inf
            if estimate.inherited:  # users' labels rest on these
                known = np.array(estimate.inherited) != NO_ID
                gains[np.ix_(known, known)] = -np.inf
            joins = best_merges(gains, least_gain(self.tokens_in_play, self._given.resolution))
        stays = live & (joins == np.arange(topics))
        if overlap:
            left = estimate.schedule.burn_in - estimate.sweeps
            self._search.merged(int(live.sum()), int(stays.sum()), left)
        if not stays.all():
            if estimate.inherited:
                estimate.inherited = np.where(live, estimate.inherited, NO_ID).tolist()
            self._renumbering = np.maximum(np.cumsum(stays) - 1, 0)[joins]
            self._move(self._renumbering, int(stays.sum()))

    def _move(self, columns: np.ndarray, topics: int) -> None:
        """Give each topic its new column, of so many."""
        estimate = self.estimate
        cells = (np.arange(len(columns), dtype=np.int32), columns.astype(np.int32))
        moves = csr_array((np.ones(len(columns), np.int32), cells), shape=(len(columns), topics))
        self._set_counts(self.counts @ moves)
        estimate.summed = estimate.summed @ moves
        if estimate.inherited:
            ids = np.full(topics, NO_ID)
            np.maximum.at(ids, columns, estimate.inherited)
            estimate.inherited = ids.tolist()
        if estimate.schedule.thinned(estimate.sweeps):
            estimate.alpha = self._given.first_alpha(topics)
        else:
            estimate.alpha = np.bincount(columns, estimate.alpha, topics)

    def _fit_alpha(self, cells: priors.CountHistogram, sums: priors.CountHistogram) -> None:
        """The topics' weights follow their tables, and the concentrations the tables and topics."""
        estimate = self.estimate
        tables = priors.expected_tables(estimate.alpha, cells)
        estimate.tables = float(np.float32(tables.sum()))
        alpha = self._given.alpha or priors.fit_concentration(
            estimate.alpha.sum(), tables.sum(), sums
        )
        estimate.alpha = priors.divide(alpha, tables)
        if self._given.gamma is None:
            served = priors.CountHistogram(
                np.zeros(1, int), np.array([estimate.tables]), np.ones(1, int)
            )
            topics = int(np.count_nonzero(tables))
            estimate.gamma = priors.fit_concentration(estimate.gamma, topics, served)
