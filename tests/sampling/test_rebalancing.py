import numpy as np
import pytest
from scipy.sparse import csr_array

from mlptm_spark.sampling.moves.duplicates import find_originals
from mlptm_spark.sampling.moves.rebalancing import (
    Splits,
    apply_splits,
    choose_splits,
    propose_splits,
)
from mlptm_spark.sampling.state import TOPIC_TYPE, Layout

WORDS = 50  # of each subject, in each language
LENGTH = 40


def groups_of(subjects, languages, seed=0):
    """Each group has one side, with the words of one subject in one language."""
    draws = np.random.default_rng(seed).zipf(1.5, (len(subjects), LENGTH)) % WORDS
    rows = draws + WORDS * (2 * subjects + languages)[:, None]
    offsets = np.arange(len(subjects) + 1)
    return Layout(rows.ravel().astype("u4"), offsets * LENGTH, languages.astype("u4"), offsets)


def test_a_topic_with_two_subjects_is_split_by_them_also_in_other_groups():
    subjects = np.arange(300) % 3
    layout = groups_of(subjects, np.zeros(300, int))
    topics = np.repeat(subjects == 2, LENGTH).astype(TOPIC_TYPE)  # 0 has two subjects; 2 is idle
    proposed = propose_splits(layout, topics, np.arange(3), seed=0, threads=2)
    assert proposed.gains[proposed.topics == 0] == pytest.approx([np.log(2)], abs=0.05)
    assert proposed.gains[proposed.topics != 0].max(initial=0) < 0.01

    splits, targets, _ = choose_splits(proposed, np.bincount(topics, minlength=3), np.arange(3))
    assert (splits.topics.tolist(), targets.tolist()) == ([0], [2])
    others = groups_of(subjects, np.zeros(300, int), seed=1)
    apply_splits(others, topics, np.arange(6 * WORDS, dtype=np.int32), splits, targets, 3)
    pairs = set(zip(np.repeat(subjects, LENGTH).tolist(), topics.tolist(), strict=True))
    assert pairs in ({(0, 0), (1, 2), (2, 1)}, {(0, 2), (1, 0), (2, 1)})


def test_parting_the_languages_of_one_subject_gains_nothing():
    layout = groups_of(np.zeros(200, int), np.arange(200) % 2)
    topics = np.zeros(200 * LENGTH, TOPIC_TYPE)
    assert propose_splits(layout, topics, np.arange(1), 0, 1).gains.max(initial=0) < 0.01


def test_a_split_takes_only_a_small_topic_and_must_gain_more_than_that_loses():
    def targets(gains, tokens):
        anchors = np.zeros((2, 32), np.int32)
        proposed = Splits(np.array([0, 1]), np.array(gains), anchors, anchors)
        splits, taken, _ = choose_splits(proposed, np.array(tokens), np.arange(4))
        return dict(zip(splits.topics.tolist(), taken.tolist(), strict=True))

    assert targets([0.3, 0.6], [1000, 1000, 50, 10]) == {1: 3, 0: 2}
    assert targets([0.02, 0.6], [1000, 1000, 50, 10]) == {1: 3}
    assert targets([0.15, 0.15], [1000, 1000, 250, 1200]) == {}


def test_a_duplicate_is_taken_however_large_and_its_original_gets_its_tokens():
    random = np.random.default_rng(0)
    shared = 1 / np.arange(1, 2001)
    words = [shared, shared, shared, shared[::-1], 0.3 * shared + np.roll(shared, 100)]
    sizes = [9000, 12000, 11000, 20000, 10000]
    counts = np.array(
        [random.multinomial(n, x / x.sum()) for n, x in zip(sizes, words, strict=True)]
    )
    originals = find_originals(csr_array(counts.T))
    assert originals.tolist() == [1, 1, 1, 3, 4]

    anchors = np.zeros((3, 32), np.int32)
    proposed = Splits(np.array([2, 3, 4]), np.array([0.9, 0.5, 0.05]), anchors, anchors)
    splits, targets, heirs = choose_splits(proposed, np.array(sizes), originals)
    assert (splits.topics.tolist(), targets.tolist(), heirs.tolist()) == ([3], [0], [1])
