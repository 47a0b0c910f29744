"""Linear SVMs, one for each label against the rest."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import softmax

from mlptm_spark.similarity.documents import DocumentEmbedder, topic_rows
from mlptm_spark.similarity.sparse_vectors import SparseVectors, places, products

BIAS = "the bias"  # with a space inside, it is no term's name
_MOST_WEIGHTS = 100_000  # a label's
# The paper's SVM is a plain one. Ours weighs a label's two sides equally.
_MACHINES: dict[str, dict[str, Any]] = {
    "auto": {"C": 0.5, "class_weight": "balanced"},
    "svm": {"C": 1.0},
}
_STEPS = 10
_TEMPERATURE = 0.15
_PRIOR = 20  # documents like the training ones, so that a small collection moves scores little


def holders(given: pa.ListArray, labels: Sequence[str]) -> np.ndarray:
    """For each label and document, whether the document has it."""
    found = np.zeros((len(labels), len(given)), bool)
    found[places(given.flatten(), pa.array(labels)), given.value_parent_indices()] = True
    return found


def fit(
    features: SparseVectors, given: pa.ListArray, labels: Sequence[str], method: str
) -> SparseVectors:
    """A row of weights for each label; an empty one where these documents all agree on it."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and needed only here
    from sklearn.svm import LinearSVC

    names = pa.concat_arrays([features.columns, pa.array([BIAS])])
    matrix = features.matrix.astype(np.float64)
    cells = [(np.zeros(0, int),) * 3]
    for number, has in enumerate(holders(given, labels)):
        if has.any() and not has.all():
            machine = LinearSVC(**_MACHINES[method], dual=True, tol=0.01, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine.fit(matrix, has)
            weights = np.r_[machine.coef_[0], machine.intercept_]
            kept = np.argsort(-np.abs(weights), kind="stable")[:_MOST_WEIGHTS]
            cells.append((np.full(len(kept), number), kept, weights[kept]))
    rows, columns, weights = map(np.concatenate, zip(*cells, strict=True))
    return SparseVectors.of(len(labels), rows, names.take(columns), weights)


def averaged(parts: Sequence[SparseVectors]) -> SparseVectors:
    """Each label's mean weights, over the parts that learned it."""
    learned = np.sum([np.diff(part.matrix.indptr) > 0 for part in parts], axis=0)
    return SparseVectors.summed(parts).scaled(1 / np.maximum(learned, 1))


def decide(features: SparseVectors, weights: SparseVectors) -> np.ndarray:
    """Each document's score for each label; above 0 means that it has the label."""
    bias = SparseVectors(pa.array([BIAS]), csr_array(np.ones((len(features), 1), np.float32)))
    return np.concatenate(
        [tile for _, tile in products(SparseVectors.beside([features, bias]), weights)]
    )


@dataclass(frozen=True)
class Features:
    space: DocumentEmbedder
    method: str

    def of(self, lang: str, texts: pa.Array) -> SparseVectors:
        if self.method == "svm":
            return topic_rows(self.space.models, lang, texts)
        return self.space.embed(lang, texts)


class Classifier(NamedTuple):
    labels: list[str]
    several: bool  # whether a document may have more than one
    weights: SparseVectors
    profiles: np.ndarray  # for each label, the mean scores of the training documents that have it

    def shifts(self, scores: np.ndarray) -> np.ndarray:
        """What undoes a collection's lean toward some labels, as another language or outlet gives.

        Scores are taken to be a label's profile, weakened, plus a shift. Labels and shift are
        guessed in turn, so a label may still be more or less common than it was in training.
        """
        shifts = np.zeros(len(self.labels))
        for _ in range(_STEPS if len(scores) else 0):
            expected = softmax((scores + shifts) / _TEMPERATURE, axis=1) @ self.profiles
            varying = expected - expected.mean(axis=0)
            strength = ((varying * scores).sum() + 1e-6) / ((varying**2).sum() + 1e-6)
            shifts = (np.clip(strength, 0, 2) * expected - scores).sum(axis=0) / (
                len(scores) + _PRIOR
            )
        return shifts


def choose(scores: np.ndarray, several: bool) -> np.ndarray:
    """Which labels each document gets: its best, and if it may have several, all above 0."""
    chosen = (scores > 0) & several
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen
