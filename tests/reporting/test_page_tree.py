"""The report's tree of topics, in a real browser. The sample words are model-written."""

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import write_model
from report_pages import MARKUP, focused, listed, press, report_of, search, selected

SUBJECTS = {"en": ["music", "sport", MARKUP], "he": ["מוזיקה", "ספורט", "מדע"]}
SIZES = 100 + np.arange(19)
HIDDEN = 18


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """Topic k is on subject k % 3, and grows with k. Topic 4 lacks Hebrew, and so is flagged.

    Topics 0 and 3 were split from topic 30.
    """
    counts = {}
    for lang, subjects in SUBJECTS.items():
        sizes = SIZES * ((np.arange(19) != 4) | (lang == "en"))
        counts[lang] = {word: sizes * (np.arange(19) % 3 == n) for n, word in enumerate(subjects)}
        own = {"en": "{}x", "he": "מילים{}"}[lang]
        counts[lang] |= {own.format(k): row for k, row in enumerate(np.diag(sizes)) if row.any()}
    curation = {"hidden": [HIDDEN], "parents": {"0": 30, "3": 30}}
    return report_of(write_model(tmp_path_factory.mktemp("tree") / "m", counts, curation=curation))


def subjects(page):
    """The first word of each group's label, from the top."""
    labels = page.locator("#topics [aria-level='1'] bdi").all_text_contents()
    return [label.split(",")[0] for label in labels]


def cursor(page):
    return page.locator(f"#{page.get_attribute('#topics', 'aria-activedescendant')}")


def test_it_opens_at_labelled_groups_with_the_shares_of_their_shown_topics(on_each_screen, grouped):
    page = on_each_screen(grouped)
    assert (subjects(page), listed(page)) == ([MARKUP, "music", "sport"], [])
    tokens = 2 * SIZES - SIZES * (np.arange(19) == 4)
    music = page.locator("#topics li", has_text="music").inner_text()
    assert "6 topics" in music
    assert music.endswith(f"{tokens[:HIDDEN:3].sum() / tokens.sum():.0%}")
    page.select_option("#names", "he")
    assert subjects(page) == ["מדע", "מוזיקה", "ספורט"]


@pytest.mark.parametrize(
    ("lang", "inward", "outward"),
    [("en", "ArrowRight", "ArrowLeft"), ("he", "ArrowLeft", "ArrowRight")],
)
def test_the_keys_are_those_of_a_tree(on_each_screen, grouped, lang, inward, outward):
    page = on_each_screen(grouped, f"#names={lang}")
    page.focus("#flagged")
    press(page, "Tab", "End", inward)
    assert (listed(page), cursor(page).get_attribute("aria-expanded")) == (
        [16, 13, 10, 7, 1, 4],
        "true",
    )
    press(page, inward, "ArrowDown")
    assert (selected(page), focused(page)) == (13, "topics")
    place = [cursor(page).get_attribute(f"aria-{x}") for x in ("level", "posinset", "setsize")]
    assert place == ["2", "2", "6"]
    press(page, outward, outward)
    assert (listed(page), selected(page)) == ([], 13)
    press(page, "Home", "Enter", "ArrowDown", "Enter")
    assert (selected(page), focused(page)) == (17, "topic-title")


def test_a_link_opens_the_groups_of_its_topic_and_split_parts_are_one(on_each_screen, grouped):
    page = on_each_screen(grouped, "#topic=3")
    assert listed(page) == [3, 0, 15, 12, 9, 6]
    assert "2 parts of topic 30" in page.inner_text("#topics [aria-level='2'][aria-expanded]")
    assert "split from topic 30" in page.inner_text("#topic-facts")
    assert page.inner_text("#topic-groups").startswith("In the group music")
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_search_flags_and_order_act_on_the_tree(on_each_screen, grouped):
    page = on_each_screen(grouped)
    assert search(page, "7x 8x") == [7, 8]
    assert "1 of 6 topics" in page.locator("#topics li", has_text="sport").first.inner_text()
    first = selected(page)
    press(page, "ArrowDown")
    assert {first, selected(page)} == {7, 8}
    assert search(page, f"{HIDDEN}x") == []
    page.fill("#search", "")
    page.press("#flagged", "Space")
    assert (subjects(page), listed(page)) == (["sport"], [4])
    page.press("#flagged", "Space")
    page.select_option("#order", "id")
    assert (subjects(page), listed(page)) == (["music", "sport", MARKUP], [1, 4, 7, 10, 13, 16])
    page.press("#grouped", "Space")
    assert listed(page) == list(range(HIDDEN))
