import numpy as np
import pytest

from mlptm_spark.reporting.report.topic_tree import Group, topic_tree


def planted_cosines(subjects, families, size):
    """Topics of one family are near, and those of one subject less so. There is some noise."""
    family = np.arange(subjects * families * size) // size
    noise = np.random.default_rng(0).random((len(family), len(family)))
    same = [x[:, None] == x for x in (family, family // families)]
    return np.float32(0.1 * same[0] + 0.1 * same[1] + 0.05 * (noise + noise.T))


def tree_of(cosines, parents=None):
    return topic_tree(cosines, list(range(len(cosines))), parents or {})


def sets_of(groups):
    return {frozenset(group.topics()) for group in groups}


def runs_of(size, total):
    return {frozenset(range(start, start + size)) for start in range(0, total, size)}


@pytest.mark.parametrize("size", [6, 12])
def test_planted_subjects_and_their_families_become_the_two_levels(size):
    families = size  # so that a subject has as many parts as the tree gives it
    root = tree_of(planted_cosines(12, families, size))
    total = 12 * families * size
    assert sets_of(root.children) == runs_of(families * size, total)
    assert sets_of(x for own in root.children for x in own.children) == runs_of(size, total)


@pytest.mark.parametrize("kind", ["unrelated", "all alike", "one hub", "noise"])
def test_no_group_catches_all_and_no_list_is_long(kind):
    random = np.random.default_rng(0).random((400, 400))
    hub = np.zeros((400, 400))
    hub[0] = hub[:, 0] = 0.5
    cosines = {"unrelated": 0 * hub, "all alike": 1 + 0 * hub, "one hub": hub}.get(kind, random)
    root = tree_of(np.float32(cosines + cosines.T) / 2)
    assert sorted(root.topics()) == list(range(400))
    assert max(len(Group([child]).topics()) for child in root.children) <= 400 / 5
    assert all(2 <= len(group.children) <= 15 for group in (root, *root.groups()))


def test_a_few_topics_need_no_groups():
    assert tree_of(planted_cosines(3, 1, 5)).children == list(range(15))


def test_the_parts_of_a_split_topic_stay_together_however_unlike():
    parents = {0: 100, 20: 100, 40: 101, 100: 101, 59: 102}  # the rest of 102 is hidden
    root = tree_of(planted_cosines(10, 1, 6), parents)
    split = {x.split_from: x.topics() for x in root.groups() if x.split_from}
    assert split == {100: [0, 20], 101: [40, 0, 20]}
    assert sorted(root.topics()) == list(range(60))
