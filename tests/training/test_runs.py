"""Training from several seeds, and choosing among numbers of topics."""

import threading
from concurrent.futures import CancelledError
from itertools import permutations

import numpy as np
import pytest
from helpers import PLANTED_TOPICS, manifest, prepare_all, rows, write_jsonl
from scipy.sparse import csr_array
from watching import run_on

from mlptm_spark import InputError, TrainSettings, fit, load, train
from mlptm_spark.cli.main import main
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.training.gibbs.chain import Chain
from mlptm_spark.training.runs import ensemble
from mlptm_spark.training.runs.consensus import Pool

SEVERAL = {"topics": 7, "runs": 3, "sweeps": 40, "partitions": 2}


def trained(planted, output, spark=None, **options):
    return train(spark, TrainSettings(corpus=planted / "corpus", output=output, **options))


def subjects(model):
    """By topic, the planted topics of its top English words."""
    words = {topic["topic"]: topic["words"]["en"] for topic in load(model).topics(top=8)}
    return {k: "".join({x.removeprefix("shared")[:3][-1] for x in own}) for k, own in words.items()}


def pool_of(*runs):
    return Pool.of([csr_array(np.array(run, np.float32)) for run in runs])


def test_the_consensus_has_the_topics_that_recur_though_no_run_has_them_all():
    subjects = 10 * np.eye(8)
    runs = [
        np.r_[np.delete(subjects[:4], lacking, 0), subjects[[4 + lacking]]] for lacking in range(4)
    ]
    pool = pool_of(*runs)
    consensus = pool.consensus()
    assert sorted(consensus.argmax(axis=1)) == [0, 1, 2, 3]
    assert consensus.sum() == pytest.approx(40)
    assert pool.stability(csr_array(subjects)).tolist() == [0.75] * 4 + [0.25] * 4


@pytest.mark.parametrize("seed", range(5))
def test_stability_counts_the_best_one_to_one_matching(seed):
    topics, *runs = np.random.default_rng(seed).random((4, 5, 4)) ** 2

    def most_matched(run):
        norms = np.outer(*(np.linalg.norm(x, axis=1) for x in (topics, run)))
        is_same = topics @ run.T / norms >= 0.8
        return max(is_same[range(5), order].sum() for order in permutations(range(5)))

    stability = pool_of(*runs).stability(csr_array(topics))
    assert 3 * stability.sum() == pytest.approx(sum(map(most_matched, runs)))


def test_a_small_corpus_gets_stability_unasked_and_every_interface_shows_it(
    planted, planted_model, tmp_path, capsys
):
    model = tmp_path / "model"
    assert main(["train", f"--corpus={planted}/corpus", "--topics=4", f"--output={model}"]) == 0
    assert "consensus of 4 runs" in capsys.readouterr().out
    assert sorted(subjects(model).values()) == list("0123")
    assert [row["stability"] for row in rows(model / "topics")] == [1] * 4
    assert load(model).topic_table()["stability"].tolist() == [1] * 4
    assert main(["topics", f"--model={model}"]) == 0
    assert capsys.readouterr().out.count("stability 1.00") == 4
    assert {row["stability"] for row in rows(planted_model / "topics")} == {None}

    trained(planted, tmp_path / "next", start_from=model, topics=[4, 8])
    assert [row["stability"] for row in rows(tmp_path / "next/topics")] == [1] * 4


def test_topics_that_the_corpus_does_not_have_are_not_stable(planted, tmp_path):
    result = trained(planted, tmp_path / "model", topics=12, runs=8)
    stability = [row["stability"] for row in rows(tmp_path / "model/topics", "tokens")]
    assert min(stability[-3:]) >= 2 / 3 > np.mean(stability[:6])
    assert result["runs"]["stable_topics"] == sum(share >= 2 / 3 for share in stability)


@pytest.mark.parametrize("kind", ["mixlda", "symcorrlda", "npsymcorrlda"])
def test_other_kinds_find_the_planted_topics_from_a_consensus(planted, tmp_path, kind):
    start = 20 if kind == "npsymcorrlda" else PLANTED_TOPICS
    trained(planted, tmp_path / "model", kind=kind, topics=start, runs=3, sweeps=150)
    assert sorted(subjects(tmp_path / "model").values()) == list("0123")
    assert min(row["stability"] for row in rows(tmp_path / "model/topics")) > 0.5


def test_seeded_topics_keep_their_ids_through_the_consensus(planted, tmp_path):
    (seeds := tmp_path / "s.toml").write_text('[B]\nen = ["en3x1", "en3x2"]\n[A]\nfr = ["fr1x1"]')
    trained(planted, tmp_path / "model", topics=4, runs=3, seed_words=seeds, first_new_topic=10)
    found = subjects(tmp_path / "model")
    assert (sorted(found), found[10], found[11]) == ([10, 11, 12, 13], "3", "1")


def test_the_model_is_the_same_on_spark_and_after_a_resume(spark, planted, tmp_path, monkeypatch):
    options = SEVERAL | {"topics": [3, 7], "replicas": 2}
    expected = trained(planted, tmp_path / "plain", **options)
    synchronize = Chain.synchronize

    def failing(self, request, review):
        if request.state.inherited and request.state.sweeps >= 6:  # only the model's own chain
            raise KeyboardInterrupt
        synchronize(self, request, review)

    with monkeypatch.context() as patch:
        patch.setattr(Chain, "synchronize", failing)
        with pytest.raises(KeyboardInterrupt):
            trained(planted, tmp_path / "resumed", **options, checkpoint_seconds=0)
    with monkeypatch.context() as patch:
        patch.delattr(ensemble, "single_run")
        assert trained(planted, tmp_path / "resumed", **options)["training"]["resumed_from"]
    run_on(monkeypatch, "spark", executors=2)
    trained(planted, tmp_path / "spark", spark, **options)
    for folder in (tmp_path / "resumed", tmp_path / "spark"):
        for key in ("fingerprint", "runs", "topic_choice"):
            assert manifest(folder)[key] == expected[key]
        assert rows(folder / "topics") == rows(tmp_path / "plain/topics")


def test_the_planted_number_is_chosen_and_the_curve_is_printed(planted, tmp_path, capsys):
    paths = [f"--corpus={planted}/corpus", f"--output={tmp_path}/model"]
    assert main(["train", *paths, "--runs=4", "--topics", "16", "2", "4", "8"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if "#" in line] == ["2", "4", "8", "16"]
    assert "4 topics have the highest score." in lines
    assert sorted(subjects(tmp_path / "model").values()) == list("0123")
    assert (
        len(rows(tmp_path / "model/doc_topics")) == manifest(tmp_path / "model")["counts"]["groups"]
    )


def test_the_runs_of_a_choice_never_see_the_groups_that_test_them(planted, tmp_path, monkeypatch):
    seen = set()
    single_run = ensemble.single_run

    def watched(config, state, block, number):
        seen.update(block.group_ids.to_pylist())
        return single_run(config, state, block, number)

    tested = set()
    log_perplexity = ensemble.Withheld.log_perplexity

    def testing(self, run):
        tested.update(self.documents["group_id"].to_pylist())
        return log_perplexity(self, run)

    monkeypatch.setattr(ensemble, "single_run", watched)
    monkeypatch.setattr(ensemble.Withheld, "log_perplexity", testing)
    trained(planted, tmp_path / "model", topics=[2, 4], runs=2, sweeps=10)
    training = {x["group_id"] for x in rows(planted / "corpus/documents") if x["split"] == "train"}
    assert tested == training - seen
    assert seen < training


def test_fit_chooses_too():
    random = np.random.default_rng(0)
    texts = [" ".join(f"s{n % 3}w{x}" for x in random.integers(9, size=20)) for n in range(150)]
    model = fit(texts, lang="en", topics=range(2, 5), tokenizer="whitespace", max_df=1.0, runs=3)
    assert len(model.topic_table()) == 3


def test_a_choice_needs_groups_to_withhold(tmp_path):
    file = write_jsonl(tmp_path / "en.jsonl", {"a": "red green", "b": "green blue"})
    prepare_all(None, {"en": file}, tmp_path / "corpus")
    with pytest.raises(InputError, match="2 groups, too few to test"):
        trained(tmp_path, tmp_path / "model", topics=[2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topics": ["10,20"]}, "as in 10 20 40, not '10,20'"),
        ({"topics": [5, 0]}, "from 1 to 65535"),
        ({"topics": []}, "1 to 50 numbers"),
        ({"topics": [5, 9], "runs": 1}, "needs --runs 2 or more"),
        ({"topics": [5, 9], "kind": "lsi"}, "lsi takes one number"),
        ({"topics": [5, 9], "kind": "npsymcorrlda"}, "npsymcorrlda takes one number"),
        ({"runs": 2, "start_from": "earlier"}, "Leave out --runs"),
    ],
)
def test_settings_that_cannot_be_met_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        TrainSettings(corpus="corpus", output="model", **options)


def test_a_task_with_tasks_of_its_own_stops_when_the_job_is_given_up(monkeypatch):
    run_on(monkeypatch, "process")
    has_begun, ends = threading.Event(), []

    def task(number):
        if number == 0:
            has_begun.wait(60)
            raise InputError
        has_begun.set()
        try:
            for _ in range(3000):
                LocalRunner().run(threading.Event().wait, [0.01])
        except CancelledError:
            ends.append("stopped")

    with pytest.raises(InputError):
        LocalRunner().run(task, [0, 1])
    assert ends == ["stopped"]
