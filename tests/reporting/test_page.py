"""The report in a real browser."""

import json

import pandas as pd
import pytest
from browser import CHROMIUM, chromium
from helpers import PLANTED_LANGUAGES, prepare_all, write_jsonl, write_model
from numpy import log

from mlptm_spark import ReportSettings, TrainSettings, report, train

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="install Chromium to test the report")
TITLE = "</script><b>x {{ data }} <!--"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it logged no error and asked for nothing."""
    page, faults = browser.new_page(), []
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))

    def visit(file):
        page.goto(file.as_uri())
        page.wait_for_selector("#topic-count[aria-busy=false]")
        return page

    yield visit
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def folder(spark, planted, planted_model, tmp_path_factory):
    """A symmetric model that goes on from the planted one, with titles."""
    folder, inputs = tmp_path_factory.mktemp("report"), {}
    for lang in PLANTED_LANGUAGES:
        rows = map(json.loads, (planted / f"{lang}.jsonl").read_text().splitlines())
        inputs[lang] = write_jsonl(folder / f"{lang}.jsonl", [x | {"title": TITLE} for x in rows])
    prepare_all(spark, inputs, folder / "corpus")
    paths = {"corpus": folder / "corpus", "output": folder / "model", "start_from": planted_model}
    train(spark, TrainSettings(**paths, kind="symcorrlda", sweeps=10))
    report(spark, ReportSettings(model=folder / "model", output=folder / "report.html", top=8))
    return folder


def words(page, lang):
    return page.locator(f"#words [data-lang={lang}] bdi").all_text_contents()


def selected(page):
    return int(page.text_content("#topic-title").split()[1])


def mark(page, topic):
    """Where the topic is drawn on the map."""
    place = """topic => {
        const [x, y] = data.topics[topic].at, { frame } = Bokeh.index.roots[0];
        return { x: frame.x_scale.compute(x), y: frame.y_scale.compute(y) };
    }"""
    return page.evaluate(place, topic)


def test_a_topic_is_chosen_by_search_list_keys_and_map(visit, folder):
    page = visit(folder / "report.html")
    page.fill("#search", " FR2X5")
    assert all("2" in word[:3] or word == "shared2" for word in words(page, "en"))
    page.fill("#search", "zzz")
    assert page.text_content("#found") == "No word matches zzz"
    page.fill("#search", "")
    page.select_option("#order", "id")
    page.click("#topics li:nth-child(3)")
    assert selected(page) == 2
    for key, topic in (("ArrowUp", 1), ("End", 3), ("ArrowDown", 3), ("Home", 0)):
        page.keyboard.press(key)
        assert selected(page) == topic
    for topic in (3, 1, 2, 0):
        page.wait_for_timeout(400)  # or it would be a double click
        page.click("#map", position=mark(page, topic))
        assert selected(page) == topic


def test_titles_show_as_typed_beside_the_topics_facts(visit, folder):
    page = visit(folder / "report.html")
    assert page.locator("#articles bdi[lang=en]").all_text_contents() == [TITLE] * 5
    assert "pivot share" in page.text_content("#words")
    assert "coherence en-fr" in page.text_content("#topic-facts")
    assert "kept their meaning: 4" in page.text_content("#drift")
    assert "200 for training" in page.text_content("#prepared")
    assert str(folder) not in (folder / "report.html").read_text("utf-8")


def test_the_slider_ranks_by_relevance(visit, tmp_path):
    counts = {f"w{n}": [n + 1, n * n * 7 % 101 + 1] for n in range(60)}
    model = write_model(tmp_path / "model", {"en": counts})
    report(None, ReportSettings(model=model, output=tmp_path / "r.html", top=6))
    page, table = visit(tmp_path / "r.html"), pd.DataFrame(counts).T
    own, overall = table[selected(page)], table.sum(axis=1) / table.to_numpy().sum()
    page.focus("#relevance")
    for key, weight in (("End", 1), ("Home", 0), ("ArrowRight", 0.05)):
        page.keyboard.press(key)
        probability = own / own.sum()
        relevance = weight * log(probability) + (1 - weight) * log(probability / overall)
        assert list(relevance[words(page, "en")]) == pytest.approx(list(relevance.nlargest(6)))


def test_every_row_of_a_long_list_has_its_words_when_it_is_seen(visit, tmp_path):
    counts = {f"w{n}": [(100 - n) * (n == k) for k in range(60)] for n in range(60)}
    model = write_model(tmp_path / "model", {"en": counts})
    report(None, ReportSettings(model=model, output=tmp_path / "r.html"))
    page = visit(tmp_path / "r.html")
    page.locator("#option-50").scroll_into_view_if_needed()
    assert page.text_content("#option-50 .line") == "w50"


def test_words_of_any_script_stay_text_and_fit_a_phone(visit, tmp_path):
    markup = "<a/href=x><img/src=x>"
    counts = {
        "ar": {"كتاب": [9, 1, 0], "مدرسة": [3, 9, 0]},
        "en": {markup: [90, 0, 0], "é" * 50: [1, 9, 0]},
        "ja": {"京都": [9, 0, 0], "寺院": [0, 9, 0]},
    }
    model = write_model(tmp_path / "model", counts)
    report(None, ReportSettings(model=model, output=tmp_path / "r.html"))
    page = visit(tmp_path / "r.html")
    assert words(page, "en")[0] == markup
    page.hover("#map", position=mark(page, 0))
    assert markup in page.text_content("[role=tooltip]")
    assert page.get_attribute("#words [data-lang=ar] ol", "dir") == "rtl"
    page.fill("#search", "寺")
    assert selected(page) == 1
    page.set_viewport_size({"width": 340, "height": 700})
    visit(tmp_path / "r.html")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
