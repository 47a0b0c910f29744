"""Cross-language LSI (Dumais et al. 1996): a truncated SVD of the groups' TF-IDF.

A group's row is the sum of its sides' rows, each of length 1. The singular vectors come from
subspace iteration, in which the partitions multiply a basis by the matrix and by its transpose.
"""

import logging

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.lsi_model import inverse_frequencies, tf_idf
from mlptm_spark.model.word_weights import write_word_weights
from mlptm_spark.settings.modelling import CommonTrainSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.baselines.partitions import (
    Groups,
    Sums,
    partitioned,
    require_counterparts,
    require_room,
)
from mlptm_spark.training.baselines.tables import topic_ids

log = logging.getLogger(__name__)

_LEAST_SPARE = 20  # directions beyond those that are wanted; usually there are as many again
_TOLERANCE = 1e-4  # it has converged when a sweep changes no singular value by a larger share
_MOST_SWEEPS = 50
_DEPENDENT = 1e-6  # a direction with a smaller share of the largest eigenvalue is rounding error


def train(corpus: TrainingCorpus, settings: CommonTrainSettings, draft: Draft) -> Manifest:
    require_counterparts(settings.kind, corpus)
    wanted = settings.topic_count
    word_count = len(corpus.vocabulary)
    _require_rank(min(word_count, corpus.groups), wanted, corpus)
    width = min(wanted + max(wanted, _LEAST_SPARE), word_count, corpus.groups)
    require_room(settings.kind, word_count, width)
    idf = inverse_frequencies(corpus.word_table["doc_count"].to_numpy(), corpus.groups)
    values = np.zeros(wanted)
    with partitioned(corpus, settings) as partitions:
        (basis,) = partitions.advance(_first_basis, (idf, width, settings.seed))
        for sweep in range(1, (settings.sweeps or _MOST_SWEEPS) + 1):
            product, projected = partitions.advance(_multiplied, basis)
            squares, rotation = _ritz_pairs(projected, basis)
            _require_rank(len(squares), wanted, corpus)
            change = np.abs(values / np.sqrt(squares[:wanted]) - 1).max()
            values = np.sqrt(squares[:wanted])
            if sweep == (settings.sweeps or _MOST_SWEEPS) or (
                change < _TOLERANCE and not settings.sweeps
            ):
                break
            # The shift centres the unwanted eigenvalues on 0, so that they fade sooner.
            shift = squares[-1] / 2
            product -= np.float32(shift) * basis
            basis = product @ (rotation / (squares - shift)).astype(np.float32)
    if change >= _TOLERANCE:
        log.warning("the singular values had not converged after %s sweeps; raise --sweeps", sweep)
    directions = basis @ rotation[:, :wanted].astype(np.float32)
    directions *= np.where(directions.max(axis=0) < -directions.min(axis=0), -1, 1)
    write_word_weights(directions, corpus.vocabulary, draft)
    table = pa.table([topic_ids(settings), values], schema=schemas.SINGULAR_VALUES)
    draft.write_table("topics", table)
    return {"training": {"end": sweep}}


def _require_rank(rank: int, wanted: int, corpus: TrainingCorpus) -> None:
    if rank < wanted:
        raise InputError(f"{corpus.output.folder} has only {rank:,} dimensions. Lower --topics.")


def _first_basis(parameters: tuple[np.ndarray, int, int], groups: Groups) -> tuple[csr_array, Sums]:
    """The partition's rows become its state. The basis is random sums of the rows."""
    idf, width, seed = parameters
    sides = tf_idf(groups.word_counts(groups.side_starts, len(idf)), idf)
    places = (groups.group_of_side, np.arange(sides.shape[0]))
    shape = (len(groups.ids), sides.shape[0])
    rows = csr_array((np.ones(sides.shape[0], np.float32), places), shape=shape) @ sides
    random = np.random.default_rng([seed, groups.number])
    return rows, (rows.T @ random.standard_normal((rows.shape[0], width), np.float32),)


def _multiplied(basis: np.ndarray, rows: csr_array) -> tuple[csr_array, Sums]:
    projected = rows @ basis
    return rows, (rows.T @ projected, (projected.T @ projected).astype(float))


def _ritz_pairs(projected: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values within the basis, descending, and the rotation to them."""
    lengths, axes = np.linalg.eigh((basis.T @ basis).astype(float))
    is_independent = lengths > _DEPENDENT * lengths[-1]
    orthonormal = axes[:, is_independent] / np.sqrt(lengths[is_independent])
    squares, rotation = np.linalg.eigh(orthonormal.T @ projected @ orthonormal)
    kept = np.flatnonzero(squares > _DEPENDENT * squares[-1])[::-1]
    return squares[kept], orthonormal @ rotation[:, kept]
