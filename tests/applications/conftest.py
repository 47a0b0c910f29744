import pytest
from helpers import prepare_all
from world import PAIRS, stories, write_stories

import mlptm_spark as mlptm


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A corpus, two models, the first one's lexicon, and new stories as `pairs.LANG.jsonl`."""
    folder = tmp_path_factory.mktemp("world")
    corpus = folder / "corpus"
    prepare_all(None, write_stories(folder, "train", stories(1, [1] * 400)), corpus)
    write_stories(folder, "pairs", PAIRS)
    for name, topics in (("model", 8), ("other-model", 12)):
        settings = mlptm.TrainSettings(
            corpus=corpus, output=folder / name, topics=topics, sweeps=30
        )
        mlptm.train(None, settings)
    paths = {"model": folder / "model", "corpus": corpus, "output": folder / "lexicon"}
    mlptm.lexicon(None, mlptm.LexiconSettings(source="fr", target="en", **paths))
    return folder


@pytest.fixture
def job(world, tmp_path):
    """Runs a job with the world's model and lexicon, into a folder of the test's."""

    def run(name, output="out", **options):
        settings = getattr(mlptm, f"{name.title()}Settings")
        usual = {"model": world / "model", "output": tmp_path / output, "overwrite": True}
        if name != "lexicon":
            usual["lexicon"] = world / "lexicon"
        return getattr(mlptm, name)(None, settings(**usual | options))

    return run


@pytest.fixture
def en(world):
    return {"en": world / "pairs.en.jsonl"}


@pytest.fixture
def fr(world):
    return {"fr": world / "pairs.fr.jsonl"}


@pytest.fixture
def small_blocks(monkeypatch):
    """After a call, a collection of the world's size takes several blocks."""
    return lambda size=10: monkeypatch.setattr(
        "mlptm_spark.applications.common.collection.BLOCK_DOCUMENTS", size
    )
