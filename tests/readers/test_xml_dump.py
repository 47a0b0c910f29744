import pytest
from helpers import dump, page
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import Page, ReadOptions
from mlptm_spark.readers.formats.xml_dump import XmlDump, newest_revisions


def parse(content):
    reader = XmlDump("xx", [InputFile("a.xml", content, True)], ReadOptions())
    pages = [found for record in content.split(b"</page>") for found in reader.parse(record)]
    return [x._replace(text=reader.prose(x.text)) if x.kind == "article" else x for x in pages]


@given(st.lists(st.text(st.sampled_from([*"<>&'\": é中", "x"]), min_size=1), max_size=5))
def test_titles_come_back_and_the_end_is_seen(titles):
    *pages, end = parse(dump("de", *(page(n, title, "</page>") for n, title in enumerate(titles))))
    assert [(found.kind, found.title) for found in pages] == [
        ("article", title) for title in titles
    ]
    assert end.kind == "end"


def test_the_wikis_own_category_name_is_hidden():
    assert parse(dump("de", page(1, "A", "Haus [[Kategorie:Bau]]")))[0].text == "Haus"


def test_an_empty_text_leaves_the_next_page_untouched():
    empty = page(1, "A", "").replace("<text></text>", '<text bytes="0" />')
    assert [found.text for found in parse(dump("de", empty, page(2, "B", "b")))[:2]] == ["", "b"]


def test_old_dumps_have_no_namespace_and_no_redirect_title():
    pages = (
        page(1, "Talk:A")
        + page(2, "Star Trek: B")
        + page(3, "C", "#REDIRECT [[D#e]]", redirect="D")
    )
    old = pages.replace("<ns>0</ns>", "").replace(' title="D"', "")
    assert [(found.kind, found.text) for found in parse(dump("en", old))[:3]] == [
        ("other_namespace", ""),
        ("article", "some words"),
        ("redirect", "D"),
    ]


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("#REDIRECT [[Moon#Far side]]", "to_a_section"),
        ("#WEITERLEITUNG: [[:Moon%23Far_side|x]]\n{{R}}", "to_a_section"),
        ("#перенаправление[[Moon #Far side]]", "to_a_section"),
        ("#REDIRECT [[Moon#]]", None),
        ("#REDIRECT [[Moon]] [[Category:A#b]]", None),
        ("#REDIRECT [[L&#39;été]]", None),
    ],
)
def test_a_redirect_to_a_section_is_marked(text, mark):
    assert parse(dump("de", page(1, "A", text, redirect="Moon")))[0].mark == mark


def test_a_page_that_cannot_be_read_is_named():
    bad, good, _ = parse(dump("en", page(1, "Bad", "@"), page(2, "Good")).replace(b"@", b"\xff"))
    assert (bad.kind, bad.title) == ("unreadable", "Bad")
    assert "not well-formed" in bad.text
    assert good == Page("article", "2", "Good", "some words", 1, from_wiki=True, wiki="enwiki")


@given(st.lists(st.lists(st.integers(1, 99), unique=True, max_size=4), max_size=4))
def test_a_streamed_history_gives_what_whole_pages_give(histories):
    def history(number, revisions):
        texts = (f"<revision><id>{r}</id><text>text {r}</text></revision>" for r in revisions)
        return f"<page><title>T{number}</title><ns>0</ns><id>{number}</id>{''.join(texts)}</page>"

    content = dump("en", *(history(*each) for each in enumerate(histories)))
    records = newest_revisions("a.xml", iter(content.split(b"</revision>")))
    assert parse(b"</page>".join(record for _, record in records)) == parse(content)
    newest = [found.text for found in parse(content) if found.kind == "article"]
    assert newest == [f"text {max(revisions)}" for revisions in histories if revisions]


def test_only_the_main_slot_is_read_and_a_deleted_text_is_empty():
    slot = "</text><content><role>x</role><text>other</text></content>"
    hidden = page(2, "B", "").replace("<text></text>", '<text deleted="deleted" />')
    found = parse(dump("en", page(1, "A", "main").replace("</text>", slot), hidden))
    assert [each.text for each in found[:2]] == ["main", ""]
