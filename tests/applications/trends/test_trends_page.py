"""The page of trends, in a real browser. The sample values are model-written."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import CHROMIUM, chromium
from helpers import rows
from playwright.sync_api import expect

from mlptm_spark import TrendsSettings, load, trends
from mlptm_spark.applications.trends import trends_page

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="install Chromium to test the page")
MARKUP = "</script><img/src=x>$$x$$"
ARABIC = "وكالة الأنباء (2)"
SOURCES = [ARABIC, *(f"Paper {n}" for n in range(12)), MARKUP]
FIXED, COUNTED = "All, with the mix fixed", "All, as counted"
SCREENS = {"wide": (1280, "light"), "phone": (390, "dark")}


@pytest.fixture(scope="module")
def news():
    """28 series. Planted topic 0 rises within each. The Arabic source has topic 1, and fades. The
    last source is the smallest, and has topic 2."""
    random = np.random.default_rng(0)
    found = []
    for n, time in enumerate(np.linspace(0, 1, 5000)):
        sizes = np.array([20 * (1.03 - time), *[1] * 12, 0.5])
        source = random.choice(14, p=sizes / sizes.sum())
        odds = [0.03 + 0.1 * time, 0.05 + 0.25 * (source == 0), 0.1 + 0.4 * (source == 13)]
        odds[0] *= 1 - 0.5 * (source == 0)
        topic = random.choice(4, p=[*odds, 1 - sum(odds)])
        lang = ("en", "fr")[n % 2]
        day = pd.Timestamp(2022, 1, 1) + pd.Timedelta(days=int(729 * time))
        found.append((n, lang, SOURCES[source], day, f"{lang}{topic}x1 {lang}{topic}x2 " * 9))
    return pd.DataFrame(found, columns=["id", "lang", "source", "date", "text"])


@pytest.fixture(scope="module")
def write(planted_model, news, tmp_path_factory):
    def write(by):
        output = tmp_path_factory.mktemp("page") / "trends"
        inputs = {"auto": news}
        trends(None, TrendsSettings(model=planted_model, input=inputs, by=by, output=output))
        return output

    return write


@pytest.fixture(scope="module")
def output(write):
    return write("lang, source, date:month")


@pytest.fixture(scope="module")
def topics(planted_model):
    """The model's id of each planted topic."""
    found = {x["words"]["en"][0][2]: x["topic"] for x in load(planted_model).topics(1)}
    return [found[str(planted)] for planted in range(4)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, request):
    """Opens a page, and afterwards checks that it logged no error and asked for nothing."""
    width, scheme = SCREENS[getattr(request, "param", "phone")]
    size = {"width": width, "height": 800}
    page = browser.new_page(viewport=size, color_scheme=scheme, has_touch=True)
    faults = []
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))

    def visit(output, fragment=""):
        page.goto((output / "trends.html").as_uri() + fragment)
        return settled(page)

    yield visit
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert not faults


on_both_screens = pytest.mark.parametrize("visit", SCREENS, indirect=True)


def settled(page):
    page.evaluate("new Promise(done => setTimeout(done, 30)).then(() => drawing)")
    return page


def marks(page, chart="chart"):
    """By its name, the data of each mark that the chart has drawn."""
    return settled(page).evaluate(
        """id => Object.fromEntries(drawn.get(id).view.model.renderers.filter(x => x.name).map(
            x => [x.name, Object.fromEntries(Object.entries(x.data_source.data).map(
                ([key, values]) => [key.replace(/.*__/, ""), [...values]]))]))""",
        chart,
    )


def lines(page):
    return {name[5:]: x["y"] for name, x in marks(page).items() if name.startswith("line ")}


def finding(output, kind, topic):
    [found] = [x for x in rows(output / "findings") if (x["kind"], x["topic"]) == (kind, topic)]
    return found


def shares(output, topic, **values):
    """Month by month, pooled from the table of cells."""
    table = pd.read_parquet(output / "trends").assign(weight=lambda x: x.share * x.documents)
    for column, value in (values | {"topic": topic}).items():
        table = table[table[column] == value]
    sums = table.groupby("date")[["weight", "documents"]].sum()
    return sums.weight / sums.documents


@on_both_screens
def test_a_rise_is_drawn_as_it_is_claimed(visit, output, topics):
    page = visit(output)
    expect(page.locator("#claim")).to_contain_text("Rises from")
    table = pd.read_parquet(output / "standardised").query(f"topic == {topics[0]}")
    drawn = marks(page)
    assert drawn[f"line {FIXED}"]["y"] == pytest.approx(list(table.share), abs=1e-4)
    assert drawn[f"band {FIXED}"]["y1"] == pytest.approx(list(table.low), abs=1e-4)
    assert drawn[f"band {FIXED}"]["y2"] == pytest.approx(list(table.high), abs=1e-4)
    rise = finding(output, "rise", topics[0])
    claimed = [rise["lower_share"], rise["higher_share"]]
    assert drawn["claim"]["y0"] == pytest.approx(claimed)
    assert [table.share[:8].mean(), table.share[-8:].mean()] == pytest.approx(claimed, rel=0.15)


@on_both_screens
def test_a_mix_shows_both_lines_and_its_cause(visit, output, topics, news):
    page = visit(output, f"#topic={topics[1]}")
    assert list(lines(page)) == [FIXED, COUNTED]
    assert lines(page)[COUNTED] == pytest.approx(list(shares(output, topics[1])), abs=1e-4)
    parts = (news.source == ARABIC).groupby(news.date.dt.to_period("M")).mean()
    assert marks(page, "cause-chart")["cause"]["top"] == pytest.approx(list(parts))
    assert ARABIC in page.locator("#claim bdi").all_text_contents()
    expect(page.locator("#cause-title")).to_contain_text(ARABIC)


def test_any_value_of_any_column_can_be_drawn_alone(visit, output, topics):
    page = visit(output)
    page.select_option("#column", "source")
    expect(page.locator("#bars li")).to_have_count(2 + len(SOURCES))
    while settled(page).locator("#bars input:checked").count():
        page.locator("#bars input:checked").first.click()
    page.get_by_label(MARKUP).check()
    expected = shares(output, topics[0], source=MARKUP)
    assert lines(page) == {MARKUP: pytest.approx(list(expected), abs=1e-4)}
    page.select_option("#column", "lang")
    assert set(lines(page)) == {FIXED, "English", "French"}
    expected = shares(output, topics[0], lang="fr")
    assert lines(page)["French"] == pytest.approx(list(expected), abs=1e-4)
    page.go_back()
    assert list(lines(page)) == [MARKUP]


@pytest.mark.parametrize("room", [trends_page._MOST_POINTS, 420])
def test_every_finding_draws_the_series_that_it_names(visit, write, monkeypatch, room):
    monkeypatch.setattr(trends_page, "_MOST_POINTS", room)
    output = write("lang, source, date:month")
    page = visit(output)
    assert ("To stay small" in page.inner_text("#notes")) == (room == 420)
    links = page.locator("#findings li:has(.gap) a")
    gaps = [x for x in rows(output / "findings") if x["kind"] == "gap"]
    assert MARKUP in {gap["higher"] for gap in gaps}
    for link, gap in zip(links.all(), gaps, strict=True):
        link.click()
        assert set(lines(page)) == {gap["lower"], gap["higher"]}
        assert page.locator("#panels > div").first.get_attribute("id") == "by-value"
    assert not page.locator("img").count()


@on_both_screens
@pytest.mark.parametrize("means", ["pointer", "touch", "keyboard"])
def test_a_period_s_figures_can_be_read_off(visit, output, topics, means):
    page = visit(output)
    page.locator("#chart").scroll_into_view_if_needed()
    box = page.locator("#chart").bounding_box()
    x = box["x"] + page.evaluate("drawn.get('chart').view.frame.x_scale.compute(2)")
    if means == "keyboard":
        page.focus("#period")
        for key in ("Home", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
    else:
        (page.mouse.move if means == "pointer" else page.touchscreen.tap)(x, box["y"] + 100)
    expect(page.locator("#period")).to_have_attribute("aria-valuetext", "2022-03")
    row = pd.read_parquet(output / "standardised").query(f"topic == {topics[0]}").iloc[2]
    said = page.inner_text("#readout")
    expected = [100 * row[name] for name in ("share", "low", "high")]
    assert list(map(float, re.findall(r"([\d.]+)%", said))) == pytest.approx(expected, rel=0.05)
    assert f"{row.documents} documents" in said


def test_rises_come_first_and_findings_can_be_filtered(visit, output):
    kinds = [x["kind"] for x in rows(output / "findings")]
    assert kinds[0] != "rise"
    page = visit(output)
    listed = page.locator("#findings .kind")
    assert listed.all_text_contents() == sorted(kinds, key=["rise", "fall", "mix", "gap"].index)
    page.select_option("#kind", "gap")
    expect(listed).to_have_text(["gap"] * kinds.count("gap"))
    page.select_option("#kind", "mix")
    page.fill("#filter", "الانباء")
    expect(listed).to_have_text(["mix"] * kinds.count("mix"))
    page.fill("#filter", "no such")
    expect(page.locator("#found")).to_have_text(f"None of {len(kinds)} findings")


@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_dates_do_not_overprint_when_the_window_narrows(visit, write, period):
    page = visit(write(f"date:{period}"))
    counts = []
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_timeout(200)
        labels = settled(page).evaluate(
            """() => {
              const { view } = drawn.get("chart");
              const context = document.createElement("canvas").getContext("2d");
              context.font = "12px Helvetica";
              return [...view.model.below[0].major_label_overrides].map(([x, text]) => {
                const middle = view.frame.x_scale.compute(x);
                const half = context.measureText(text).width / 2;
                return [middle - half, middle + half];
              });
            }"""
        )
        assert all(before[1] + 8 < after[0] for before, after in pairwise(labels))
        assert 0 <= labels[0][0] < labels[-1][1] <= page.locator("#chart").bounding_box()["width"]
        counts.append(len(labels))
    assert counts[0] > counts[1] >= 2


def test_the_keyboard_leads_from_a_finding_to_a_line_and_back(visit, output, topics):
    page = visit(output)
    for key in ("Tab", "c", "Tab", "Tab", "Enter"):  # c chooses the changes of the mix
        page.keyboard.press(key)
    expect(page.locator("#topic-title")).to_be_focused()
    expect(page.locator("#topic-title")).to_be_in_viewport()
    expect(page.locator("#claim .kind")).to_have_text("mix")
    assert page.title().startswith(page.inner_text("#topic-title"))
    box = page.get_by_role("checkbox", name=ARABIC)
    box.focus()
    page.keyboard.press("Space")
    assert ARABIC in lines(page)
    expect(box).to_be_focused()
    page.focus("#back")
    page.keyboard.press("Enter")
    expect(page.locator("#findings [aria-current=true]")).to_be_focused()


def test_without_a_date_a_column_s_values_are_bars(visit, write, news, topics):
    page = visit(write("lang, source"), f"#topic={topics[2]}")
    expect(page.locator("#bars li.claimed").first).to_contain_text(MARKUP)
    page.select_option("#column", "lang")
    expect(page.locator("#bars li", has_text="French")).to_contain_text("of 2,500 documents")


def test_a_link_to_what_the_page_lacks_shows_what_it_has(visit, output):
    page = visit(output, "#topic=999&finding=x&column=none&lines=1,999")
    expect(page.locator("#missing")).to_be_visible()
    assert list(lines(page)) == [FIXED]


@on_both_screens
def test_axe_finds_no_fault(visit, output, topics):
    page = visit(output, f"#topic={topics[1]}")
    page.click("summary")
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
    background = "drawn.get('cause-chart').view.model.background_fill_color === colour('page')"
    assert page.evaluate(background)
