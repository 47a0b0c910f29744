import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from mlptm_spark import TopicVectorizer

PLAIN = {"lang": "en", "sweeps": 40, "settings": {"tokenizer": "whitespace"}}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    subjects = np.arange(160) % 4
    texts = [" ".join(f"s{k}w{w}" for w in random.integers(12, size=30)) for k in subjects]
    return pd.DataFrame({"body": texts, "subject": subjects}, index=range(500, 660))


@pytest.mark.parametrize(
    "check",
    """check_estimator_cloneable check_estimator_repr check_no_attributes_set_in_init
    check_parameters_default_constructible check_get_params_invariance check_set_params
    check_do_not_raise_errors_in_init_or_set_params check_mixin_order check_valid_tag_types
    check_estimator_tags_renamed check_transformers_unfitted""".split(),
)
def test_scikit_learns_checks_that_need_no_numbers(check):
    getattr(estimator_checks, check)("TopicVectorizer", TopicVectorizer())


def test_a_pipeline_learns_labels_and_its_pickle_has_no_text(table):
    columns = make_column_transformer((TopicVectorizer(4, **PLAIN), ["body"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(table[:120], table["subject"][:120])
    copy = pickle.loads(pickle.dumps(pipeline))
    assert copy.score(table[120:], table["subject"][120:]) == 1
    assert copy[0].transformers_[0][1].model_._folders.corpus is None


def test_a_grid_search_finds_enough_topics(table):
    search = GridSearchCV(TopicVectorizer(**PLAIN), {"topics": [2, 4]}, cv=2).fit(table["body"])
    assert search.best_params_ == {"topics": 4}
    assert search.best_score_ == pytest.approx(-np.log(12), abs=0.1)  # a subject has 12 words


def test_its_output_has_the_labels_and_the_index(table):
    vectorizer = TopicVectorizer(4, **PLAIN).set_output(transform="pandas")
    found = vectorizer.fit_transform(table["body"])
    assert list(found.index) == list(table.index)
    assert sorted(name[:2] for name in found) == ["s0", "s1", "s2", "s3"]
    assert found.equals(clone(vectorizer).fit(table["body"]).transform(table["body"]))
    vectorizer.model_.rename({0: "same", 1: "same"}).hide(2)
    assert list(vectorizer.transform(["unknown"]))[:2] == ["same (0)", "same (1)"]
    with pytest.raises(NotFittedError):
        clone(vectorizer).transform(["s0w1"])
