"""The driver's side of the Markov chain: what each round is to do, and what its review changes."""

import logging
from dataclasses import replace

import numpy as np

from mlptm_spark.training.gibbs import requests
from mlptm_spark.training.gibbs.chain_state import ChainState, ModelOptions
from mlptm_spark.training.gibbs.requests import RoundRequest, Step
from mlptm_spark.training.gibbs.review import Review

log = logging.getLogger(__name__)

_WARM_START_PASSES = 3  # that draw the first topics from the earlier model's counts


class Chain:
    """The chain of a kind with a fixed number of topics. `TopicLearningChain` learns their number.

    The training loop takes a `next_request`, has the replicas run it, and passes the round's review
    to `synchronize`.
    """

    def __init__(self, options: ModelOptions, state: ChainState) -> None:
        self.state = state
        self._options = options
        self._scope = state.schedule.phase(state.sweeps).scope  # the tokens that have topics
        self._topic_tokens = np.zeros(len(state.alpha), np.int64)
        self._splits: requests.SplitByAnchors | None = None  # until a request has told the replicas

    @property
    def can_checkpoint(self) -> bool:
        """Whether the replicas' sample is the one that the state describes."""
        return self._splits is None

    def first_request(self, is_resumed: bool) -> RoundRequest:
        """Give the tokens their topics: from a checkpoint, from an earlier model, or at random."""
        if is_resumed:
            return self._request(requests.Recount())
        if self._options.earlier_ids:
            return self._request(requests.Place(_WARM_START_PASSES))
        return self._request(requests.RandomStart())

    def next_request(self) -> RoundRequest | None:
        """What the replicas are to do in the next round, or None when the run is over."""
        step = self._next_step()
        return None if step is None else self._request(step)

    def last_request(self) -> RoundRequest:
        return self._request(requests.Estimate())

    def synchronize(self, request: RoundRequest, review: Review) -> None:
        """Finish a round: take the fitted priors, record the likelihood, check for convergence."""
        state = self.state
        self._topic_tokens = review.topic_tokens
        state.sampled_tokens = int(review.topic_tokens.sum())
        if request.sweeps is None:
            return
        state.sweeps = request.sweeps.numbers[-1]
        for name, value in review.fitted.items():
            setattr(state, name, value)
        in_use = int(np.count_nonzero(review.topic_tokens))
        likelihood = review.log_likelihood
        state.history.append(
            {"sweep": state.sweeps, "log_likelihood": likelihood, "topics": in_use}
        )
        state.schedule.check_convergence(state.history)
        self._splits = review.splits

    def _next_step(self) -> Step | None:
        state = self.state
        schedule = state.schedule
        if splits := self._splits:
            self._splits = None
            log.info("Topics that are split, to put spare ones to use: %s", len(splits.targets))
            halves = np.array([splits.splits.topics, splits.targets])
            state.alpha = state.alpha.copy()
            state.alpha[halves] = state.alpha[halves].mean(axis=0)
            return splits
        numbers = schedule.next_round(state.sweeps)
        scope = schedule.phase(numbers[0]).scope if numbers else schedule.whole
        if scope != self._scope:
            self._scope = scope
            return requests.Place(passes=1)
        if not numbers:
            return None
        return requests.Sweeps(numbers, propose_splits=schedule.rebalances_after(numbers))

    def _request(self, step: Step) -> RoundRequest:
        snapshot = replace(self.state, schedule=replace(self.state.schedule), history=[])
        return RoundRequest(step, self._scope, snapshot)
