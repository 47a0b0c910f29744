"""`curate`'s split of a topic."""

import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import PLANTED_LANGUAGES, manifest, rows

import mlptm_spark as mlptm
from mlptm_spark import InputError, load


def curated(model, output, edits, **options):
    (file := output.with_suffix(".toml")).write_text(edits)
    mlptm.curate(None, mlptm.CurateSettings(model=model, edits=file, output=output, **options))
    return output


def vectors(model):
    """By topic, its words' counts, and its weights in the groups."""
    words, groups = {}, {}
    for row in rows(model / "topic_words"):
        words.setdefault(row["topic"], Counter())[row["lang"], row["word"]] = row["count"]
    for row in rows(model / "doc_topics"):
        assert row["weights"] == sorted(row["weights"], reverse=True)
        for topic, weight in zip(row["topics"], row["weights"], strict=True):
            groups.setdefault(topic, Counter())[row["group_id"]] = weight
    return words, groups


def cosine(a, b):
    return sum(a[x] * b[x] for x in a) / np.prod([np.linalg.norm([*x.values()]) for x in (a, b)])


@pytest.mark.parametrize(
    "steps", [["merge = [1, 3]", "split = { 1 = 2 }"], ["merge = [1, 3]\n[Split]\n3 = 2"]]
)
def test_splitting_a_merged_topic_gives_both_back(planted_model, tmp_path, steps):
    model = planted_model
    for number, edits in enumerate(steps):
        model = curated(model, tmp_path / f"step{number}", edits)
    topics = rows(model / "topics", "topic")
    assert [(x["topic"], x["parent"]) for x in topics] == [(0, None), (2, None), (4, 1), (5, 1)]
    assert manifest(model)["next_topic"] == 6
    assert manifest(model)["fingerprint"] != manifest(planted_model)["fingerprint"]
    alpha = sum(row["alpha"] for row in rows(planted_model / "topics"))
    assert sum(row["alpha"] for row in topics) == pytest.approx(alpha)
    for before, after in zip(vectors(planted_model), vectors(model), strict=True):
        assert (after[0], after[2]) == (before[0], before[2])
        assert dict(after[4] + after[5]) == pytest.approx(dict(before[1] + before[3]))
        for topic in (1, 3):
            assert max(cosine(before[topic], after[part]) for part in (4, 5)) > 0.98
    for topic in load(model).topics(top=8):
        words = [word for lang in PLANTED_LANGUAGES for word in topic["words"][lang]]
        assert len({word.removeprefix("shared")[:3][-1] for word in words}) == 1


def test_parts_keep_their_parent_in_later_models_and_other_topics_their_stability(
    planted, tmp_path
):
    def train(name, **options):
        paths = {"corpus": planted / "corpus", "output": tmp_path / name}
        mlptm.train(None, mlptm.TrainSettings(**paths, kind="symcorrlda", topics=2, **options))
        return tmp_path / name

    first = train("first", runs=2, sweeps=30)
    split = curated(first, tmp_path / "split", "split = { 0 = 2 }\nhide = [0]")
    assert [x["stability"] is None for x in rows(split / "topics", "topic")] == [False, True, True]
    assert [topic["topic"] for topic in load(split).topics()] == [1]
    pivots = [sum(row["tokens"] for row in rows(x / "topic_pivots")) for x in (first, split)]
    assert pivots[1] == pytest.approx(pivots[0], abs=3)
    later = train("later", start_from=split, sweeps=3)
    assert [row["parent"] for row in rows(later / "topics", "topic")] == [None, 0, 0]


def test_without_counterparts_the_parts_are_subjects_and_not_languages(unaligned, tmp_path):
    paths = {"corpus": unaligned / "corpus", "output": tmp_path / "model"}
    dictionary = f"fr-en={unaligned}/fr-en.tsv"
    mlptm.train(None, mlptm.TrainSettings(**paths, dictionary=dictionary, topics=1, sweeps=5))
    words, _ = vectors(curated(tmp_path / "model", tmp_path / "split", "split = { 0 = 2 }"))
    pairs = [line.split("\t") for line in (unaligned / "fr-en.tsv").read_text().splitlines()]
    sides = [[words[1][x] > words[2][x] for x in (("fr", fr), ("en", en))] for fr, en in pairs]
    assert np.mean([fr == en for fr, en in sides]) > 0.85
    assert 0.15 < np.mean(sides) < 0.85


def test_a_fitted_model_splits_in_memory():
    random = np.random.default_rng(0)
    texts = [" ".join(f"s{n % 2}w{x}" for x in random.integers(9, size=20)) for n in range(60)]
    model = mlptm.fit(texts, lang="en", topics=1, tokenizer="whitespace", max_df=1.0, sweeps=3)
    assert model.split(0).topic_table()["parent"].tolist() == [0, 0]
    found = model.transform(texts)["topic"]
    assert {len(set(found[::2])), len(set(found[1::2]))} == {1}
    assert found[0] != found[1]


def test_a_split_says_when_it_lacks_the_corpus(planted, planted_model, tmp_path):
    moved = shutil.copytree(planted_model, tmp_path / "moved")
    with pytest.raises(InputError, match=r"needs the corpus.*--corpus"):
        curated(moved, tmp_path / "split", "split = { 0 = 2 }")
    split = curated(moved, tmp_path / "split", "split = { 0 = 2 }", corpus=planted / "corpus")
    assert manifest(split)["topics"] == 5


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ("split = [1]", "split takes each topic's number of parts"),
        ("split = { 1 = 1 }", "can have 2 to 1,000 parts, not 1"),
        ("split = { 1 = 900 }", "too few to split into 900"),
        ("split = { 9 = 2 }", "no topic 9"),
        ("[split]\n1 = 2\nhide = [0]", "Move it above"),
        ("split = { 1 = 2 }\nhide = [5]", "does not exist until its split"),
        ('split = { 1 = 2 }\nlabels = { 1 = "One" }', "nothing would have its label"),
        ("merge = [0, 1]\nsplit = { 0 = 2, 1 = 2 }", "another that is split too"),
    ],
)
def test_a_bad_split_is_named_with_its_cause(planted_model, tmp_path, edits, message):
    with pytest.raises(InputError, match=message):
        curated(planted_model, tmp_path / "split", edits)
    assert not (tmp_path / "split").exists()
