"""An earlier model's counts as a prior on the topics' words, so that its topics stay in place."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling.state import Priors
from mlptm_spark.training.chain_state import ChainState
from mlptm_spark.training.rounds import RoundRequest


class WarmStartPrior(NamedTuple):
    """Pseudo-counts that are added to the counts of every request, but never to the model's."""

    counts: csr_array  # int32 (rows, the earlier topics)
    topic_ids: np.ndarray  # of those topics

    def in_current_topics(self, state: ChainState) -> csr_array:
        """The counts as (rows, the run's topics), where new topics get zeros."""
        _, old, new = np.intersect1d(self.topic_ids, state.inherited or [], return_indices=True)
        cells = (old.astype(np.int32), new.astype(np.int32))
        shape = (len(self.topic_ids), len(state.alpha))
        mapping = csr_array((np.ones(len(old), np.int32), cells), shape=shape)
        return (self.counts @ mapping).sorted_indices()

    def initial_request(self, state: ChainState, word_rows: WordRows) -> RoundRequest:
        """The request for the first sample, which is drawn from these counts alone."""
        counts = self.in_current_topics(state)
        priors = Priors(state.alpha, state.beta, word_rows.sizes)
        totals = word_rows.totals(counts).astype(np.int64)
        return RoundRequest(counts, totals, done=0, priors_by_sweep={0: priors}, thinned=False)
