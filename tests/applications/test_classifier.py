import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.svm import LinearSVC

from mlptm_spark.applications.classify.adaptation import Adaptation
from mlptm_spark.applications.classify.classifier import (
    Classifier,
    averaged,
    decision_scores,
    fit,
    predict,
)
from mlptm_spark.vectors.sparse_vectors import SparseVectors


def test_stored_weights_decide_as_the_svm_does_even_if_one_block_lacks_a_label():
    dense = np.float32(np.random.default_rng(0).random((60, 5)))
    features, has = SparseVectors(pa.array("abcde"), csr_array(dense)), dense[:, 0] > dense[:, 1]
    parts = [
        fit(features, pa.array([["x"] if each else ["y"] for each in has]), ["x", "y"], "svm"),
        fit(features, pa.array([["y"]] * 60), ["x", "y"], "svm"),
    ]
    expected = LinearSVC().fit(dense, has).decision_function(dense)
    assert decision_scores(features, averaged(parts))[:, 0] == pytest.approx(expected, abs=0.02)


def test_adapting_undoes_a_lean_but_keeps_labels_as_common_as_they_are():
    profiles, true = 2 * np.eye(3) - 1, np.repeat([0, 1, 2], [300, 60, 40])
    noise = np.random.default_rng(0).normal(0, 0.15, (400, 3))
    scores = 0.4 * profiles[true] + [0, 0.7, 0] + noise
    shifts = Classifier(list("abc"), False, None, profiles).shifts(scores)
    assert np.mean(scores.argmax(axis=1) == true) < 0.8
    assert np.mean((scores + shifts).argmax(axis=1) == true) > 0.98


def test_a_document_gains_by_its_nearness_to_each_labels_centroid_without_itself(monkeypatch):
    monkeypatch.setattr("mlptm_spark.applications.classify.adaptation._LEAST_PROBABILITY", 0)
    random = np.random.default_rng(0)
    dense = np.float32(random.random((30, 5)))
    sample = SparseVectors(pa.array("abcde"), csr_array(dense))
    weights = SparseVectors(pa.array("abc"), csr_array(np.eye(3, dtype="f4")))
    classifier = Classifier(list("xyz"), False, weights, np.eye(3), centroid_weight=2)
    shifts = classifier.shifts(dense[:, :3])
    members = softmax((dense[:, :3] + shifts) / 0.15, axis=1)
    centred = dense - dense.mean(axis=0)
    centroids = members.T @ centred / (members.sum(axis=0)[:, None] + 10)
    nearness = centred @ centroids.T - (centroids**2).sum(axis=1) / 2
    own = members * (dense * centred).sum(axis=1)[:, None] / (members.sum(axis=0) + 10)
    adaptation = Adaptation.of(classifier, sample)
    assert adaptation.gains(sample, False) == pytest.approx(shifts + 2 * nearness, abs=1e-4)
    assert adaptation.gains(sample, True) == pytest.approx(shifts + 2 * (nearness - own), abs=1e-4)


def test_a_document_gets_its_best_label_and_if_allowed_all_above_zero():
    scores = np.array([[0.2, 0.5, -1], [-0.3, -0.9, -0.6]])
    assert predict(scores, multilabel=False).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert predict(scores, multilabel=True).tolist() == [[1, 1, 0], [1, 0, 0]]
