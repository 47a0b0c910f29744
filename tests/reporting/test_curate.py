import csv
import json

import pytest
from helpers import ROOT, manifest, rows, write_jsonl, write_model, write_planted

import mlptm_spark as mlptm
from mlptm_spark import InputError, load

EDITS = 'Hide = 3\n[labels]\n0 = "=Zero"\n1 = { EN = "One", French = "Un" }\n'


def curated(model, folder, edits, name="curated"):
    (file := folder / "edits.toml").write_text(edits, "utf-8-sig")
    mlptm.curate(None, mlptm.CurateSettings(model=model, edits=file, output=folder / name))
    return folder / name


def labels(model, lang="fr"):
    return {topic["topic"]: topic["labels"][lang] for topic in load(model).topics()}


def test_labels_and_hiding_keep_the_fingerprint_and_reach_the_outputs(
    spark, planted, planted_model, tmp_path
):
    model = curated(planted_model, tmp_path, EDITS)
    assert manifest(model)["fingerprint"] == manifest(planted_model)["fingerprint"]
    expected = {0: "=Zero", 1: "Un", 2: labels(planted_model)[2]}
    assert labels(model) == expected

    mlptm.export(None, mlptm.ExportSettings(model=model, format="csv", output=tmp_path / "e"))
    lines = csv.DictReader((tmp_path / "e/topic_words.csv").read_text("utf-8-sig").splitlines())
    assert {x["label"] for x in lines if x["lang"] == "fr"} == {"'=Zero", "Un", expected[2]}

    inputs = {"fr": planted / "fr.jsonl"}
    mlptm.infer(None, mlptm.InferSettings(model=model, input=inputs, output=tmp_path / "i"))
    assert {k for row in rows(tmp_path / "i/doc_topics") for k in row["topics"]} == {0, 1, 2}
    named = {x["topic"]: x["label"] for x in rows(tmp_path / "i/topic_labels") if x["lang"] == "fr"}
    assert named == expected

    described = mlptm.MultilingualLDAModel.fromFolder(model).describeTopics().collect()
    assert {row.topicId: row.label for row in described if row.lang == "fr"} == expected

    again = curated(model, tmp_path, 'show = [3]\n[labels]\n0 = ""', "again")
    assert labels(again) == labels(planted_model) | {1: "Un"}


def test_a_merge_adds_up_counts_priors_and_weights(tmp_path):
    stored = ROOT / "tests/stored/ad0301f/model"
    model = curated(stored, tmp_path, 'merge = [[4, 1]]\n[labels]\n1 = "Both"')
    assert manifest(model)["fingerprint"] != manifest(stored)["fingerprint"]
    assert labels(model)[4] == "Both"

    def sums(folder, heirs):
        cells = [("alpha", x["topic"], x["alpha"]) for x in rows(folder / "topics")]
        cells += [
            (x["lang"] + x["word"], x["topic"], x["count"]) for x in rows(folder / "topic_words")
        ]
        for row in rows(folder / "doc_topics"):
            assert row["weights"] == sorted(row["weights"], reverse=True)
            cells += [
                (row["group_id"], *x) for x in zip(row["topics"], row["weights"], strict=True)
            ]
        found = {}
        for name, topic, value in cells:
            key = (name, heirs.get(topic, topic))
            found[key] = found.get(key, 0) + value
        return found

    assert sums(model, {}) == pytest.approx(sums(stored, {1: 4}))


def test_a_model_that_starts_from_a_curated_one_keeps_its_edits(planted, planted_model, tmp_path):
    model = curated(planted_model, tmp_path, f"merge = [0, 2]\n{EDITS}")
    paths = {"corpus": planted / "corpus", "start_from": model, "output": tmp_path / "next"}
    mlptm.train(None, mlptm.TrainSettings(**paths, topics=4, sweeps=4))
    assert labels(tmp_path / "next") == {0: "=Zero", 1: "Un"}


def test_edits_survive_a_refresh(tmp_path):
    inputs = write_planted(tmp_path)
    (tmp_path / "edits.toml").write_text(f"merge = [[0, 2]]\n{EDITS}")
    (config := tmp_path / "pipeline.toml").write_text(
        '[refresh]\noutput = "out"\nskip_report = true\nskip_gate = true\n'
        '[prepare]\ninput = { en = "en.jsonl", fr = "fr.jsonl" }\ntokenizer = "whitespace"\n'
        'max_df = 1.0\n[train]\ntopics = 4\nsweeps = 30\n[curate]\nedits = "edits.toml"\n[topics]\n'
    )
    seen = []
    for version in (1, 2):
        assert mlptm.refresh(None, mlptm.RefreshSettings(config=config))["version"] == version
        assert labels(tmp_path / "out") == {0: "=Zero", 1: "Un"}
        listing = manifest(tmp_path / f"out/versions/{version:06}/topics")["topics"]
        seen.append({x["label"]: {word[2] for word in x["words"]["en"]} - {"a"} for x in listing})
        write_jsonl(inputs["en"], [*map(json.loads, inputs["en"].read_text().splitlines())][5:])
    assert seen[0] == seen[1]


def test_run_makes_again_what_shows_a_changed_label(planted_model, tmp_path):
    (config := tmp_path / "a.toml").write_text(
        f'[curate]\nmodel = "{planted_model}"\nedits = "edits.toml"\n[topics]\n'
    )
    for label in ("Old", "Newer"):
        (tmp_path / "edits.toml").write_text(f'[labels]\n0 = "{label}"')
        mlptm.run(None, mlptm.RunSettings(config=config, output=tmp_path / "out", overwrite=True))
        assert label in {row["label"] for row in rows(tmp_path / "out/topics/top_words")}


def test_the_same_edits_are_refused_for_a_model_with_other_topics(tmp_path):
    (edits := tmp_path / "edits.toml").write_text("hide = [0]")

    def curate(name, counts):
        model = write_model(tmp_path / name, {"en": counts})
        mlptm.curate(
            None,
            mlptm.CurateSettings(model=model, edits=edits, output=tmp_path / "out", overwrite=True),
        )

    curate("first", {"junk": [1, 0], "sport": [0, 1]})
    curate("same", {"junk": [2, 0], "sport": [0, 3]})
    with pytest.raises(InputError, match="topic 0 was junk, and now is sport"):
        curate("other", {"junk": [0, 1], "sport": [1, 0]})


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ("", "has no edit"),
        ("hid = [1]", "Did you mean hide"),
        ("hide = [9]", "no topic 9"),
        ("hide = [1.5]", "no topic's id"),
        ("hide = [0, 1, 2, 3]", "hides every topic"),
        ("merge = [[1]]", "two topics or more"),
        ("merge = [[0, 1], [1, 2]]", "in two merges"),
        ("merge = [[0, 1]]\nhide = [1]", "hidden, and merged"),
        ('[labels]\n0 = "A"\nhide = [1]', "Move it above"),
        ('[labels]\n0 = { ja = "A" }', "a label in ja"),
        ("[labels]\n0 = A", "not valid TOML"),
    ],
)
def test_a_bad_edit_is_named_with_its_cause(planted_model, tmp_path, edits, message):
    with pytest.raises(InputError, match=f"edits.toml.*{message}"):
        curated(planted_model, tmp_path, edits)
    assert not (tmp_path / "curated").exists()
