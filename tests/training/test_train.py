import os
import pickle
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from clusters.base import QUICK_JVM
from helpers import (
    PLANTED_LANGUAGES,
    PLANTED_TOPICS,
    ROOT,
    manifest,
    prepare_all,
    rows,
    slow,
    write_jsonl,
    write_planted,
)
from watching import run_on, watch_rounds

from mlptm_spark import InputError, TopicsSettings, TrainSettings, topics, train
from mlptm_spark.cli.main import main
from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.spark import session
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.training.gibbs.chain import Chain
from mlptm_spark.training.gibbs.replicas import Replicas
from mlptm_spark.training.planning import plan

ALIGNED_KINDS = [kind for kind in SAMPLERS if kind != "tiedlda"]
SETTINGS = {"topics": 40, "sweeps": 24, "partitions": 2, "sweeps_per_round": 3, "seed": 5}


def train_planted(spark, planted, output, **options):
    return train(spark, TrainSettings(corpus=planted / "corpus", output=output, **options))


def of_kind(kind):
    return {"kind": kind, "pivot": "de" if kind == "corrlda" else None}


def command(planted, output):
    options = {"corpus": planted / "corpus", "output": output, **SETTINGS}
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def model_of(folder):
    return [
        rows(folder / table, key)
        for table, key in (("topic_words", "lang"), ("topics", "topic"), ("doc_topics", "group_id"))
    ]


def subjects_of(model):
    """For each topic, the planted topics of its top words."""
    found = []
    for topic in topics(None, TopicsSettings(model=model, top=12))["topics"]:
        words = [word for lang in PLANTED_LANGUAGES for word in topic["words"][lang]]
        found.append({word.removeprefix("shared")[:3][-1] for word in words})
    return sorted(found, key=min)


@pytest.fixture(scope="module")
def reference(spark, planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference") / "model"
    train_planted(spark, planted, folder, **SETTINGS)
    return model_of(folder)


@pytest.mark.parametrize("kind", ALIGNED_KINDS)
def test_planted_topics_are_found_in_every_language(spark, planted, tmp_path, kind):
    options = {**of_kind(kind), "topics": PLANTED_TOPICS, "partitions": 2, "sweeps": 90}
    if SAMPLERS[kind].learns_topics:
        options |= {"topics": 1, "sweeps_per_round": 5, "sweeps": 140}  # room for a split
    train_planted(spark, planted, tmp_path / "model", **options)
    assert subjects_of(tmp_path / "model") == [{str(k)} for k in range(PLANTED_TOPICS)]

    totals = Counter()
    for row in rows(tmp_path / "model/topic_words"):
        totals[row["lang"], row["word"]] += row["count"]
    vocabulary = rows(planted / "corpus/vocabulary")
    assert totals == pytest.approx({(row["lang"], row["word"]): row["count"] for row in vocabulary})


def test_priors_are_learned_unless_given(spark, planted, planted_model, tmp_path):
    assert [row["alpha"] for row in rows(planted_model / "topics")] == pytest.approx(
        [0.3] * 4, abs=0.1
    )
    assert 0.01 not in manifest(planted_model)["beta"].values()
    model = train_planted(
        spark, planted, tmp_path / "model", topics=4, sweeps=4, alpha=0.7, beta=0.03
    )
    assert set(model["beta"].values()) == {0.03}
    assert {row["alpha"] for row in rows(tmp_path / "model/topics")} == {0.7}


def test_a_groups_mixture_is_that_of_its_words(planted, planted_model):
    planted_topic = {
        row["topic"]: row["word"][-1]
        for row in rows(planted_model / "topic_words", "count")
        if row["word"].startswith("shared")
    }
    words = {
        row["word_id"]: row["word"]
        for row in rows(planted / "corpus/vocabulary")
        if row["lang"] == "en"
    }
    english = {
        row["group_id"]: row for row in rows(planted / "corpus/documents") if row["lang"] == "en"
    }
    mixtures = rows(planted_model / "doc_topics")
    assert {row["group_id"] for row in mixtures} == {
        g for g, row in english.items() if row["split"] == "train"
    }
    for row in mixtures:
        assert row["weights"] == sorted(row["weights"], reverse=True)
        assert sum(row["weights"][:-1]) < 0.99 <= sum(row["weights"])
        own = [
            words[token].removeprefix("shared")[:3][-1]
            for token in english[row["group_id"]]["tokens"]
        ]
        assert own.count(planted_topic[row["topics"][0]]) / 60 == pytest.approx(
            row["weights"][0], abs=0.2
        )


@pytest.mark.parametrize("kind", ALIGNED_KINDS)
def test_after_every_round_the_counts_equal_a_recount(spark, planted, tmp_path, monkeypatch, kind):
    rounds = watch_rounds(monkeypatch)
    run_on(monkeypatch, "process")
    # Word lists for one kind.
    sizes = {"topics": 300 if kind == "mixlda" else 5, "partitions": 5, "replicas": 2}
    options = {**of_kind(kind), **sizes, "sweeps": 10, "sweeps_per_round": 3}
    model = train_planted(spark, planted, tmp_path / "model", **options)
    assert sum(request.sweeps is not None for request, _ in rounds) >= 4
    assert all(agree for _, agree in rounds)
    assert model["counts"].get("groups_without_pivot") == (
        len(
            {
                row["group_id"]
                for row in rows(planted / "corpus/documents")
                if row["split"] == "train"
            }
        )
        - sum(
            row["split"] == "train" and row["lang"] == "de"
            for row in rows(planted / "corpus/documents")
        )
        if kind == "corrlda"
        else None
    )


@pytest.mark.parametrize("kind", ["bilda", slow("mixlda"), "npsymcorrlda"])
def test_the_model_is_the_same_wherever_it_runs(spark, planted, tmp_path, monkeypatch, kind):
    options = {"kind": kind, "topics": 12, "partitions": 5, "replicas": 2}
    options |= {"sweeps": 40, "sweeps_per_round": 10}
    run_on(monkeypatch, "process", cores=1)
    alone = train_planted(spark, planted, tmp_path / "alone", **options)
    run_on(monkeypatch, "spark", executors=2)
    spread = train_planted(spark, planted, tmp_path / "spread", **options)
    assert spread["fingerprint"] == alone["fingerprint"]
    assert spread["training"]["history"] == alone["training"]["history"]
    assert model_of(tmp_path / "spread") == model_of(tmp_path / "alone")
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_what_the_driver_sends_and_gets_does_not_follow_the_counts(
    spark, planted, tmp_path, monkeypatch
):
    run_round, sizes = Replicas.run_round, []

    def weighing(self, request):
        review = run_round(self, request)
        sizes.append(len(pickle.dumps((request, review))))
        return review

    monkeypatch.setattr(Replicas, "run_round", weighing)
    model = train_planted(spark, planted, tmp_path / "model", topics=300, sweeps=12)
    assert len(rows(tmp_path / "model/topic_words")) > 10 * model["topics"]
    assert np.median(sizes) < 3000 + 40 * model["topics"]


@pytest.mark.parametrize("kind", ["bilda", "symcorrlda", "npsymcorrlda"])
def test_a_pilot_finds_the_topics_and_the_model_has_every_token(
    spark, planted, tmp_path, monkeypatch, kind
):
    rounds = watch_rounds(monkeypatch)
    tokens = sum(row["count"] for row in rows(planted / "corpus/vocabulary"))
    options = {"kind": kind, "topics": PLANTED_TOPICS, "pilot_tokens": tokens // 2}
    model = train_planted(spark, planted, tmp_path / "model", **options)
    assert all(agree for _, agree in rounds)
    sampled = {request.scope.thinned: request.state.sampled_tokens for request, _ in rounds}
    assert sampled == {True: pytest.approx(tokens / 2, rel=0.25), False: tokens}
    assert model["training"]["pilot"]["share"] < 1
    assert subjects_of(tmp_path / "model") == [{str(k)} for k in range(PLANTED_TOPICS)]


@pytest.mark.parametrize("kind", ["bilda", slow("mixlda"), slow("symcorrlda")])
def test_a_run_that_goes_word_by_word_finds_the_topics(spark, planted, tmp_path, monkeypatch, kind):
    rounds = watch_rounds(monkeypatch)
    run_on(monkeypatch, "process")
    monkeypatch.setattr("mlptm_spark.sampling.counting._MAX_DENSE_TOPICS", 0)
    monkeypatch.setattr("mlptm_spark.training.gibbs.rounds.prefers_words", lambda *_: True)
    options = {"kind": kind, "topics": PLANTED_TOPICS, "partitions": 2}
    train_planted(spark, planted, tmp_path / "model", **options, sweeps=90)
    assert all(agree for _, agree in rounds)
    assert subjects_of(tmp_path / "model") == [{str(k)} for k in range(PLANTED_TOPICS)]


def test_rebalancing_finds_topics_that_sampling_alone_leaves_merged(spark, tmp_path, monkeypatch):
    subjects = 40
    random, inputs = np.random.default_rng(0), {}
    for lang in ("en", "fr"):
        texts = {
            str(n): " ".join(f"{lang}{n % subjects}x{w}" for w in random.integers(15, size=40))
            for n in range(20 * subjects)
        }
        inputs[lang] = write_jsonl(tmp_path / f"{lang}.jsonl", texts)
    prepare_all(spark, inputs, tmp_path / "corpus")

    def topics_in_use(name):
        train_planted(spark, tmp_path, tmp_path / name, topics=subjects, sweeps=120)
        return len({row["topics"][0] for row in rows(tmp_path / name / "doc_topics")})

    assert topics_in_use("rebalanced") >= subjects - 1
    monkeypatch.setattr(plan, "_REBALANCING_SHARES", {})
    assert topics_in_use("plain") <= subjects - 3


@pytest.mark.parametrize("stop", ["in the pilot", "at its end", "after it"])
def test_a_run_with_a_pilot_resumes_to_the_same_model(spark, planted, tmp_path, monkeypatch, stop):
    run_on(monkeypatch, "process")
    options = {"topics": 4, "partitions": 6, "replicas": 3, "pilot_tokens": 9000}
    whole = train_planted(spark, planted, tmp_path / "whole", **options)
    pilot_end = whole["training"]["burn_in"]
    sweep = {"in the pilot": 20, "at its end": pilot_end, "after it": pilot_end + 4}[stop]
    interrupt(spark, planted, tmp_path / "model", monkeypatch, sweep, options)
    resumed = train_planted(spark, planted, tmp_path / "model", **options)
    assert sweep - 10 < resumed["training"]["resumed_from"] <= sweep
    assert resumed["fingerprint"] == whole["fingerprint"]


@pytest.mark.parametrize("runner", ["process", "spark"])
def test_lone_documents_come_in_after_the_pairs_have_formed_the_topics(
    spark, tmp_path, monkeypatch, runner
):
    random, inputs = np.random.default_rng(0), {}
    for lang in ("en", "fr"):
        ids = [*map(str, range(200)), *(f"{lang}{n}" for n in range(1400))]
        texts = {
            name: " ".join(f"{lang}{n % 4}x{w}" for w in random.integers(15, size=40))
            for n, name in enumerate(ids)
        }
        inputs[lang] = write_jsonl(tmp_path / f"{lang}.jsonl", texts)
    prepare_all(spark, inputs, tmp_path / "corpus", min_languages=1, align="id")
    rounds = watch_rounds(monkeypatch)
    run_on(monkeypatch, runner)
    train_planted(spark, tmp_path, tmp_path / "model", topics=4, sweeps=40, sweeps_per_round=8)
    sampled = [request.state.sampled_tokens for request, _ in rounds if request.sweeps]
    assert (set(sampled[:-1]), sampled[-1]) == ({200 * 2 * 40}, 1600 * 2 * 40)
    run_on(monkeypatch, "process")
    default = train_planted(spark, tmp_path, tmp_path / "default", topics=4, sweeps=None)
    assert default["training"]["phases"][-1]["sweeps"] == 0
    for name in ("model", "default"):
        cells = rows(tmp_path / name / "topic_words")
        assert sum(row["count"] for row in cells) == pytest.approx(1600 * 2 * 40)
        assert len({(row["topic"], row["word"][2]) for row in cells if row["count"] > 40}) == 4


def test_more_partitions_than_groups_and_one_language(spark, tmp_path):
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", {"a": "sun moon", "b": "", "c": "sun"})}
    prepare_all(spark, inputs, tmp_path / "corpus", min_tokens=0)
    train_planted(
        spark, tmp_path, tmp_path / "model", topics=1, sweeps=2, partitions=5, checkpoint_seconds=0
    )
    assert {row["word"]: row["count"] for row in rows(tmp_path / "model/topic_words")} == {
        "sun": 2,
        "moon": 1,
    }
    assert [row["weights"] for row in rows(tmp_path / "model/doc_topics")] == [[1.0]] * 3


def test_a_corpus_knows_its_size_from_its_manifest(spark, tmp_path):
    withheld = {"test_fraction": 0.2, "test_tokens": 0.1}
    prepare_all(spark, write_planted(tmp_path), tmp_path / "corpus", **withheld)
    sides = [row for row in rows(tmp_path / "corpus/documents") if row["split"] == "train"]
    groups, tokens = {row["group_id"] for row in sides}, sum(len(row["tokens"]) for row in sides)
    size = TrainingCorpus.open(LocalRunner(), str(tmp_path / "corpus")).size
    assert size == (len(groups), len(sides), tokens)


def test_the_command_trains_a_small_corpus_without_java_unless_a_master_is_named(
    planted, reference, tmp_path, monkeypatch
):
    def refuse(*_):
        raise InputError("Spark was asked for.")

    monkeypatch.setattr(session, "session", refuse)
    assert main(["train", *command(planted, tmp_path / "model")]) == 0
    assert model_of(tmp_path / "model") == reference
    assert main(["train", *command(planted, tmp_path / "two"), "--replicas=2"]) == 0
    assert main(["train", *command(planted, tmp_path / "named"), "--master=local[1]"]) == 2
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"model", "two"}


def test_another_seed_gives_another_model(spark, planted, reference, tmp_path):
    train_planted(spark, planted, tmp_path / "model", **SETTINGS | {"seed": 6})
    assert model_of(tmp_path / "model") != reference


@pytest.mark.slow
def test_spark_submit_on_one_generic_core_gives_the_same_model(planted, reference, tmp_path):
    submit = ["spark-submit", "--master", "local[1]", "--conf", "spark.ui.enabled=false"]
    submit += ["--driver-java-options", QUICK_JVM]
    subprocess.run(
        [*submit, ROOT / "jobs/train.py", *command(planted, tmp_path / "model")],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "SPARK_LOCAL_IP": "127.0.0.1"},
        check=True,
        capture_output=True,
    )
    assert model_of(tmp_path / "model") == reference


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(spark, planted, reference, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", QUICK_JVM)
    arguments = ["mlptm", "train", *command(planted, tmp_path / "model"), "--checkpoint-seconds=0"]
    with subprocess.Popen(arguments, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("model*/_checkpoints/*/manifest.json")):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)

    with pytest.raises(InputError, match="is unfinished"):
        topics(None, TopicsSettings(model=tmp_path / "model"))
    with pytest.raises(InputError, match=r"--seed was 5 and is now 6(.|\n)*--restart"):
        train_planted(spark, planted, tmp_path / "model", **SETTINGS | {"seed": 6})
    assert (
        train_planted(spark, planted, tmp_path / "model", **SETTINGS)["training"]["resumed_from"]
        > 0
    )
    assert model_of(tmp_path / "model") == reference
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["model"]


def test_a_run_that_loses_its_samples_goes_back_to_its_checkpoint(
    spark, planted, reference, tmp_path, monkeypatch
):
    synchronize, losses = Chain.synchronize, [10]

    def losing(self, request, result):
        synchronize(self, request, result)
        if losses and request.sweeps and request.sweeps.numbers[-1] > losses[0]:
            losses.pop()
            for persisted in spark.sparkContext._jsc.getPersistentRDDs().values():
                persisted.unpersist(True)

    monkeypatch.setattr(Chain, "synchronize", losing)
    run_on(monkeypatch, "spark")
    model = train_planted(spark, planted, tmp_path / "model", **SETTINGS, checkpoint_seconds=0)
    assert model["training"]["recoveries"] == 1
    assert model_of(tmp_path / "model") == reference


@pytest.mark.parametrize("goes_away", [False, True])
def test_tokens_stay_in_files_on_their_executor_unless_a_task_runs_elsewhere(
    spark, planted, reference, tmp_path, monkeypatch, goes_away
):
    local_dirs = spark.range(1).rdd.map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).first()
    folder, synchronize, kept = Path(local_dirs.split(",")[0]), Chain.synchronize, []

    def counting(self, request, result):
        synchronize(self, request, result)
        kept.append(len(files := list(folder.glob("mlptm-*"))))
        for file in files * (goes_away and len(kept) == 4):
            file.unlink()

    monkeypatch.setattr(Chain, "synchronize", counting)
    monkeypatch.setattr("mlptm_spark.training.placement._MIN_RESIDENT_TOKENS", 0)
    run_on(monkeypatch, "spark")
    model = train_planted(spark, planted, tmp_path / "model", **SETTINGS, checkpoint_seconds=0)
    assert model["training"]["recoveries"] == goes_away
    assert kept[-1] == (0 if goes_away else 2)  # the block and its sample
    assert not list(folder.glob("mlptm-*"))
    assert model_of(tmp_path / "model") == reference


def interrupt(spark, planted, output, monkeypatch, sweep, settings=SETTINGS):
    synchronize = Chain.synchronize

    def failing(self, request, result):
        if request.sweeps and request.sweeps.numbers[-1] > sweep:
            raise KeyboardInterrupt
        synchronize(self, request, result)

    with monkeypatch.context() as patch:
        patch.setattr(Chain, "synchronize", failing)
        with pytest.raises(KeyboardInterrupt):
            train_planted(spark, planted, output, **settings, checkpoint_seconds=0)


@pytest.mark.parametrize("runner", ["process", "spark"])
def test_a_run_resumes_where_its_sampling_starts(
    spark, planted, reference, tmp_path, monkeypatch, runner
):
    interrupt(spark, planted, tmp_path / "model", monkeypatch, sweep=21)
    run_on(monkeypatch, runner)
    assert (
        train_planted(spark, planted, tmp_path / "model", **SETTINGS)["training"]["resumed_from"]
        == 21
    )
    assert model_of(tmp_path / "model") == reference


def test_a_checkpoint_of_another_corpus_is_refused_until_restart(
    spark, planted, tmp_path, monkeypatch
):
    interrupt(spark, planted, tmp_path / "model", monkeypatch, sweep=21)
    prepare_all(spark, {"en": planted / "en.jsonl"}, tmp_path / "corpus")
    with pytest.raises(InputError, match="--corpus has changed"):
        train_planted(spark, tmp_path, tmp_path / "model", **SETTINGS)
    model = train_planted(spark, tmp_path, tmp_path / "model", topics=2, sweeps=1, restart=True)
    assert (model["languages"], model["training"]["resumed_from"]) == (["en"], 0)


def test_there_are_never_more_partitions_than_groups(spark, tmp_path, caplog):
    texts = write_jsonl(tmp_path / "en.jsonl", {"a": "sun moon", "b": "moon star"})
    prepare_all(spark, {"en": texts}, tmp_path / "corpus")
    paths = {"corpus": tmp_path / "corpus", "output": tmp_path / "model"}
    result = train(spark, TrainSettings(**paths, topics=2, sweeps=2, partitions=100_000))
    assert result["training"]["partitions"] == 2
    assert "using 2 partitions, not 100,000" in caplog.text
