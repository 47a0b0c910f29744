"""The driver's side of a run that learns its number of topics (NPSymCorrLDA).

A topic is a column of the counts. Only the driver adds and removes columns, between rounds, and its
next request tells all tasks, so they agree on every topic's number. By the schedule's phase:

- search: cycles of splits and merges, which `search` describes.
- the rest of burn-in: no splits and no merges.
- sampling: each round gets one empty topic, which is born if tokens take it. The first round gets
  none, since the empty topic's weight needs the fitted table counts. After a pilot, no topic
  is born.
- averaging: no splits and no births. If topics may have been born, or the run is a warm start, each
  round merges topics, until one finds nothing to merge.

In every phase a topic is retired after the round that empties it, unless an averaged sample has
tokens in it. A warm start is all averaging: it starts with spare topics in place of births, merges
from sweep 18 on, and never merges two inherited topics.
"""

from dataclasses import replace

import numpy as np

from mlptm_spark.training.gibbs import requests
from mlptm_spark.training.gibbs.chain import Chain
from mlptm_spark.training.gibbs.chain_state import NO_ID
from mlptm_spark.training.gibbs.requests import GONE, RoundRequest, Step
from mlptm_spark.training.gibbs.review import Review
from mlptm_spark.training.topic_count.search import TopicCountSearch


class TopicLearningChain(Chain):
    """A chain whose topics are split, merged, born and retired."""

    # Each old column's new one, until a request has told the replicas and the shards.
    _renumbering: np.ndarray | None = None

    @property
    def can_checkpoint(self) -> bool:
        return self._renumbering is None

    def synchronize(self, request: RoundRequest, review: Review) -> None:
        """Finish a round as `Chain` does, then merge and retire topics, and update the search."""
        super().synchronize(request, review)
        if request.sweeps is None:
            return
        state = self.state
        search = self._search
        self._retire_or_merge(review.live, review.merge_targets)
        if not search.stopped_by and state.sweeps >= state.schedule.burn_in:
            search.stopped_by = "sweeps"
        if search.stopped_by:
            state.schedule.end_search(state.sweeps)

    @property
    def _search(self) -> TopicCountSearch:
        assert self.state.search is not None
        return self.state.search

    def _next_step(self) -> Step | None:
        """Ask for a split, for what `Chain` would or, at the very end, for the last renumbering."""
        search = self._search
        schedule = self.state.schedule
        if search.split_due:
            parts = search.start_cycle(self._topic_tokens, self.state.sweeps)
            self._remap_topics(np.arange(len(parts)), int(parts.sum()))
            return requests.SplitAtRandom(parts)
        step = super()._next_step()
        if step is None and not self.can_checkpoint:
            return requests.Recount()
        if not isinstance(step, requests.Sweeps):
            return step
        phase = schedule.phase(step.numbers[-1])
        if phase == "sampling":
            if schedule.pilot is None:
                self._open_new_topic()
            return step
        due = phase in ("search", "averaging") and step.numbers[-1] >= search.merge_from_sweep
        return replace(step, score_merges=due and search.may_merge)

    def _request(self, step: Step) -> RoundRequest:
        request = replace(super()._request(step), renumbering=self._renumbering)
        self._renumbering = None
        return request

    def _open_new_topic(self) -> None:
        """Add an empty topic, whose prior is the HDP's weight of all unused topics together."""
        state = self.state
        alpha = state.alpha
        if len(alpha) >= self._search.max_topics or not state.tables:
            return
        self._search.may_merge = True
        self._remap_topics(np.arange(len(alpha)), len(alpha) + 1)
        unused_share = state.gamma / (state.tables + state.gamma)
        state.alpha = np.r_[alpha * (1 - unused_share), alpha.sum() * unused_share]

    def _retire_or_merge(self, live: np.ndarray, merge_targets: np.ndarray | None) -> None:
        """Remove the topics that are not `live` and, if the round scored merges, make those."""
        state = self.state
        topics = np.arange(len(live))
        targets = topics if merge_targets is None else merge_targets
        stays = live & (targets == topics)
        if merge_targets is not None:
            sweeps_left = state.schedule.burn_in - state.sweeps
            self._search.record_merges(int(live.sum()), int(stays.sum()), sweeps_left)
        if not stays.all():
            self._renumbering = np.where(live, (np.cumsum(stays) - 1)[targets], GONE)
            self._remap_topics(self._renumbering, int(stays.sum()))

    def _remap_topics(self, columns: np.ndarray, topic_count: int) -> None:
        """Move topic k to column `columns[k]`, of `topic_count`. Topics that meet are added up."""
        state = self.state
        old = np.flatnonzero(columns != GONE)
        new = columns[old]
        self._topic_tokens = np.bincount(new, self._topic_tokens[old], topic_count)
        if state.inherited:
            ids = np.full(topic_count, NO_ID)
            np.maximum.at(ids, new, np.array(state.inherited)[old])
            state.inherited = ids.tolist()
        if state.schedule.in_burn_in(state.sweeps):
            state.alpha = self._options.initial_alpha(topic_count)
        else:
            state.alpha = np.bincount(new, state.alpha[old], topic_count)
