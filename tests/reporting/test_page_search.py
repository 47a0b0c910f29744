"""The report's search, in a real browser. The sample words are model-written."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import write_jsonl, write_model
from report_pages import listed, press, report_of, search, selected

from mlptm_spark import PrepareSettings, ReportSettings, TrainSettings, prepare, report, train
from mlptm_spark.text.words.tokenizer import Tokenizer

WORDS = {
    "de": "diagramm achse größe buch schaltfläche arbeit blatt schule fenster",
    "en": "query tool bar car pet database axis",
    "ja": "配列 字 段 数 データ ベース",
    "ru": "таблица ряды",
    "zh": "字段 数据 列 配 透视 表 猫",
}
PAIRS = [(lang, word) for lang, own in WORDS.items() for word in own.split()]
TOPIC_OF = {word: topic for topic, (_, word) in enumerate(PAIRS)}


@pytest.fixture(scope="module")
def unstemmed(tmp_path_factory):
    """Each word has a topic of its own."""
    tokenizer = Tokenizer.create("auto", dict.fromkeys(WORDS, ("的",)), analysed=frozenset(["ja"]))
    counts = {lang: {} for lang in WORDS}
    for (lang, word), row in zip(PAIRS, 50 * np.eye(len(PAIRS)), strict=True):
        counts[lang][tokenizer.folded([word], lang)[0]] = row
    return report_of(write_model(tmp_path_factory.mktemp("words") / "model", counts, tokenizer))


def assert_finds(page, words_by_query):
    for query, words in words_by_query.items():
        assert search(page, query) == sorted(TOPIC_OF[word] for word in words.split()), query


def test_a_word_is_not_cut_into_the_characters_of_another_language(on_each_screen, unstemmed):
    page = on_each_screen(unstemmed)
    whole = {"字段": "字段", "配列": "配列", "数据": "数据", "數據": "数据", "字": "字"}
    several = {"数据透视表": "数据 透视 表", "猫的数据": "猫 数据", "データベース": "データ ベース"}
    assert_finds(page, whole | several | {"熊猫": "", "段数": "", "熊猫数据": "数据"})
    assert "No word matches 熊猫." in page.inner_text("#found")


def test_other_forms_compounds_and_spellings_are_found(on_each_screen, unstemmed):
    page = on_each_screen(unstemmed)
    forms = {"queries": "query", "Bücher": "buch", "Achsen": "achse", "таблицы": "таблица"}
    spellings = {"Groesse": "größe", "Schaltflaechen": "schaltfläche", "data-base": "database"}
    compounds = {
        "Diagrammachsen": "diagramm achse",
        "Arbeitsblaetter": "arbeit blatt",
        "Schulbuch": "schule buch",
        "toolbar": "tool bar",
        "carpet": "",
    }
    assert_finds(page, forms | spellings | compounds)


def test_the_end_of_a_compound_leads_to_the_compound(on_each_screen, unstemmed):
    page = on_each_screen(unstemmed)
    assert search(page, "Fläche") == []
    page.press("#found button", "Enter")
    assert selected(page) == TOPIC_OF["schaltfläche"]


def test_a_word_that_was_dropped_as_too_general_is_told_as_that(on_each_screen, tmp_path):
    random = np.random.default_rng(0)
    texts = {
        str(n): " ".join([f"words{x}" for x in random.integers(900, size=40)] + ["click"] * (n % 2))
        for n in range(500)
    }
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", texts)}
    prepare(None, PrepareSettings(input=inputs, output=tmp_path / "corpus"))
    train(
        None, TrainSettings(corpus=tmp_path / "corpus", output=tmp_path / "m", topics=2, sweeps=4)
    )
    page = on_each_screen(report_of(tmp_path / "m"))
    for query in ("Click", "clicks"):
        assert search(page, query) == []
        assert "leaves out click (English) as too general" in page.inner_text("#found")
        assert "No word matches" not in page.inner_text("#found")


def test_the_order_box_orders_the_hits_and_the_best_is_opened(on_each_screen, tmp_path):
    counts = {"sought": [10, 30, 20, 0], "other": [80, 1, 200, 5]}
    page = on_each_screen(report_of(write_model(tmp_path / "model", {"en": counts})))
    page.fill("#search", "sought")
    assert (page.input_value("#order"), listed(page)) == ("match", [1, 2, 0])
    press(page, "Tab")
    for order in ([2, 0, 1], [0, 1, 2]):
        press(page, "ArrowDown")
        assert (listed(page), selected(page)) == (order, 1)
    page.fill("#search", "")
    assert (page.input_value("#order"), listed(page)) == ("size", [2, 0, 1, 3])


def test_search_reads_a_query_as_the_model_reads_text(visit, six):
    page = visit(six)
    for query, topics in {
        "STUDIES": [1],
        "run": [7],
        "city": [8],
        "e-mail": [2],
        '"l’École",': [2],
        "aujourd'hui": [3, 4],
        "oeufs": [1],
        "京都大学の": [1, 2],
        "문서를": [1],
        "кни\u0301ге": [2],
        "كِتَاب": [1],
        "río": [],
    }.items():
        assert search(page, query) == topics, query


def test_search_joins_syllables(visit, tmp_path):
    listed = ["mặt_trời", "mặt", "trời", "hóa_học", "tây_ban_nha"]
    counts = {"vi": dict(zip(listed, np.diag([90, 80, 70, 60, 50]), strict=True))}
    compounds = {"vi": "hóa_học 50 mặt_trời 70 tây_ban_nha 90"}
    tokenizer = replace(Tokenizer.create("auto", {"vi": []}), compounds=compounds)
    model = write_model(tmp_path / "model", counts, tokenizer)
    report(None, ReportSettings(model=model, output=tmp_path / "report.html"))
    page = visit(tmp_path / "report.html")
    for query, topics in {
        "Mặt Trời": [0],
        "mat troi": [0],
        "mặt, trời": [1, 2],
        "trời (hoá học) Tây Ban Nha": [2, 3, 4],
    }.items():
        assert search(page, query) == topics, query


def test_with_no_hit_no_topic_shows_and_the_page_says_why(visit, six):
    page = visit(six)
    page.fill("#search", "the vario")
    assert not page.is_visible("#topic")
    assert "ignores the as too common. No word matches vario." in page.text_content("#found")
    page.click("#found button")
    assert selected(page) == 3
