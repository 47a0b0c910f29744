"""What the baselines with mixtures store alike."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.model.mixtures import group_mixtures
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.settings.modelling import CommonTrainSettings

_PART_WEIGHTS = 10_000_000
_LEAST_COUNT = 1e-3  # of an expected count that is stored


def topic_ids(settings: CommonTrainSettings) -> np.ndarray:
    return (settings.first_new_topic + np.arange(settings.topic_count)).astype(np.int32)


def counted_model(
    corpus: TrainingCorpus,
    settings: CommonTrainSettings,
    counts: np.ndarray,
    alpha: np.ndarray,
    beta: float,
) -> TopicModel:
    """From dense counts (word indices, topics)."""
    vocabulary = corpus.vocabulary
    cells = csr_array(np.where(counts < _LEAST_COUNT, 0, counts), dtype=float)
    betas = dict.fromkeys(vocabulary.languages, beta)
    ids = topic_ids(settings)
    return TopicModel(settings.kind, corpus.tokenizer, vocabulary, ids, cells, alpha, betas)


def mixture_rows(
    group_ids: pa.Array, counts: np.ndarray | csr_array, model: TopicModel, mass: float
) -> Iterator[pa.Table]:
    """Parts of `doc_topics`, from (groups, topics)."""
    step = max(1, _PART_WEIGHTS // len(model.alpha))
    for first in range(0, len(group_ids), step):
        own = slice(first, first + step)
        own_counts = csr_array(counts[own])
        yield group_mixtures(group_ids[own], own_counts, model.topic_ids, model.alpha, mass)
