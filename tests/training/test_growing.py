"""NPSymCorrLDA's search for the number of topics."""

from collections import Counter

import numpy as np
import pytest
from helpers import PLANTED_LANGUAGES, PLANTED_TOPICS, rows
from watching import watch_rounds

from mlptm_spark import TrainSettings, train
from mlptm_spark.training.gibbs.requests import SplitAtRandom
from mlptm_spark.training.topic_count.chain import TopicLearningChain
from mlptm_spark.training.topic_count.search import TopicCountSearch

SETTINGS = {"kind": "npsymcorrlda", "topics": 40, "sweeps": 150, "sweeps_per_round": 5}


def train_planted(spark, planted, output, **options):
    settings = {"corpus": planted / "corpus", "output": output, "partitions": 2, **SETTINGS}
    return train(spark, TrainSettings(**settings | options))


@pytest.fixture(scope="module")
def watched(planted, tmp_path_factory):
    """A run from too many topics, and its rounds."""
    folder = tmp_path_factory.mktemp("grown") / "model"
    with pytest.MonkeyPatch.context() as patch:
        rounds = watch_rounds(patch)
        return folder, train_planted(None, planted, folder), rounds


def test_shards_agree_with_the_replicas_through_splits_merges_and_births(watched):
    requests, agreements = zip(*watched[2], strict=True)
    assert all(agreements)
    assert any(isinstance(request.step, SplitAtRandom) for request in requests)
    assert any(request.renumbering is not None for request in requests)


def test_the_model_holds_the_live_topics_and_the_manifest_their_course(watched):
    folder, manifest, _ = watched
    assert manifest["topics"] == PLANTED_TOPICS
    assert min(row["tokens"] for row in rows(folder / "topics")) > 1000
    course = [point["topics"] for point in manifest["training"]["history"]]
    assert (course[0], course[-1]) == (40, PLANTED_TOPICS)
    assert not manifest["training"]["search"]["reached_max_topics"]


def test_pivot_shares_add_up_for_each_group_and_topic(watched, planted):
    documents = [row for row in rows(planted / "corpus/documents") if row["split"] == "train"]
    for table, key in (("doc_pivots", "group_id"), ("topic_pivots", "topic")):
        found, shares = rows(watched[0] / table), Counter()
        for row in found:
            shares[row[key]] += row["share"]
        assert list(shares.values()) == pytest.approx([1] * len(shares))
        assert sum(row["tokens"] for row in found) == sum(len(row["tokens"]) for row in documents)
        assert {row["lang"] for row in found} == set(PLANTED_LANGUAGES)
    sides = {(row["group_id"], row["lang"]) for row in rows(watched[0] / "doc_pivots")}
    assert sides == {(row["group_id"], row["lang"]) for row in documents}


def test_a_run_resumes_to_the_same_model_from_the_search_and_from_sampling(
    planted, watched, tmp_path, monkeypatch
):
    synchronize, stops = TopicLearningChain.synchronize, [40, 95]

    def failing(self, request, result):
        if stops and request.state.sweeps >= stops[0]:
            stops.pop(0)
            raise KeyboardInterrupt
        synchronize(self, request, result)

    monkeypatch.setattr(TopicLearningChain, "synchronize", failing)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train_planted(None, planted, tmp_path / "model", checkpoint_seconds=0)
    manifest = train_planted(None, planted, tmp_path / "model")
    assert manifest["training"]["resumed_from"] > 75
    assert manifest["fingerprint"] == watched[1]["fingerprint"]


def test_reaching_max_topics_is_reported_and_given_concentrations_are_kept(
    planted, tmp_path, caplog
):
    given = {"alpha": 2.0, "gamma": 3.0, "sigma": 4.0}
    options = {"topics": 1, "max_topics": 2, "sweeps": 120, **given}
    manifest = train_planted(None, planted, tmp_path / "model", **options)
    assert max(point["topics"] for point in manifest["training"]["history"]) == 2
    assert manifest["training"]["search"]["reached_max_topics"]
    assert "reached --max-topics 2" in caplog.text
    assert manifest["concentrations"] == given
    assert sum(row["alpha"] for row in rows(tmp_path / "model/topics")) == pytest.approx(2)


def test_with_little_room_the_largest_topics_split():
    parts = TopicCountSearch(max_topics=6).start_cycle(np.array([5, 90, 7, 80]), sweep=0)
    assert parts.tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("course", "end"),
    [
        ([177, 173, 173, 173, 172, 168, 166, 165], 168),  # three agree long before it has settled
        ([10, 32, 64, 119, 147, 154, 161, 158, 166, 165, 166, 165], 166),
        ([900, 700, 560, 450, 380, 330, 300, 295, 290, 289], 290),
    ],
)
def test_the_search_goes_on_until_its_start_no_longer_shows(course, end):
    search = TopicCountSearch(max_topics=2000)
    for topics in course:
        search.record_merges(topics, topics, sweeps_left=1000)
    assert (search.stopped_by, search.topics_after_cycles[-1]) == ("steady", end)
    assert len(search.topics_after_cycles) < len(course)
