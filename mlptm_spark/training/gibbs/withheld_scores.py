"""Scoring the tokens that `prepare --test-tokens` withheld (Cai et al. 2015, 4.1).

Each is scored as one more token of its side, by the kind's own conditional. That needs the tokens'
topics and flags, which a model does not keep, so `train` does it.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from mlptm_spark.engine.batches import batch_of_rows
from mlptm_spark.engine.runner import Dataset, Shared
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.sampling.reference import next_token_mixtures
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.state import Priors
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.pieces import ByPiece
from mlptm_spark.training.gibbs.replicas import Replicas


def write_withheld_scores(
    draft: Draft,
    replicas: Replicas,
    counts: Dataset[ByPiece],
    withheld: Dataset[TokenBlock],
    model: Shared[TopicModel],
    priors: Priors,
) -> None:
    """Score each side. `withheld` has the replicas' sides, but with their test tokens.

    `model` lacks its `counts`.
    """
    with ExitStack() as scope:
        copies = counts.send(partial(_to_all, withheld.places), withheld.places, scope)
        inputs = replicas.blocks.zip(replicas.states, withheld, copies)
        scores = partial(_scores, model, priors)
        inputs.write(draft.folder / "withheld_scores", scores, schemas.WITHHELD_SCORES)


def _to_all(replicas: int, shard: ByPiece) -> Iterator[tuple[int, csr_array]]:
    counts = vstack(list(shard.values()), format="csr")
    return ((replica, counts) for replica in range(replicas))


def _scores(
    shared: Shared[TopicModel], priors: Priors, inputs: tuple[Any, ...]
) -> Iterator[pa.Table]:
    block, state, withheld, (_, counts) = inputs
    model = replace(shared.value, counts=vstack(counts, format="csr"))
    vocabulary = model.vocabulary
    tests = withheld.layout
    weights = SAMPLERS[model.kind].conditional
    layout = block.sampler_view(model.word_rows)[2].layout
    mixtures = next_token_mixtures(weights, layout, state.sample, model.vocabulary_totals, priors)
    group_ids = block.group_ids.to_pylist()
    groups = tests.group_of_side
    scores = []
    for side, mixture in enumerate(mixtures):
        number = tests.side_vocabularies[side]
        rows = tests.token_rows[slice(*tests.side_starts[side : side + 2])]
        indices = withheld.word_indices[rows]
        if len(indices):
            lang = vocabulary.languages[number]
            tokens = indices - vocabulary.starts[number]
            score = model.log_likelihood(lang, tokens, mixture.astype(np.float32))
            scores.append((group_ids[groups[side]], lang, len(tokens), score))
    yield pa.Table.from_batches([batch_of_rows(scores, schemas.WITHHELD_SCORES)])
