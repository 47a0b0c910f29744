"""Linear SVMs, one for each label against the rest."""

import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import softmax

from mlptm_spark.applications.common.embedding import DocumentEmbedder, topic_features
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products, index_in

BIAS = "the bias"  # the intercept's stored name; no term has a space inside, so none clashes
_MAX_WEIGHTS = 100_000  # kept for each label, the largest in magnitude
# By --method. The paper's SVM is a plain one; ours balances positive and negative examples.
_SVM_OPTIONS: dict[str, dict[str, Any]] = {
    "auto": {"C": 0.2, "class_weight": "balanced"},
    "svm": {"C": 1.0},
}
_LIBLINEAR = threading.Lock()  # it has one generator of random numbers for the whole process
_ADAPTATION_STEPS = 10
TEMPERATURE = 0.15  # of the softmax that turns scores into label probabilities
# Imagined documents that need no shift, so that a small collection shifts little.
_SHIFT_PRIOR_DOCUMENTS = 20


def label_indicators(label_lists: pa.ListArray, labels: Sequence[str]) -> np.ndarray:
    """(labels, documents): whether each document's list has each label."""
    indicators = np.zeros((len(labels), len(label_lists)), bool)
    label_numbers = index_in(label_lists.flatten(), pa.array(labels))
    indicators[label_numbers, label_lists.value_parent_indices()] = True
    return indicators


def fit(
    features: SparseVectors, label_lists: pa.ListArray, labels: Sequence[str], method: str
) -> SparseVectors:
    """Train on one block's (documents, features). The weights are (labels, features and BIAS).

    A label that all of these documents have, or none has, gets an empty row.
    """
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and needed only here
    from sklearn.svm import LinearSVC

    names = pa.concat_arrays([features.columns, pa.array([BIAS])])
    matrix = features.matrix.astype(np.float64)
    cells = [(np.zeros(0, int),) * 3]
    for number, has_label in enumerate(label_indicators(label_lists, labels)):
        if has_label.any() and not has_label.all():
            svm = LinearSVC(**_SVM_OPTIONS[method], dual=True, tol=0.01, random_state=0)
            with _LIBLINEAR, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm.fit(matrix, has_label)
            weights = np.r_[svm.coef_[0], svm.intercept_]
            kept = np.argsort(-np.abs(weights), kind="stable")[:_MAX_WEIGHTS]
            cells.append((np.full(len(kept), number), kept, weights[kept]))
    rows, columns, weights = map(np.concatenate, zip(*cells, strict=True))
    return SparseVectors.of(len(labels), rows, names.take(columns), weights)


def averaged(parts: Iterable[SparseVectors]) -> SparseVectors:
    """The mean of several blocks' weights: for each label, over the blocks that learned it."""
    total: list[SparseVectors] = []
    learned = np.zeros(1)
    for part in parts:
        total = [SparseVectors.summed([*total, part])]
        learned = learned + (np.diff(part.matrix.indptr) > 0)
    return total[0].scaled(1 / np.maximum(learned, 1))


def decision_scores(features: SparseVectors, weights: SparseVectors) -> np.ndarray:
    """(documents, labels): the SVMs' scores. Above 0 means that a document has the label."""
    bias = SparseVectors(pa.array([BIAS]), csr_array(np.ones((len(features), 1), np.float32)))
    tiles = dot_products(SparseVectors.hstack([features, bias]), weights)
    return np.concatenate([tile for _, tile in tiles])


@dataclass(frozen=True)
class FeatureExtractor:
    """Gives the SVMs their input: mixtures alone for `svm`, whole document vectors for `auto`."""

    embedder: DocumentEmbedder
    method: str  # "auto" or "svm"

    def extract(self, lang: str, texts: pa.Array) -> SparseVectors:
        if self.method == "svm":
            return topic_features(self.embedder.models, lang, texts)
        return self.embedder.embed(lang, texts)


class Classifier(NamedTuple):
    labels: list[str]
    multilabel: bool  # whether a document may have more than one
    weights: SparseVectors  # (labels, features and BIAS)
    # (labels, labels): row i is label i's *profile*, the mean scores of its training documents.
    # Manifests store it as `profiles`.
    mean_scores: np.ndarray
    centroid_weight: float = 0.0  # see `adaptation.py`

    def shifts(self, scores: np.ndarray) -> np.ndarray:
        """(labels,): what to add to a collection's (documents, labels) scores to remove its bias.

        Another language or news outlet raises some labels' scores in all documents. We model a
        document's scores as its true label's profile times a slope, less a shift for each label. As
        in EM, the documents' labels and the shifts are estimated in turn, so a label may still be
        more or less common than it was in training.
        """
        shifts = np.zeros(len(self.labels))
        for _ in range(_ADAPTATION_STEPS if len(scores) else 0):
            expected = softmax((scores + shifts) / TEMPERATURE, axis=1) @ self.mean_scores
            centred = expected - expected.mean(axis=0)
            slope = ((centred * scores).sum() + 1e-6) / ((centred**2).sum() + 1e-6)
            residuals = np.clip(slope, 0, 2) * expected - scores
            shifts = residuals.sum(axis=0) / (len(scores) + _SHIFT_PRIOR_DOCUMENTS)
        return shifts


def predict(scores: np.ndarray, multilabel: bool) -> np.ndarray:
    """(documents, labels): True for each one's best label, and if `multilabel` for all above 0."""
    chosen = (scores > 0) & multilabel
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen
