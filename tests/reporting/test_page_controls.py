"""What the report keeps while its reader moves about, and what it says of training."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import write_model
from report_pages import focused, listed, press, report_of, search, selected

from mlptm_spark import ReportSettings, report
from mlptm_spark.reporting.report.report import summary

COUNTS = {
    lang: {f"{lang}a": [9, 0, 5], f"{lang}b": [0, 99, 0], f"{lang}c": [1, 0, 20]}
    for lang in ("de", "en", "fr")
}
CANDIDATES = [
    {"topics": 2, "perplexity": 1510.2, "coherence": 0.11, "stability": 0.9, "score": -0.2},
    {"topics": 3, "perplexity": 1320.7, "coherence": 0.14, "stability": 0.8, "score": 0.5},
    {"topics": 12, "perplexity": 1300.0, "coherence": 0.09, "stability": 0.4, "score": 0.1},
]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Topics 0 and 2 are related, and none is flagged."""
    return report_of(write_model(tmp_path_factory.mktemp("plain") / "model", COUNTS))


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    """The same from four runs, of which two found topic 2. Topic 1 has no stability."""
    entries = {"runs": {"count": 4}, "topic_choice": {"chosen": 3, "candidates": CANDIDATES}}
    folder = tmp_path_factory.mktemp("chosen") / "model"
    return report_of(write_model(folder, COUNTS, stability=[0.75, None, 0.5], **entries))


def test_a_link_to_a_related_topic_keeps_the_languages_and_the_ranking(on_each_screen, plain):
    page = on_each_screen(plain, "#topic=0&order=id")
    page.get_by_label("German", exact=True).press("Space")
    page.press("#relevance", "End")
    link = page.get_attribute("#related a", "href")
    page.goto("about:blank")
    page = on_each_screen(plain, link)
    assert page.locator("#words h3").all_text_contents() == ["English", "French"]
    assert (selected(page), page.inner_text("#lambda"), listed(page)) == (2, "1.00", [0, 1, 2])


def test_labels_follow_the_languages_there_and_back_unless_chosen(on_each_screen, plain):
    page = on_each_screen(plain)
    english = page.get_by_label("English", exact=True)
    for label in ("deb", "enb"):
        english.press("Space")
        assert page.inner_text("#topic-title").endswith(label)
    page.press("#names", "End")
    for _ in range(2):
        english.press("Space")
        assert page.inner_text("#topic-title").endswith("frb")


def test_only_flagged_says_why_no_topic_is_left(on_each_screen, plain, chosen):
    page = on_each_screen(plain)
    page.press("#flagged", "Space")
    assert page.inner_text("#no-topic p") == "No topic is flagged. You can show all topics"
    press(page, "Tab", "Enter")
    assert (len(listed(page)), focused(page)) == (3, "topics")
    page = on_each_screen(chosen, "#flagged=1")
    for query, reason in (("enb", "None of the topics that match is"), ("qq", "Try another word")):
        assert search(page, query) == []
        assert page.inner_text("#no-topic p").startswith(reason)


def test_the_focus_stays_and_the_title_follows_when_the_topic_changes(on_each_screen, plain):
    page = on_each_screen(plain, "#topic=0")
    page.press("#related a", "Enter")
    assert (page.title(), focused(page)) == ("Topic 2 · enc, ena", "topic-title")
    page.focus("#related a")
    page.go_back()
    assert (page.title(), focused(page)) == ("Topic 0 · ena, enc", "topic-title")
    page.press("#topics", "Home")
    assert (page.title(), focused(page)) == ("Topic 1 · enb", "topics")
    page.focus("#relevance")
    page.evaluate("location.hash = 'flagged=1'")
    page.wait_for_selector("#no-topic")
    assert (page.title(), focused(page)) == (page.inner_text("#title"), "search")


def test_stability_is_shown_orders_the_list_and_flags_a_topic(on_each_screen, plain, chosen):
    page = on_each_screen(chosen, "#topic=2")
    assert "stability 0.50 (2 of 4 training runs)" in page.inner_text("#topic-facts")
    assert "not stable" in page.inner_text("#topic-flags")
    assert "0.75" in page.inner_text("#option-0")
    page.press("#order", "End")
    assert listed(page) == [0, 2, 1]
    page.press("#flagged", "Space")
    assert listed(page) == [2]
    page = on_each_screen(plain, "#order=stability")
    page.click("#help summary")
    assert "stab" not in page.inner_text("body").lower()


def test_the_command_counts_the_topics_that_are_not_stable(chosen, tmp_path):
    result = report(None, ReportSettings(model=chosen.parent / "model", output=tmp_path / "r.html"))
    assert "1 of them flagged: 1 that are not stable" in summary(result)


def test_the_choice_of_the_number_of_topics_is_drawn_with_its_figures(on_each_screen, chosen):
    page = on_each_screen(chosen, drawn="#choice-curve")
    curve = "drawn.get('choice-curve').view.model.renderers[0].data_source.data"
    assert page.evaluate(curve) == {"x": [2, 3, 12], "y": [-0.2, 0.5, 0.1]}
    row = page.locator("#choice-table tr", has_text="chosen").locator("th, td")
    assert row.all_text_contents() == ["3 topics (chosen)", "1,321", "0.140", "0.80", "0.500"]
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
