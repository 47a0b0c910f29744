import numpy as np
import pytest
from helpers import prepare_all, rows, write_jsonl
from watching import run_on

from mlptm_spark import InputError, TrainSettings, train
from mlptm_spark.training.gibbs.chain import Chain


def corpus_of(folder, subjects):
    """Each group has one subject, whose words are such as `en2x5`."""
    folder.mkdir()
    random, inputs = np.random.default_rng(0), {}
    for lang in ("en", "fr"):
        documents = {
            f"{k}-{n}": " ".join(f"{lang}{k}x{w}" for w in random.integers(20, size=40))
            for k in subjects
            for n in range(30)
        }
        inputs[lang] = write_jsonl(folder / f"{lang}.jsonl", documents)
    prepare_all(None, inputs, folder / "corpus", align="id")
    return folder / "corpus"


def topic_of_subject(model):
    mixtures = rows(model / "doc_topics")
    found = {(int(row["group_id"].partition("-")[0]), row["topics"][0]) for row in mixtures}
    by_word = {row["word"]: row["topic"] for row in rows(model / "topic_words", "count")}
    assert found == {(int(word[2]), topic) for word, topic in by_word.items()}
    assert len(found) == len(dict(found)) == len({topic for _, topic in found})
    return dict(found)


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """A model of the subjects 0 to 3, and a corpus in which 4 has taken the place of 0."""
    folder = tmp_path_factory.mktemp("inheritance")
    corpus = corpus_of(folder / "old", range(4))
    options = {"topics": 4, "sweeps": 30, "first_new_topic": 10}
    train(None, TrainSettings(corpus=corpus, output=folder / "model", **options))
    return {"start_from": folder / "model", "corpus": corpus_of(folder / "new", range(1, 5))}


def test_a_learned_number_of_topics_gives_a_new_subject_a_new_id(changed, tmp_path):
    result = train(None, TrainSettings(**changed, kind="npsymcorrlda", output=tmp_path / "m"))
    before, after = topic_of_subject(changed["start_from"]), topic_of_subject(tmp_path / "m")
    assert [after[k] for k in (1, 2, 3)] == [before[k] for k in (1, 2, 3)]
    assert result["next_topic"] > after[4] >= 14
    drift = result["drift"]
    assert (drift["topics"]["kept"], drift["topics"]["went"]) == (3, [before[0]])
    assert after[4] in drift["topics"]["appeared"]
    assert drift["words"] == {"appeared": 40, "went": 40}
    assert drift["groups"] == {"appeared": 30, "went": 30}
    assert {row["topic"] for row in rows(tmp_path / "m/topic_pivots")} >= set(after.values())


def test_a_fixed_number_keeps_its_ids_and_resumes_alike(changed, tmp_path, monkeypatch):
    def trained(name, **options):
        return train(None, TrainSettings(**changed, sweeps=20, output=tmp_path / name, **options))

    def dying(chain):
        if chain.state.sweeps:
            raise KeyboardInterrupt
        return original(chain)

    whole, original = trained("whole"), Chain.next_request
    drifted = topic_of_subject(changed["start_from"])[0]
    assert whole["drift"]["topics"] == {"kept": 3, "drifted": [drifted], "appeared": [], "went": []}
    with monkeypatch.context() as patch:
        patch.setattr(Chain, "next_request", dying)
        with pytest.raises(KeyboardInterrupt):
            trained("resumed", checkpoint_seconds=0)
    resumed = trained("resumed")
    assert resumed["training"]["resumed_from"] > 0
    assert resumed["fingerprint"] == whole["fingerprint"]


def test_another_number_of_topics_is_refused(changed, tmp_path):
    with pytest.raises(InputError, match=r"--topics is 5, and .* has 4"):
        train(None, TrainSettings(**changed, topics=5, output=tmp_path / "m"))


def test_a_warm_start_on_spark_gives_what_one_process_gives(spark, changed, tmp_path, monkeypatch):
    options = {**changed, "sweeps": 4, "partitions": 2, "replicas": 2}
    run_on(monkeypatch, "process")
    alone = train(spark, TrainSettings(**options, output=tmp_path / "alone"))
    run_on(monkeypatch, "spark", executors=2)
    spread = train(spark, TrainSettings(**options, output=tmp_path / "spread"))
    assert (spread["fingerprint"], spread["drift"]) == (alone["fingerprint"], alone["drift"])
    assert rows(tmp_path / "spread/drift") == rows(tmp_path / "alone/drift")
