"""The driver's side of a run that learns its number of topics (NPSymCorrLDA).

A topic is a column of the counts. Only the driver adds and removes columns, between rounds, and its
next request tells all partitions, so they agree on every topic's number. By the schedule's phase:

- search: cycles of splits and merges, which `topic_count_search` describes.
- the rest of burn-in: no splits and no merges.
- sampling: each round gets one empty topic, which is born if tokens take it. The first round gets
  none, since the empty topic's weight needs the fitted table counts.
- averaging: no splits and no births. If topics may have been born, or the run is a warm start, each
  round merges topics, until one finds nothing to merge.

In every phase a topic is retired after the round that empties it, unless an averaged sample has
tokens in it. A warm start is all averaging: it starts with spare topics in place of births, merges
from sweep 18 on, and never merges two inherited topics.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.sampling import priors
from mlptm_spark.sampling.split_merge import PairStatistics, best_merges, merge_gains
from mlptm_spark.training.chain import Chain
from mlptm_spark.training.chain_state import NO_ID
from mlptm_spark.training.rounds import RoundRequest, RoundResult
from mlptm_spark.training.topic_count_search import TopicCountSearch, min_merge_gain


class TopicLearningChain(Chain):
    """A chain whose topics are split, merged, born and retired."""

    # Each old column's new one, until a request has told the partitions.
    _renumbering: np.ndarray | None = None

    @property
    def can_checkpoint(self) -> bool:
        return self._renumbering is None

    def next_request(self) -> RoundRequest | None:
        """Ask for a split, for sweeps or, at the very end, for just the last renumbering."""
        search = self._search
        schedule = self.state.schedule
        done = self.state.sweeps
        sweep_numbers = schedule.next_round(done)
        if search.split_due:
            request = self._request(range(0))
            request = replace(request, split_parts=search.start_cycle(self._topic_tokens, done))
        elif not sweep_numbers:
            request = self._request(range(0))
            if self.can_checkpoint:
                return None
        elif (phase := schedule.phase(sweep_numbers[-1])) == "sampling":
            self._open_new_topic()
            request = self._request(sweep_numbers)
        else:
            due = phase != "burn-in" and sweep_numbers[-1] >= search.merge_from_sweep
            request = replace(self._request(sweep_numbers), score_merges=due and search.may_merge)
        request = replace(request, renumbering=self._renumbering)
        self._renumbering = None
        return request

    def synchronize(self, request: RoundRequest, result: RoundResult) -> None:
        """Finish a round as `Chain` does, then merge and retire topics, and update the search."""
        state = self.state
        search = self._search
        if not request.priors_by_sweep:
            if request.split_parts is not None:
                self._remap_topics(np.arange(len(request.split_parts)), result.deltas[0].shape[1])
                self._add_deltas(result.deltas)
            return
        super().synchronize(request, result)
        self._retire_or_merge(result.pairs)
        if not search.stopped_by and state.sweeps >= state.schedule.burn_in:
            search.stopped_by = "sweeps"
        if search.stopped_by:
            state.schedule.end_search(state.sweeps)

    @property
    def _search(self) -> TopicCountSearch:
        assert self.state.search is not None
        return self.state.search

    @property
    def _topic_tokens(self) -> np.ndarray:
        return np.asarray(self._totals.sum(axis=0)[: self.counts.shape[1]])

    def _open_new_topic(self) -> None:
        """Add an empty topic, whose prior is the HDP's weight of all unused topics together."""
        state = self.state
        topic_count = self.counts.shape[1]
        if topic_count >= self._search.max_topics or not state.tables:
            return
        alpha = state.alpha
        self._search.may_merge = True
        self._remap_topics(np.arange(topic_count), topic_count + 1)
        unused_share = state.gamma / (state.tables + state.gamma)
        state.alpha = np.r_[alpha * (1 - unused_share), alpha.sum() * unused_share]

    def _retire_or_merge(self, pairs: PairStatistics | None) -> None:
        """Remove the empty topics and, if the round scored `pairs`, merge the best of those."""
        state = self.state
        topic_count = self.counts.shape[1]
        # A topic that has tokens in an averaged sample stays in the model.
        live = self._topic_tokens + state.sample_sum.sum(axis=0) > 0
        targets = np.arange(topic_count)
        if pairs:
            words = [self.counts[start:end] for start, end in pairwise(self._word_rows.starts)]
            gains = merge_gains(words, state.beta, pairs, state.alpha.sum(), state.gamma)
            gains[~live] = gains[:, ~live] = -np.inf
            if state.inherited:  # users' labels refer to these ids, so two of them never merge
                inherited = np.array(state.inherited) != NO_ID
                gains[np.ix_(inherited, inherited)] = -np.inf
            min_gain = min_merge_gain(self.sampled_tokens, self._options.resolution)
            targets = best_merges(gains, min_gain)
        stays = live & (targets == np.arange(topic_count))
        if pairs:
            sweeps_left = state.schedule.burn_in - state.sweeps
            self._search.record_merges(int(live.sum()), int(stays.sum()), sweeps_left)
        if not stays.all():
            if state.inherited:
                state.inherited = np.where(live, state.inherited, NO_ID).tolist()
            self._renumbering = np.maximum(np.cumsum(stays) - 1, 0)[targets]
            self._remap_topics(self._renumbering, int(stays.sum()))

    def _remap_topics(self, columns: np.ndarray, topic_count: int) -> None:
        """Move topic k to column `columns[k]`, of `topic_count`. Topics that meet are added up."""
        state = self.state
        cells = (np.arange(len(columns), dtype=np.int32), columns.astype(np.int32))
        ones = np.ones(len(columns), np.int32)
        mapping = csr_array((ones, cells), shape=(len(columns), topic_count))
        self._set_counts(self.counts @ mapping)
        state.sample_sum = state.sample_sum @ mapping
        if state.inherited:
            ids = np.full(topic_count, NO_ID)
            np.maximum.at(ids, columns, state.inherited)
            state.inherited = ids.tolist()
        if state.schedule.in_burn_in(state.sweeps):
            state.alpha = self._options.initial_alpha(topic_count)
        else:
            state.alpha = np.bincount(columns, state.alpha, topic_count)

    def _fit_alpha(self, cells: priors.CountHistogram, sums: priors.CountHistogram) -> None:
        """Fit the HDP from its expected table counts.

        Each topic's weight is its share of the tables. Unless they are given, alpha's sum is fitted
        to the number of tables, and gamma to the number of topics.
        """
        state = self.state
        tables = priors.expected_tables(state.alpha, cells)
        state.tables = float(np.float32(tables.sum()))
        fixed = self._options.alpha
        alpha = fixed or priors.fit_concentration(state.alpha.sum(), tables.sum(), sums)
        state.alpha = priors.topic_priors(alpha, tables)
        if self._options.gamma is None:
            all_tables = priors.CountHistogram(*map(np.array, ([0], [state.tables], [1])))
            topic_count = int(np.count_nonzero(tables))
            state.gamma = priors.fit_concentration(state.gamma, topic_count, all_tables)
