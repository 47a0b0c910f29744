"""A warm start (`--start-from`): carrying an earlier model's counts, priors and topic ids over."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.kinds import open_topic_model
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.storage.outputs import Output
from mlptm_spark.text.tokenizer import Tokenizer
from mlptm_spark.training.chain_state import NO_ID, ChainState, ModelOptions
from mlptm_spark.training.schedule import Schedule
from mlptm_spark.training.topic_count_search import TopicCountSearch
from mlptm_spark.training.warm_start_prior import WarmStartPrior

# A kind that learns its topics adds this share of empty ones, for subjects that are new.
_SPARE_SHARE = 0.1
_MIN_SPARE = 4  # so that a small model gets some too
# The earlier counts are multiplied by this. At 1, one new article can take over a small topic.
_PRIOR_WEIGHT = 3


@dataclass(frozen=True)
class EarlierModel:
    """The model that a run starts from, with its words matched to the new corpus's."""

    model: TopicModel
    output: Output
    vocabulary: Vocabulary  # the new corpus's
    old_index: np.ndarray  # (new words,): each one's index in the earlier model, or -1

    @classmethod
    def open(
        cls, path: str, corpus: TrainingCorpus, options: ModelOptions, topics: int | None
    ) -> Self:
        """Open the model, and check that it suits the run. `topics` is `--topics`, if given."""
        model, output = open_topic_model(corpus.spark, path, "--start-from")
        earlier_topics = len(model.alpha)
        if earlier_topics > options.max_topics and options.learns_topics:
            raise InputError(f"{output.folder} has {earlier_topics:,} topics. Raise --max-topics.")
        if topics not in (None, earlier_topics) and not options.learns_topics:
            raise InputError(
                f"--topics is {topics:,}, and {output.folder} has {earlier_topics:,}. "
                "A model that starts from it has as many."
            )
        vocabulary = corpus.vocabulary
        indices = [
            _old_indices(model, x, vocabulary.words_of(x), corpus.tokenizer)
            for x in vocabulary.languages
        ]
        if all((each < 0).all() for each in indices):
            raise InputError(f"{output.folder} knows no word of {corpus.output.folder}.")
        return cls(model, output, vocabulary, np.concatenate(indices))

    @property
    def next_id(self) -> int:
        """The first topic id that neither this model nor any that it started from has used."""
        return int(self.output.manifest.get("next_topic", self.model.topic_ids.max() + 1))

    @cached_property
    def counts(self) -> csr_array:
        """The earlier model's counts, as (the new corpus's word indices, the earlier topics)."""
        known = np.flatnonzero(self.old_index >= 0)
        cells = (known.astype(np.int32), self.old_index[known].astype(np.int32))
        shape = (len(self.vocabulary), len(self.model.vocabulary))
        return csr_array((np.ones(len(known)), cells), shape=shape) @ self.model.counts

    def initial_state(
        self, options: ModelOptions, schedule: Schedule, word_rows: WordRows
    ) -> ChainState:
        """The state before the first sweep. Priors that are not given start as the model's."""
        alpha = self.model.alpha
        state = ChainState.initial(options, len(alpha), schedule, word_rows)
        spare = 0
        if state.search:
            spare = max(_MIN_SPARE, round(_SPARE_SHARE * len(alpha)))
            spare = min(spare, options.max_topics - len(alpha))
            state.search = TopicCountSearch(options.max_topics, stopped_by="inherited")
        state.inherited = self.model.topic_ids.tolist() + [NO_ID] * spare
        state.alpha = np.r_[alpha, np.full(spare, np.median(alpha))]
        if options.alpha:
            state.alpha = options.initial_alpha(len(state.alpha))
        for number, lang in enumerate(self.vocabulary.languages):
            v = word_rows.vocabulary_of_language[number]
            state.beta[v] = options.beta or self.model.beta.get(lang, state.beta[v])
        learned = self.output.manifest.get("concentrations", {})
        state.sigma = options.sigma or learned.get("sigma", state.sigma)
        state.gamma = options.gamma or learned.get("gamma", state.gamma)
        state.sample_sum.resize((len(self.vocabulary), len(state.alpha)))
        return state

    def warm_prior(self, word_rows: WordRows, seed: int) -> WarmStartPrior:
        """Weight the earlier counts, and round them to the integers that the kernels need.

        Rounding up or down at random keeps rare words' small counts, on average.
        """
        counts = word_rows.merge(self.counts).sorted_indices()
        counts.data *= _PRIOR_WEIGHT
        counts.data += np.random.default_rng(seed).random(counts.nnz)
        counts = counts.astype(np.int32)
        counts.eliminate_zeros()
        return WarmStartPrior(counts, self.model.topic_ids)


def _old_indices(model: TopicModel, lang: str, words: pa.Array, tokenizer: Tokenizer) -> np.ndarray:
    """Each word's index in the earlier model, or -1.

    A stemmed language is matched by stems, since a stem is stored as its commonest form, which may
    have changed.
    """
    if lang not in model.vocabulary.languages:
        return np.full(len(words), -1)
    old = model.vocabulary.words_of(lang)
    if lang in tokenizer.stemmed or lang in model.tokenizer.stemmed:
        stemming = tokenizer if lang in tokenizer.stemmed else model.tokenizer
        words, old = (pa.array(stemming.stems(x.to_pylist(), lang)) for x in (words, old))
    ids = np.asarray(pc.index_in(words, old).fill_null(-1))
    return np.where(ids < 0, -1, ids + model.vocabulary.span(lang).start)
