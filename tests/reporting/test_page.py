"""The report and the page of trends, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import write_model
from report_pages import MARKUP, selected
from untidy import topic_with

from mlptm_spark import ReportSettings, TrainSettings, load, report, train


@pytest.fixture(scope="module")
def real(untidy, tmp_path_factory):
    """A symmetric model that goes on from the untidy corpus's, and its report."""
    folder = tmp_path_factory.mktemp("report")
    paths = {
        "corpus": untidy / "corpus",
        "output": folder / "model",
        "start_from": untidy / "model",
    }
    train(None, TrainSettings(**paths, kind="symcorrlda", sweeps=10))
    report(None, ReportSettings(model=folder / "model", output=folder / "report.html", top=8))
    return folder / "report.html"


def words(page, lang):
    return page.locator(f"#words [data-lang={lang}] ol bdi").all_text_contents()


def mark(page, topic):
    """Where the topic is drawn on the map."""
    place = """topic => {
        const [x, y] = data.topics[topic].at, { frame } = drawn.get("map").view;
        return { x: frame.x_scale.compute(x), y: frame.y_scale.compute(y) };
    }"""
    return page.evaluate(place, topic)


def test_a_topic_is_chosen_by_list_keys_and_map(visit, real):
    page = visit(real, drawn="#map")
    page.select_option("#order", "id")
    page.click("#topics li:nth-child(3)")
    assert selected(page) == 2
    for key, topic in (("ArrowUp", 1), ("End", 2), ("ArrowDown", 2), ("Home", 0)):
        page.keyboard.press(key)
        assert selected(page) == topic
    page.hover("#map", position=mark(page, 1))
    assert page.inner_text("#tooltip").startswith("1 ")
    page.click("#map", position=mark(page, 1))
    page.wait_for_selector("#topic-title:has-text('Topic 1')")


def test_a_topic_has_a_link_and_back_restores_the_topic_and_the_controls(visit, six):
    page = visit(six, "#topic=5&flat=1")
    assert selected(page) == 5
    page.click("#option-6")
    assert page.get_attribute("#topic-link", "href") == "#topic=6&flat=1"
    page.locator("#search").press_sequentially("mail")
    page.check("#flagged")
    for topic, query, count in ((2, "mail", 1), (6, "", 60), (5, "", 60)):
        page.go_back()
        assert (selected(page), page.input_value("#search")) == (topic, query)
        assert (page.is_checked("#flagged"), page.locator("#topics li").count()) == (False, count)


def test_six_languages_have_names_can_be_chosen_and_leave_room_for_the_list(visit, six):
    page = visit(six, "#flat=1")
    assert page.locator("#topics li").nth(11).bounding_box()["y"] < 690
    for name in ("Arabic", "English", "Korean", "Russian"):
        page.get_by_label(name, exact=True).uncheck()
    assert page.locator("#words h3").all_text_contents() == ["French", "Japanese"]
    assert page.text_content("#option-50 .line").startswith("fr50x")
    page.reload()
    assert page.locator("#words h3").count() == 2


def test_examples_are_marked_passages_with_links_in_each_language(visit, real):
    topic = topic_with(load(real.parent / "model").topics(), "garlic")
    page = visit(real, f"#topic={topic['topic']}")
    for lang in ("en", "fr"):
        own = page.locator(f"#examples [data-lang={lang}]")
        marked = own.locator("mark").all_text_contents()
        assert len(marked) > 10
        assert set(marked) <= set(topic["spellings"][lang])
        assert (
            own.locator("a").first.get_attribute("href").startswith(f"https://example.org/{lang}/")
        )
        assert own.locator("figcaption").first.inner_text().startswith(f"{lang} <b>")
    assert "huile d'olive" in page.inner_text("#words [data-lang=fr] .phrases")
    assert "--skip-passages" in page.inner_text("#about")
    assert "javascript:alert" not in real.read_text("utf-8")


def test_figures_and_reasons_are_explained(visit, real):
    page = visit(real)
    page.click("#help summary")
    terms = page.locator("#help dt:visible").all_text_contents()
    assert {"Coherence", "Relevance λ", "Weight", "Pivot share"} <= set(terms)
    assert "dropped because many documents repeat them" in page.inner_text("#prepared")
    assert "kept their meaning: 3" in page.inner_text("#drift")
    assert str(real.parent) not in real.read_text("utf-8")


def test_a_topic_has_one_warning_of_a_kind(visit, six):
    (warning,) = visit(six, "#topic=9").locator("#topic-flags p").all_text_contents()
    assert "rare in Arabic, French, Japanese, Korean and Russian" in warning


def test_related_topics_take_the_keyboard_and_reordering_keeps_the_selection(visit, tmp_path):
    counts = {"aa": [9, 0, 5], "bb": [0, 99, 0], "cc": [1, 0, 20]}
    model = write_model(tmp_path / "model", {"en": counts})
    report(None, ReportSettings(model=model, output=tmp_path / "r.html"))
    page = visit(tmp_path / "r.html", "#topic=0")
    page.press("#related a", "Enter")
    assert (selected(page), page.evaluate("document.activeElement.id")) == (2, "topic-title")
    page.select_option("#order", "id")
    assert selected(page) == 2


def test_the_slider_ranks_by_relevance(visit, tmp_path):
    counts = {f"w{n}": [n + 1, n * n * 7 % 101 + 1] for n in range(60)}
    model = write_model(tmp_path / "model", {"en": counts})
    report(None, ReportSettings(model=model, output=tmp_path / "r.html", top=6))
    page = visit(tmp_path / "r.html")
    table = pd.DataFrame(counts).T
    own = table[selected(page)]
    overall = table.sum(axis=1) / table.to_numpy().sum()
    page.focus("#relevance")
    for key, weight in (("End", 1), ("Home", 0), ("ArrowRight", 0.05)):
        page.keyboard.press(key)
        probability = own / own.sum()
        relevance = weight * np.log(probability) + (1 - weight) * np.log(probability / overall)
        assert list(relevance[words(page, "en")]) == pytest.approx(list(relevance.nlargest(6)))


def test_on_a_phone_figures_keep_their_names_and_words_stay_whole(visit, six):
    page = visit(six, "#topic=1", width=390, drawn="#map")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    name = "cell => getComputedStyle(cell, '::before').content"
    assert page.locator("#prepared td").first.evaluate(name) == '"English"'
    lines = "words => words.map(word => word.getClientRects()[0].height)"
    assert max(page.locator("#words ol bdi").evaluate_all(lines)) < 30


def test_no_bar_is_clipped(visit, six):
    widths = "bars => bars.map(bar => parseFloat(bar.style.width))"
    page = visit(six, "#topic=20")
    drawn = page.locator("#words [data-lang=fr] .all").evaluate_all(widths)
    assert (drawn[0] / drawn[1]) ** 2 == pytest.approx(180 / (0.2 * (10230 - 191)), rel=0.01)


def test_right_to_left_text_runs_so_and_markup_stays_text(visit, six):
    page = visit(six, "#topic=0&flat=1")
    assert MARKUP in words(page, "en")
    page.click("#option-1")
    row = page.locator("#words [data-lang=ar] li").first
    word, count = (row.locator(x).bounding_box()["x"] for x in ("bdi", ".quiet"))
    assert word > count


@pytest.mark.parametrize("name", ["real", "trends"])
def test_axe_finds_no_fault_and_the_charts_follow_the_colours(visit, real, planted_trends, name):
    file, chart = (
        (real, "likelihood") if name == "real" else (planted_trends / "trends/trends.html", "chart")
    )
    page = visit(file, drawn=f"#{chart}")
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    for scheme, colour in (("light", "#fff"), ("dark", "#14181f")):
        page.emulate_media(color_scheme=scheme)
        background = "([id, colour]) => drawn.get(id).view.model.background_fill_color === colour"
        page.wait_for_function(background, arg=[chart, colour])
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()


def test_the_page_of_trends_leads_from_a_finding_to_its_figures(visit, planted_trends):
    page = visit(planted_trends / "trends/trends.html", width=390, drawn="#chart")
    page.locator("#findings li", has_text="in French").locator("a").click()
    page.wait_for_selector("#findings li:has-text('in French') [aria-current=true]")
    cells = page.locator("#figures tr", has_text="French").locator("[data-label=Share]")
    assert [float(x[:-1]) < 2 for x in cells.all_text_contents()] == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_in_a_notebook_the_pages_draw_and_their_links_stay_inside(visit, untidy, tmp_path):
    model = load(untidy / "model")
    texts = pd.read_json(untidy / "en.jsonl", lines=True)
    trends = model.trends(texts.assign(half=texts.index % 2), "half")
    frames = model.report()._repr_html_() + trends._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{frames}", "utf-8")
    page = visit(tmp_path / "notebook.html")
    topics, shares = page.main_frame.child_frames
    shares.wait_for_selector("#chart[aria-busy=false]")
    first = topics.inner_text("#topic-title")
    topics.click("#topics li >> nth=1")
    assert topics.inner_text("#topic-title") != first
    topics.click("#topic-link")
    topics.wait_for_selector("#map[aria-busy=false]")
    assert topics.url.startswith("about:srcdoc#topic=")
