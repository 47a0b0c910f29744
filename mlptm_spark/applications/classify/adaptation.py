"""Adapting a classifier's scores to a collection, from a sample of its unlabelled documents.

The scores are first shifted, by `Classifier.shifts`. Each label's likely documents then give a
*centroid* in the collection's own words, and a document gains for the labels whose centroid is
near. So words that the training documents lack come to count.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import softmax

from mlptm_spark.applications.classify.classifier import TEMPERATURE, Classifier, decision_scores
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products

CENTROID_WEIGHT = 8.0  # chosen on tasks from held-out training articles; 5 and 12 do as well
_PRIOR_DOCUMENTS = 10  # imagined at the sample's mean, for each label
_LEAST_PROBABILITY = 0.02  # for a document to count toward a label


class Adaptation(NamedTuple):
    """Centroids are relative to the sample's mean vector."""

    sums: SparseVectors  # (labels + 1, features): each label's documents, and then the mean
    sizes: np.ndarray  # (labels,): each label's expected documents
    scales: np.ndarray  # (labels,): the centroid's weight, over its documents
    offsets: np.ndarray  # (labels,): what every document gains
    own_shares: csr_array  # (sample, labels): what a sampled document gains from itself

    @classmethod
    def of(cls, classifier: Classifier, sample: SparseVectors) -> Self:
        scores = decision_scores(sample, classifier.weights)
        shifts = classifier.shifts(scores)
        probabilities = softmax((scores + shifts) / TEMPERATURE, axis=1)
        members = csr_array(np.where(probabilities >= _LEAST_PROBABILITY, probabilities, 0))
        sizes = members.sum(axis=0)
        documents = sizes + _PRIOR_DOCUMENTS
        sums = csr_array(members.T @ sample.matrix)
        mean = sample.matrix.sum(axis=0, dtype=float) / max(1, len(sample))
        toward_mean = sums @ mean - sizes * (mean @ mean)
        squares = sums.power(2).sum(axis=1) - sizes * (sums @ mean + toward_mean)
        constants = (toward_mean + squares / documents / 2) / documents
        scales = classifier.centroid_weight / documents
        # `power` would sort the sample's cells, which another task of this process reads.
        own = sample.matrix.copy().power(2).sum(axis=1) - sample.matrix @ mean
        return cls(
            SparseVectors(sample.columns, vstack([sums, csr_array(mean[None])], "csr", np.float32)),
            sizes,
            scales,
            shifts - classifier.centroid_weight * constants,
            csr_array(members * own[:, None] * scales),
        )

    def gains(self, features: SparseVectors, is_sample: bool) -> np.ndarray:
        """(documents, labels): what to add to their scores."""
        products = np.concatenate([tile for _, tile in dot_products(features, self.sums)])
        gains = (products[:, :-1] - products[:, -1:] * self.sizes) * self.scales + self.offsets
        return np.asarray(gains - self.own_shares.toarray() if is_sample else gains)
