"""Scoring the tokens that `prepare --test-tokens` withheld (Cai et al. 2015, 4.1).

Each is scored as one more token of its side, by the kind's own conditional. That needs the tokens'
topics and flags, which a model does not keep, so `train` does it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pyspark import RDD, Broadcast

from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.sampling.reference import next_token_mixtures
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import Priors, Sample
from mlptm_spark.training.blocks import TokenBlock
from mlptm_spark.training.partitions import Partitions

Score = tuple[str, str, int, float]  # a row of `WITHHELD_SCORES`


def withheld_scores(
    partitions: Partitions, withheld: RDD[TokenBlock], model: Broadcast[TopicModel], priors: Priors
) -> RDD[Score]:
    """Score each side. `withheld` has the partitions' sides, but with their test tokens."""
    return partitions.zip_with(withheld).flatMap(partial(_score, model, priors))


def _score(
    shared: Broadcast[TopicModel],
    priors: Priors,
    both: tuple[tuple[TokenBlock, Sample], TokenBlock],
) -> Iterator[Score]:
    model = shared.value
    (block, sample), withheld = both
    vocabulary = model.vocabulary
    tests = withheld.layout
    weights = SAMPLERS[model.kind].conditional
    layout = block.sampler_view(model.word_rows)[2]
    mixtures = next_token_mixtures(weights, layout, sample, model.vocabulary_totals, priors)
    group_ids = block.group_ids.to_pylist()
    groups = tests.group_of_side
    for side, mixture in enumerate(mixtures):
        number = tests.side_vocabularies[side]
        rows = tests.token_rows[slice(*tests.side_starts[side : side + 2])]
        indices = withheld.word_indices[rows]
        if len(indices):
            lang = vocabulary.languages[number]
            tokens = indices - vocabulary.starts[number]
            score = model.log_likelihood(lang, tokens, mixture.astype(np.float32))
            yield group_ids[groups[side]], lang, len(tokens), score
