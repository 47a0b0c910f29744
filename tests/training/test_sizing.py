"""The plan of a run, its estimate, and `--dry-run`."""

import json

import numpy as np
import pytest

from mlptm_spark import InputError, RunSettings, TrainSettings, run, train
from mlptm_spark.cli.main import main
from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.training.planning import sizing
from mlptm_spark.training.planning.cost_model import CostModel
from mlptm_spark.training.planning.plan import plan_run

LAPTOP = Cluster(1, 2, is_local=True)
LARGE = Cluster(16, 8)


def size_of(tokens):
    return CorpusSize(int(tokens) // 800, int(tokens) // 400, int(tokens))


def plan(tokens, cluster, **options):
    settings = TrainSettings(corpus="corpus", output="model", **options)
    return plan_run(settings, size_of(tokens), size_of(tokens), cluster)


def estimate(frequencies, topics, cluster, kind="bilda", **options):
    tokens = frequencies.sum()
    schedule = plan(tokens, cluster, kind=kind, topics=topics, **options)
    return CostModel(
        kind, frequencies, *[size_of(tokens)] * 2, topics, schedule, cluster
    ).estimate()


@pytest.mark.parametrize(
    ("tokens", "cluster", "partitions", "replicas"),
    [
        (1e5, LAPTOP, 1, 1),
        (5e6, LAPTOP, 2, 1),
        (1e9, LAPTOP, 16, 8),
        (5e6, LARGE, 8, 1),
        (2e9, LARGE, 128, 16),
        (2e9, Cluster(16, 32), 512, 16),
        (3e9, LARGE, 256, 32),
    ],
)
def test_by_default_an_executor_has_one_replica_at_a_time_on_all_its_cores(
    tokens, cluster, partitions, replicas
):
    whole = plan(tokens, cluster).whole
    assert (whole.partitions, whole.replicas) == (partitions, replicas)


def test_given_partitions_give_the_same_plan_on_any_cluster_and_idle_executors_are_named(caplog):
    assert plan(1e9, LAPTOP, partitions=32) == plan(1e9, LARGE, partitions=32)
    assert "8 of the 16 executors will sample; to use more, add --replicas" in caplog.text


@pytest.mark.parametrize("kind", ["bilda", "symcorrlda"])
def test_a_tenth_more_tokens_or_topics_never_adds_a_quarter_to_the_estimate(kind):
    shares = np.tile(1 / (np.arange(100_000) + 100), 2)

    def seconds(tokens, topics):
        frequencies = np.ceil(tokens * shares / shares.sum()).astype(np.int64)
        return estimate(frequencies, int(topics), LAPTOP, kind).seconds

    by_tokens = [seconds(5e6 * 1.1**step, 1000) for step in range(42)]
    by_topics = [seconds(1e8, 50 * 1.1**step) for step in range(40)]
    for times in (by_tokens, by_topics):
        assert np.abs(np.diff(np.log(times))).max() < np.log(1.25)


def test_the_drivers_memory_does_not_follow_the_topics_and_an_executors_not_its_cores():
    frequencies = 150_000_000 // np.arange(1, 400_000)
    few, many = (estimate(frequencies, topics, LARGE) for topics in (300, 5000))
    assert few.driver_bytes == many.driver_bytes
    assert estimate(frequencies, 300, Cluster(16, 32)).task_bytes <= few.task_bytes


def test_a_run_that_cannot_fit_is_refused_with_the_remedy(spark, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "machine_memory", lambda: 2e8)
    with pytest.raises(InputError, match=r"needs about 0\.3 GB, and has 0\.2 GB.*lower --topics"):
        train(spark, TrainSettings(corpus=planted / "corpus", output=tmp_path / "model"))
    assert not list(tmp_path.iterdir())


def test_a_heap_that_is_too_small_is_refused(spark):
    needs = estimate(10**8 // np.arange(1, 1000), 100, LAPTOP)._replace(least_heap_bytes=1e13)
    with pytest.raises(InputError, match=r"The tasks' JVM .* raise spark\.driver\.memory"):
        sizing.require_memory(spark, needs, LAPTOP)


def test_a_dry_run_prints_time_and_settings_and_writes_nothing(planted, tmp_path, capsys):
    command = ["train", "--corpus", str(planted / "corpus"), "--dry-run", "--executors", "4"]
    assert main([*command, "--output", str(tmp_path / "model")]) == 0
    printed = capsys.readouterr().out
    assert "on 4 executors with 8 cores" in printed
    assert all(f"\n{phase} " in printed for phase in ("cooling", "sampling"))
    assert "4 runs before these phases" in printed
    assert main([*command, "--runs", "1"]) == 0
    assert "\nburn-in " in capsys.readouterr().out
    assert "--conf spark.executor.memory=1g" in printed
    assert not list(tmp_path.iterdir())
    assert main([*command, "--kind", "npsymcorrlda", "--max-topics", "700", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["topics"] == 700


def test_a_dry_run_does_not_mind_a_model_that_is_there(planted, planted_model, monkeypatch):
    monkeypatch.chdir(planted_model.parent)
    assert main(["train", "--corpus", str(planted / "corpus"), "--dry-run"]) == 0


def test_a_dry_run_is_no_stage_of_a_pipeline(spark, planted, tmp_path):
    config = tmp_path / "pipeline.toml"
    config.write_text(f'[train]\ncorpus = "{planted}/corpus"\ndry_run = true\n')
    with pytest.raises(InputError, match="dry_run"):
        run(spark, RunSettings(config=config, output=tmp_path / "output"))
