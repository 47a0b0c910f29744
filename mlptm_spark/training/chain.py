"""The driver's side of the Markov chain: the global counts, the priors and the running average."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.sampling import priors
from mlptm_spark.sampling.state import Priors
from mlptm_spark.training.averaging import add_sample
from mlptm_spark.training.chain_state import ChainState, ModelOptions
from mlptm_spark.training.count_delta import CountDelta
from mlptm_spark.training.rounds import RoundRequest, RoundResult
from mlptm_spark.training.warm_start_prior import WarmStartPrior


class Chain:
    """The chain of a kind with a fixed number of topics. `TopicLearningChain` learns their number.

    The training loop takes a `next_request`, has the partitions run it, and passes their result to
    `synchronize`. `token_total` is the size of the whole corpus.
    """

    counts: csr_array  # int32 (word indices, topics)

    def __init__(
        self,
        options: ModelOptions,
        word_rows: WordRows,
        state: ChainState,
        counts: csr_array,
        token_total: int,
        warm_prior: WarmStartPrior | None = None,
    ) -> None:
        self.state = state
        self.token_total = token_total
        self._warm_prior = warm_prior
        self._options = options
        self._word_rows = word_rows
        self._set_counts(counts)

    @property
    def can_checkpoint(self) -> bool:
        """Whether the partitions' topic numbering matches the driver's, as a checkpoint needs."""
        return True

    def next_request(self) -> RoundRequest | None:
        """What the partitions are to do in the next round, or None when the run is over."""
        sweep_numbers = self.state.schedule.next_round(self.state.sweeps)
        return self._request(sweep_numbers) if sweep_numbers else None

    def synchronize(self, request: RoundRequest, result: RoundResult) -> None:
        """Finish a round.

        Add the partitions' deltas to the counts, refit the priors unless burn-in is still on,
        record the likelihood, check for convergence and, in the last phase, add the counts to the
        average.
        """
        state = self.state
        schedule = state.schedule
        self._add_deltas(result.deltas)
        state.sweeps = max(request.priors_by_sweep)
        groups = priors.unpack_histograms(result.group_histogram)
        cells = (self._row_counts.data[x] for x in self._word_rows.data_slices(self._row_counts))
        words = [
            (priors.histogram_of_values(counts), priors.histogram_of_values(totals))
            for counts, totals in zip(cells, self._totals, strict=True)
        ]
        sizes = self._word_rows.sizes
        if not request.thinned:
            own = result.own_histogram
            self._fit_alpha(*groups if own is None else priors.unpack_histograms(own))
            if self._options.beta is None:
                fits = zip(state.beta, sizes, words, strict=True)
                state.beta = np.array([priors.fit_beta(b, size, *t) for b, size, t in fits])
            learns_sigma = self._options.sigma is None and not self._options.flags_by_length
            if learns_sigma and result.flag_histogram is not None:
                state.sigma = priors.fit_sigma(state.sigma, result.flag_histogram)

        current = self.priors_at(state.sweeps)
        likelihood = priors.log_likelihood(current.alpha, current.alpha.sum(), *groups)
        for beta, size, histograms in zip(current.beta, sizes, words, strict=True):
            likelihood += priors.log_likelihood(beta, beta * size, *histograms)
        per_token = round(likelihood / self.sampled_tokens, 6)
        in_use = int(np.count_nonzero(self._totals.any(axis=0)))
        state.history.append({"sweep": state.sweeps, "log_likelihood": per_token, "topics": in_use})
        schedule.check_convergence(state.history)
        if schedule.phase(state.sweeps) == "averaging":
            state.sample_sum = add_sample(state.sample_sum, self.counts)
            state.samples += 1

    def _request(self, sweep_numbers: range) -> RoundRequest:
        done = self.state.sweeps
        sweeps = {sweep: self.priors_at(sweep) for sweep in sweep_numbers}
        thinned = self.state.schedule.in_burn_in(max(sweep_numbers, default=done))
        counts = self._row_counts
        totals = self._totals
        if self._warm_prior:
            counts = counts + self._warm_prior.in_current_topics(self.state)
            totals = self._word_rows.totals(counts).astype(np.int64)
        return RoundRequest(counts, totals, done, sweeps, thinned)

    def _fit_alpha(self, cells: priors.CountHistogram, sums: priors.CountHistogram) -> None:
        if self._options.alpha is None:
            self.state.alpha = priors.fit_alpha(self.state.alpha, cells, sums)

    def priors_at(self, sweep: int) -> Priors:
        """The priors that this sweep samples with: the current ones, annealed by the schedule."""
        state = self.state
        target = Priors(
            state.alpha,
            state.beta,
            self._word_rows.sizes,
            eta=self._options.eta,
            pivot=self._options.pivot,
            sigma=state.sigma,
            flags_by_length=self._options.flags_by_length,
        )
        share = self.sampled_tokens / self.token_total
        return state.schedule.annealed(sweep, target, self.token_total, share)

    def _add_deltas(self, deltas: list[CountDelta]) -> None:
        """Add the deltas, and empty the list as it goes: together they may outweigh the counts."""
        while deltas:
            self.counts = self.counts + deltas.pop().matrix()
        self._set_counts(self.counts)

    def _set_counts(self, counts: csr_array) -> None:
        """Replace the counts, and recompute what is derived from them."""
        self.counts = counts
        self._row_counts = self._word_rows.merge(counts)
        # A draw depends on the order of a word's cells, which must be the same after a resume.
        self.counts.sort_indices()
        self._row_counts.sort_indices()
        self._totals = self._word_rows.totals(self._row_counts).astype(np.int64)
        self.sampled_tokens = int(self._totals.sum())  # fewer than `token_total` during burn-in
