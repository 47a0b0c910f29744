import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# On tiny tables Spark spends its time on planning and code generation. The tests that start a
# process of their own keep Spark's defaults; `engine/test_same_tables.py` runs every job so.
FOR_TINY_TABLES = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.ui.explainMode": "simple",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.python.daemon.module": "warm_daemon",
    "spark.executorEnv.PYTHONPATH": str(Path(__file__).parent),
}
# One process compiles the kernels while the other needs none. The slow files follow, so that no
# process is left alone with one at the end.
FIRST = """
samplers clusters alignment same_tables own_process several_cores train manual estimator
""".split()


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(FIRST)))


@pytest.fixture(scope="session")
def spark():
    from mlptm_spark.engine.spark import session

    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(session, "_DEFAULTS", session._DEFAULTS | FOR_TINY_TABLES)
            patch.setenv("MLPTM_CLASS_ARCHIVE", "off")
            started = stack.enter_context(session.session("local[2]", light=True))
        yield started


@pytest.fixture(scope="session")
def real_data():
    if "MLPTM_REAL_DATA" not in os.environ:
        pytest.skip("set MLPTM_REAL_DATA to a folder of real dumps and articles")
    return Path(os.environ["MLPTM_REAL_DATA"])


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A prepared corpus of known topics in three languages, with a fifth of its groups withheld."""
    from helpers import prepare_all, write_planted

    folder = tmp_path_factory.mktemp("planted")
    prepare_all(None, write_planted(folder), folder / "corpus", test_fraction=0.2)
    return folder


@pytest.fixture(scope="session")
def planted_model(planted):
    from mlptm_spark import TrainSettings, train

    settings = TrainSettings(
        corpus=planted / "corpus", output=planted / "model", topics=4, sweeps=60
    )
    train(None, settings)
    return planted / "model"


@pytest.fixture
def site(monkeypatch):
    from dump_site import serving

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as started:
        yield started


@pytest.fixture(scope="session")
def untidy(tmp_path_factory):
    """The files of untidy.py, their corpus by the defaults, and a model of their three subjects."""
    from untidy import write_untidy

    from mlptm_spark import PrepareSettings, TrainSettings, prepare, train

    folder = tmp_path_factory.mktemp("untidy")
    prepare(None, PrepareSettings(input=write_untidy(folder), output=folder / "corpus"))
    train(
        None, TrainSettings(corpus=folder / "corpus", output=folder / "model", topics=3, sweeps=60)
    )
    return folder


@pytest.fixture(scope="session")
def planted_trends(planted_model, tmp_path_factory):
    """Planted topic 0 rises over six months, and French has none of topic 1."""
    import numpy as np
    import pandas as pd

    from mlptm_spark import TrendsSettings, trends

    folder = tmp_path_factory.mktemp("trends")
    random = np.random.default_rng(0)
    rows = []
    for n in range(1800):
        lang = ("en", "fr")[n % 2]
        month = 1 + n // 300
        odds = np.array([0.3 * month, 0.8 * (lang == "en"), 4, 4])
        topic = random.choice(4, p=odds / odds.sum())
        text = " ".join(f"{lang}{topic}x{word}" for word in random.integers(1, 12, 20))
        rows.append({"id": n, "lang": lang, "Date": pd.Timestamp(2024, month, 9), "text": text})
    pd.DataFrame(rows).to_parquet(folder / "news.parquet")
    paths = {"input": {"auto": folder / "news.parquet"}, "output": folder / "trends"}
    trends(None, TrendsSettings(model=planted_model, by=["lang", "date:month"], **paths))
    return folder


@pytest.fixture(scope="session")
def unaligned(tmp_path_factory):
    """The stories of world.py with no counterparts, and a dictionary of a third of their words."""
    from helpers import prepare_all
    from world import WORDS, stories, write_stories

    folder = tmp_path_factory.mktemp("unaligned")
    found = {lang: stories(seed, [1] * 200)[lang] for seed, lang in enumerate(WORDS)}
    files = write_stories(folder, "train", found)
    prepare_all(None, files, folder / "corpus", align="none", test_fraction=0.1)
    pairs = list(zip(WORDS["fr"], WORDS["en"], strict=True))[::3]
    (folder / "fr-en.tsv").write_text("".join(f"{fr}\t{en}\n" for fr, en in pairs))
    return folder


@pytest.fixture(scope="module")
def browser():
    from browser import CHROMIUM, chromium

    if CHROMIUM is None:
        pytest.skip("install Chromium to test the pages")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it logged no error and asked for nothing."""
    page = browser.new_page()
    page.set_default_timeout(20_000)
    faults = []
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))

    def visit(file, fragment="", width=1280, drawn=None):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(file.as_uri() + fragment)
        if drawn:
            page.wait_for_selector(f"{drawn}[aria-busy=false]")
        return page

    yield visit
    page.close()
    assert not faults
