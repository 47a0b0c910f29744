"""The driver's side of a run that learns its number of topics (NPSymCorrLDA).

A topic is a column of the counts. Only the driver adds and removes columns, between rounds, and its
next request tells all tasks, so they agree on every topic's number. By the schedule's phase:

- search: cycles of splits and merges, which `search` describes.
- burn-in and cooling: no splits and no merges.
- sampling: each round gets one empty topic, which is born if tokens take it.
- merging: if topics may have been born, or the run is a warm start, each round merges topics, until
  one finds nothing to merge.

In every phase a topic is retired after the round that empties it. A warm start is all merging: it
starts with spare topics in place of births, merges from sweep 18 on, and never merges two inherited
topics.
"""

from dataclasses import replace

import numpy as np

from mlptm_spark.training.gibbs import requests
from mlptm_spark.training.gibbs.chain import Chain
from mlptm_spark.training.gibbs.chain_state import NO_ID, ChainState, ModelOptions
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
        self._retire_or_merge(review.topic_tokens > 0, review.merge_targets)
        is_searching = state.schedule.phase(state.sweeps + 1).name == "search"
        if not (search.stopped_by or is_searching):
            search.stopped_by = "sweeps"
        if search.stopped_by and state.schedule.phase(state.sweeps).name == "search":
            state.schedule.end_search(state.sweeps)

    @property
    def _search_sweeps_left(self) -> int:
        return self.state.schedule.phases[0].sweeps - self.state.sweeps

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
        phase = schedule.phase(step.numbers[-1]).name
        if phase == "sampling":
            self._open_new_topic()
            return step
        due = phase in ("search", "merging") and step.numbers[-1] >= search.merge_from_sweep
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
        topics = np.arange(len(live))
        targets = topics if merge_targets is None else merge_targets
        stays = live & (targets == topics)
        if merge_targets is not None:
            self._search.record_merges(int(live.sum()), int(stays.sum()), self._search_sweeps_left)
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
        if state.schedule.phase(state.sweeps).scope.thinned:
            state.alpha = self._options.initial_alpha(topic_count)
        else:
            state.alpha = np.bincount(new, state.alpha[old], topic_count)


def chain_for(options: ModelOptions, state: ChainState) -> Chain:
    return (TopicLearningChain if state.search else Chain)(options, state)
