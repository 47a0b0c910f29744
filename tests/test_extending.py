"""The three examples in docs/architecture.md work as they are printed."""

import re
from types import SimpleNamespace

import pytest
from helpers import PLANTED_TOPICS, ROOT, prepare_all, rows, write_planted

import mlptm_spark as mlptm
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.kinds import KINDS
from mlptm_spark.readers import sources
from mlptm_spark.training.train import train


@pytest.fixture(scope="module")
def examples():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    names = {"__name__": "examples"}
    for code in re.findall(r"^```py\n(.*?)^```", page, re.M | re.S):
        exec(code, names)
    return SimpleNamespace(**names)


def test_the_job_counts_the_words_of_the_format(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "FORMATS", (examples.Fortune, *sources.FORMATS))
    file = tmp_path / "en.fortune"
    file.write_bytes(b"One\r\nred planet orbit\r\n%%\r\nTwo\r\nmoon\r\n%%\r\n")
    settings = examples.CountSettings(input={"en": file}, output=tmp_path / "out", shortest=2)
    assert examples.summary(examples.count(LocalRunner(), settings)) == "Documents: 1"
    assert rows(tmp_path / "out/lengths") == [{"lang": "en", "id": "One", "length": 3}]


def test_the_kind_finds_planted_topics_and_numbers_them_as_asked(examples, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "nmf", examples.KINDS[0])
    prepare_all(None, write_planted(tmp_path), tmp_path / "corpus")
    paths = {"corpus": tmp_path / "corpus", "output": tmp_path / "model"}
    settings = examples.NmfSettings(kind="nmf", topics=PLANTED_TOPICS, first_new_topic=10, **paths)
    assert train(LocalRunner(), settings)["next_topic"] == 10 + PLANTED_TOPICS

    topics = mlptm.topics(None, mlptm.TopicsSettings(model=paths["output"], top=3))["topics"]
    assert sorted(topic["topic"] for topic in topics) == list(range(10, 10 + PLANTED_TOPICS))
    planted = [
        {re.search(r"\d", word)[0] for words in topic["words"].values() for word in words}
        for topic in topics
    ]
    assert sorted(map(tuple, planted)) == [(str(k),) for k in range(PLANTED_TOPICS)]
