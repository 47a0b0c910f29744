"""A model as a transformer of scikit-learn."""

from __future__ import annotations

from collections import Counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mlptm_spark.api.fitting import fit
from mlptm_spark.errors import InputError


class TopicVectorizer(TransformerMixin, BaseEstimator):
    """A transformer of scikit-learn: texts in, topic mixtures out.

    The parameters are those of `fit`, whose further keywords go in the dict `settings`. The fitted
    model is `model_`. It holds no text, since pipelines are pickled and passed on.
    """

    def __init__(
        self,
        topics: int | list[int] | None = None,
        *,
        text: str | list[str] | None = None,
        lang: str | None = None,
        group: str | None = None,
        dictionary: Any = None,
        sweeps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.topics = topics
        self.text = text
        self.lang = lang
        self.group = group
        self.dictionary = dictionary
        self.sweeps = sweeps
        self.random_state = random_state
        self.settings = settings

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the topics of a list of strings, or of a table. `y` is not used."""
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        given = (self.text, self.lang, self.group, self.topics, self.dictionary)
        settings: dict[str, Any] = {"sweeps": self.sweeps, "seed": seed} | (self.settings or {})
        self.model_ = fit(_several(X), *given, **settings)
        self.model_._forget_corpus()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A row of weights for each text. One with no word that the model knows gets zeros."""
        check_is_fitted(self)
        return self.model_._mixtures(_several(X))[:, self.model_._presentation.is_shown]

    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of a token, given its text's other half. Higher is better."""
        check_is_fitted(self)
        return -float(np.log(self.model_.perplexity(_several(X))))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The topics' labels. One that several topics have ends in its topic's id."""
        check_is_fitted(self)
        shown = self.model_._presentation
        names = [
            (shown.main_labels[k], self.model_.topic_ids[k]) for k in np.flatnonzero(shown.is_shown)
        ]
        uses = Counter(label for label, _ in names)
        unique = [x if x and uses[x] == 1 else f"{x} ({topic})".strip() for x, topic in names]
        return np.array(unique, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _several(texts: Any) -> Any:
    if isinstance(texts, str):
        raise InputError("Give a list of texts, not one string.")
    return texts
