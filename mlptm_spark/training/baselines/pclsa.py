"""PCLSA (Zhang, Mei and Zhai 2010): pLSA whose topics are smoothed over the dictionary's graph.

A sweep is the paper's equations 2 and 4, then one step of its equation 5. The paper repeats that
step while its regularized objective rises.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.model.dictionary_table import dictionary_table
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.weighted_model import write_weighted_model
from mlptm_spark.settings.baselines import PclsaSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.baselines.partitions import partitioned, require_room
from mlptm_spark.training.baselines.plsa import PlsaState, em_step, normalized, random_topics
from mlptm_spark.training.baselines.tables import counted_model, mixture_rows
from mlptm_spark.training.guidance.dictionary import Dictionary

_SWEEPS = 100
# The model has no priors. These only keep a new document's mixture and words possible.
_ALPHA = 1e-3
_BETA = 1e-3


def train(corpus: TrainingCorpus, settings: PclsaSettings, draft: Draft) -> Manifest:
    dictionary = Dictionary.read(settings.dictionary, corpus)
    require_room(settings.kind, len(corpus.vocabulary), settings.topic_count)
    smoother = _smoother(dictionary.links, settings.smoothing)
    topics = random_topics(corpus.frequencies, settings.topic_count, settings.seed)
    sweeps = settings.sweeps or _SWEEPS
    with partitioned(corpus, settings) as partitions:
        for _ in range(sweeps):
            (counts,) = partitions.advance(em_step, topics)
            topics = normalized(smoother @ counts)
        model = counted_model(
            corpus, settings, counts, np.full(settings.topic_count, _ALPHA), _BETA
        )
        mixing = (model, settings.mixture_mass)
        partitions.write(draft.folder / "doc_topics", _mixtures, mixing, schemas.GROUP_TOPICS)
    draft.write_table("dictionary", dictionary_table(corpus.vocabulary, dictionary.links))
    record = write_weighted_model(model, normalized(smoother @ counts + _BETA), draft)
    return record | {"dictionary": dictionary.record, "training": {"end": sweeps}}


def _smoother(links: csr_array, smoothing: float) -> csr_array:
    """A word passes that share of its probability to its translations, by their links' weights."""
    degrees = links.sum(axis=0)
    passed = links @ diags_array(smoothing / np.maximum(degrees, 1e-30))
    return csr_array(diags_array(1 - smoothing * (degrees > 0)) + passed)


def _mixtures(mixing: tuple[TopicModel, float], state: PlsaState) -> Iterator[pa.Table]:
    return mixture_rows(state.groups.ids, state.tokens, *mixing)
