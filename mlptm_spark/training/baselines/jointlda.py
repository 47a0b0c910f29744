"""JointLDA (Jagarlamudi and Daumé 2010): a topic is a distribution over dictionary entries."""

import numpy as np
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.model.dictionary_table import dictionary_table
from mlptm_spark.settings.baselines import EntrySettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.baselines.entry_chain import SWEEPS, EntryChain
from mlptm_spark.training.baselines.partitions import partitioned, require_room
from mlptm_spark.training.guidance.dictionary import Dictionary

_LEAST_WEIGHT = 0.2  # an entry has no weight of its own, so a lexicon's unlikely pairs stay out


def train(corpus: TrainingCorpus, settings: EntrySettings, draft: Draft) -> Manifest:
    dictionary = Dictionary.read(settings.dictionary, corpus)
    pairs, weights = dictionary.pairs()
    entries = entries_of_words(pairs[weights >= _LEAST_WEIGHT], len(corpus.vocabulary))
    require_room(settings.kind, max(entries.shape), settings.topic_count)
    with partitioned(corpus, settings) as partitions:
        chain = EntryChain(partitions, settings)
        chain.use_entries(entries)
        chain.sample_until(settings.sweeps or SWEEPS)
        record = chain.save(entries @ chain.entry_probabilities, corpus, draft)
    draft.write_table("dictionary", dictionary_table(corpus.vocabulary, dictionary.links))
    return record | {"dictionary": dictionary.record}


def entries_of_words(pairs: np.ndarray, word_count: int) -> csr_array:
    """Ones (word indices, entries). A word that is in none of the `pairs` gets an entry alone."""
    alone = np.setdiff1d(np.arange(word_count), pairs)
    entries = np.r_[np.repeat(np.arange(len(pairs)), 2), len(pairs) + np.arange(len(alone))]
    return csr_array((np.ones(len(entries)), (np.r_[pairs.ravel(), alone], entries)))
