import math
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, rows, write_jsonl, write_model
from scipy.spatial.distance import jensenshannon

import mlptm_spark as mlptm

STORED = ROOT / "tests/stored/ad0301f"
TEXTS = {
    "a": "La FARINE et le beurre, l'orbite",
    "b": "Les trains\nquittent la gare 1984",
    "c": "zzz",
    "d": "",
}


@pytest.fixture(scope="module")
def model():
    return mlptm.load(STORED / "model")


def test_mixtures_are_those_of_the_infer_job(spark, model, tmp_path, caplog):
    given = {"fr": write_jsonl(tmp_path / "fr.jsonl", TEXTS)}
    paths = {"model": STORED / "model", "output": tmp_path / "out"}
    mlptm.infer(spark, mlptm.InferSettings(**paths, input=given, mixture_mass=1))
    expected = np.zeros((len(TEXTS), len(model.topic_ids)))
    for mixture, row in zip(expected, rows(tmp_path / "out/doc_topics", "id"), strict=True):
        mixture[np.searchsorted(model.topic_ids, row["topics"]).astype(int)] = row["weights"]
    assert model.infer(TEXTS.values(), lang="FR") == pytest.approx(expected, abs=1e-9)
    assert expected.sum(axis=1) == pytest.approx([1, 1, 0, 0])
    assert "2 of 4 fr texts, such as 'zzz'" in caplog.text
    assert model.infer(TEXTS["a"], "fr") == pytest.approx(expected[0])
    many = model.infer([*TEXTS.values()] * 70 + ["\ud800 " + TEXTS["a"]], "fr")  # in batches
    assert many == pytest.approx(np.vstack([expected] * 70 + [expected[:1]]), abs=1e-9)
    assert model.infer([], "fr").shape == (0, 6)


def test_topics_are_those_of_the_topics_job(model):
    listed = mlptm.topics(None, mlptm.TopicsSettings(model=STORED / "model", top=3))["topics"]
    assert model.topics(3) == listed


def test_comparing_is_by_jensen_shannon(model):
    for english in ("flour and butter", "trains", "flour orbit trains"):
        distance = jensenshannon(model.infer(english, "en"), model.infer(TEXTS["a"], "fr"))
        expected = 1 - distance**2 / math.log(2)
        assert model.compare(english, TEXTS["a"], "en", "fr") == pytest.approx(expected, abs=1e-5)


def test_a_text_is_compared_with_each_of_a_list(model):
    english = ["flour and butter", "zzz", "trains"]
    alone = [model.compare(text, TEXTS["a"], "en", "fr") for text in english[::2]]
    expected = pytest.approx([alone[0], math.nan, alone[1]], nan_ok=True)
    assert model.compare(TEXTS["a"], english, "fr", "en") == expected
    assert model.compare(english, TEXTS["a"], "en", "fr") == expected
    assert model.compare(english, english[:2], "en").shape == (3, 2)


def test_a_language_may_be_spelled_otherwise_than_in_the_model(spark, tmp_path):
    folder = write_model(tmp_path / "model", {"zh_cn": {"a": [5, 0], "b": [0, 5]}})
    assert mlptm.load(folder).infer("b b", "zh-CN").argmax() == 1
    given = {"zh-CN": write_jsonl(tmp_path / "zh.jsonl", {"1": "a a"})}
    mlptm.infer(spark, mlptm.InferSettings(model=folder, input=given, output=tmp_path / "out"))
    (row,) = rows(tmp_path / "out/doc_topics")
    assert (row["lang"], row["topics"][0]) == ("zh_cn", 0)


def test_without_a_lexicon_translations_are_those_of_ti_and_cue(spark, model, tmp_path, caplog):
    pair = {"source": "fr", "target": "en", "top": 4}
    paths = {"model": STORED / "model", "output": tmp_path / "out"}
    mlptm.lexicon(spark, mlptm.LexiconSettings(**paths, **pair, method="ti+cue"))
    expected = [x for x in rows(tmp_path / "out/lexicon", "rank") if x["source_word"] == "farine"]
    found = model.translate("Farine", **pair)
    assert dict(found) == pytest.approx({x["target_word"]: x["score"] for x in expected})
    assert "no lexicon for fr and en" in caplog.text


def test_a_lexicon_translates_both_ways():
    model = mlptm.load(STORED / "model", lexicon=STORED / "lexicon")
    stored = [x for x in rows(STORED / "lexicon/lexicon", "rank") if x["source_word"] == "farine"]
    assert model.translate("farine", "fr", "en", 2) == [
        (x["target_word"], x["score"]) for x in stored[:2]
    ]
    assert model.translate("flour", "en", "fr")[0][0] == "farine"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda model: model.infer(["x"], "de"), "no language de. It was trained on en, fr"),
        (lambda model: model.infer(["x", None], "en"), "Text 1 is None"),
        (lambda model: model.compare("flour", "zzz", "en"), "'zzz' has no en word"),
        (lambda model: model.translate("zzz", "fr", "en"), "no fr word 'zzz'"),
        (lambda model: model.topics(0), "at least 1"),
        (lambda _: mlptm.load(STORED / "corpus"), "where a model is needed"),
    ],
)
def test_bad_arguments_are_named(model, use, message):
    with pytest.raises(mlptm.InputError, match=message):
        use(model)


def test_another_models_lexicon_is_refused(planted_model):
    with pytest.raises(mlptm.InputError, match="made with another model"):
        mlptm.load(planted_model, lexicon=STORED / "lexicon")


def test_spark_is_never_imported():
    program = (
        "import sys, mlptm_spark; model = mlptm_spark.load(sys.argv[1]);"
        "model.infer(['flour'], 'en'); model.translate('flour', 'en', 'fr');"
        "sys.exit('pyspark' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, STORED / "model"], check=True)


@pytest.mark.parametrize("name", mlptm.__all__)
def test_every_public_name_is_there(name):
    assert getattr(mlptm, name).__name__ == name
