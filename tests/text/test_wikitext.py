import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.text.wiki.page_marks import wikitext_mark
from mlptm_spark.text.wiki.wiki_names import WikiNames
from mlptm_spark.text.wiki.wikitext import Stripper

strip = Stripper(WikiNames.of(["de", "zh"])).prose


@pytest.mark.parametrize(
    ("wikitext", "prose"),
    [
        ("'''Bold''' and ''slanted''", "Bold and slanted"),
        ("L''''omelette'''", "L'omelette"),
        ("[[planet]]s and [[Sun|the sun]]", "planets and the sun"),
        ("[[Star Trek: Voyager]]", "Star Trek: Voyager"),
        ("a[[de:Titel]][[Kategorie:X|key]][[category:Y]] b", "a b"),
        ("[[:Category:Birds|birds]]", "birds"),
        ("a [[Datei:x.jpg|mini|135px|Ein [[Haus]] [http://a.b c]]] b", "a Ein Haus c b"),
        ("a [[Bild:x|miniatur|hochkant 1.2|links|alt=b]] [[File:x.png|20px|icon]] c", "a c"),
        ("<gallery>\nx.jpg|A [[cap]]<ref>r</ref>\nFile:y.png\n</gallery>", "A cap"),
        ("a[[分類:城市]] b", "a b"),
        ("{{formatnum:3}} {{convert|5|km}} {{lang|fr|mot}}", "3 5 km mot"),
        ("{{convert|5|to|6|km|mi|abbr=on}} {{Lang-de|[[a|Haus]]}}", "5 to 6 km Haus"),
        ("{{nowrap|1=a {{small|b}}{{cn|date=x}}}} {{see|name=c|lat=1|content=d}}", "a b c d"),
        ("{{Zitat|Text=a|Autor=x}} {{regionlist|region1description=b|region1color=red}}", "a b"),
        ("{{Infobox x|a=''b|c={{lang|x|d}}\n}} e", "e"),
        ("-{zh-hant:電腦;zh-hans:计算机}- -{H|zh-cn:甲;}- -{乙}- -{A|zh-tw:丙}-", "计算机 乙 丙"),
        ("= Top =\n[http://a.b one [[two]]]", "Top one two"),
        ("{|\n|a\n|}\nafter | that", "a after | that"),
        ("a [[Immagine:x.JPG|thumb|left]] b", "a b"),
        ("a {{box|x={{lang|y}} ''z|{{{1}}}}} b", "a b"),
        ("a {{{{{1}}}|x}} b", "a b"),
        ("a {{never closed b {{x}} c", "a never closed b c"),
        ('a<ref name="n">{{cite}} x</ref> b<ref name="n" /> c<REF>y</REF>', "a b c"),
        ("a <ref>open b", "a open b"),
        ("wo<!-- {{ -->rd <!-- open", "word"),
        ("<nowiki>{{x}} [[y]]</nowiki>", "{{x}} [[y]]"),
        ("a <math>x^{2}}</math> b", "a b"),
        ("one<br/>two <span class='x'>th</span>ree", "one two three"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
        ("[https://example.org/a?b=c the site] [http://example.org]", "the site"),
        ("== History ==\n* one\n## two\n: three\n----", "History one two three"),
        ("l'''eau'' et d'''or''\n'''Gras''' l'''air''", "l'eau et d'or Gras l'air"),
        ("''Hamlet'''s ghost\n'''L'''aser ''beam''", "Hamlet's ghost Laser beam"),
        ("''one'''s and x'''y''' z", "ones and x'y z"),
        ("l'[[a|''eau'']] l'<nowiki/>'''or''' d'{{lang|x|''air''}}", "l'eau l'or d'air"),
        ("{|\n| ''open || Dante'''Inferno''\n|}", "open Dante'Inferno"),
        (
            "H<sub>2</sub>O m<sup>2</sup> XIX<sup>e</sup> word<sup>note</sup>",
            "H2O m² XIXe word note",
        ),
        ("gar<wbr/>den gar{{shy}}den {{shy|gar|den}} {{chem|H|2|O}}", "garden garden garden H2O"),
        ("<ruby>東<rp>(</rp><rt>とう</rt><rp>)</rp></ruby>京", "東京"),
        (
            "[[File:a.png|thumb|20世紀の港|200px]] [[File:a.png|thumb|Kiel 1920|upright 2]]",
            "20世紀の港 Kiel 1920",
        ),
        ("{{USS|Tern|AM-31}} {{HMS|Wren|U28|2}} {{ship|ST|Lark|1901}}", "USS Tern Wren ST Lark"),
        ("{{plain list|\n* a\n* b}} {{Template:Flat_list|class=x|c}} {{ublist|d|e}}", "a b c d e"),
        ("{{multiple image|image1=a.png|alt1=no|caption1=a|footer=b|footer_align=left}}", "a b"),
        ("{{Lien|trad=no|fr=no|texte=a}} {{Lien|langue=en|trad=b}} {{ill|no no|de|lt=c}}", "a b c"),
        ("{{ill|de|Aa|No}} {{仮リンク|no|en|No|label=b}} {{нп5|no|c|en|No}}", "Aa b c"),
        ("{{link-en|a|No}} {{tsl|en|No|b|}} {{lang|2=c|1=fr}}", "a b c"),
        ("-{zh-tw:乙;zh-cn:-{甲}-丙;}- -{丁=>zh-cn:戊;}- -{己=>zh-tw:庚}-", "甲丙 戊 己"),
        ("{{lang|zh|-{A|zh-cn:甲;zh-tw:乙}-}} -{R|zh:a}- -{abc:d}-", "甲 zh:a abc:d"),
        ("__NOTOC__ R&amp;D&nbsp;caf&eacute; R&D", "R&D café R&D"),
        (
            '{| class="wikitable"\n|+ Cap\n! scope="col" | A !! B\n|- style="x"\n'
            "| align=left | [[c|d]] || e\n| colspan=2 {{yes}}\n|}",
            "Cap A B d e",
        ),
    ],
)
def test_a_reader_sees(wikitext, prose):
    assert " ".join(strip(wikitext).split()) == prose


MARKS = [
    "{{",
    "}}",
    "[[",
    "]]",
    "[",
    "|",
    "<ref>",
    "</ref>",
    "<!--",
    "-->",
    "\n{|",
    "\n|",
    "''",
    "<",
]


@given(st.lists(st.sampled_from([*MARKS, "word", " ", "&#", ";", "=", ":"]), max_size=40))
def test_no_mixture_of_marks_leaves_link_brackets_or_grows(pieces):
    prose = strip("".join(pieces))
    assert "[[" not in prose
    assert len(prose) <= len("".join(pieces))


hidden = st.recursive(
    st.just("hidden"),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{{{{t|{}}}}}", "{{{{t|a=[[{}]]}}}}"]), inner
    ),
)


@given(st.lists(st.tuples(st.from_regex("[a-g]{1,8}", fullmatch=True), hidden), min_size=1))
def test_prose_between_nested_markup_survives_in_order(pairs):
    forms = ("{{{{box|{}}}}}", "<ref>{}</ref>", "<!--{}-->", "[[File:a.png|{}]]")
    wikitext = " ".join(
        f"[[x|{word}]] {forms[len(word) % 4].format(markup)}" for word, markup in pairs
    )
    assert strip(wikitext).split() == [word for word, _ in pairs]


@pytest.mark.parametrize(
    "mark", ["{{", "[[", "[http://", "<ref>", "<b ", "\n| a=", "__A", "&", "[ ["]
)
def test_a_page_of_unclosed_marks_keeps_its_prose(mark):
    assert strip(f"first {mark * 200_000}\nlast").split()[-1] == "last"


def test_a_large_page_of_nested_unclosed_tags_keeps_its_prose():
    assert (
        strip("<div><span a='b'><ref>x {{small|" * 100_000 + " last").split()[-1].endswith("last")
    )
    assert strip("first " + "{{small|a " * 100_000 + "}}" * 100_000).startswith("first a")


@pytest.mark.parametrize(
    ("lang", "wikitext", "mark"),
    [
        ("en", "A may be: {{Disambiguation|geo}}", "disambiguation"),
        ("de", "{{Begriffsklärung}}", "disambiguation"),
        ("xx", "__DISAMBIG__", "disambiguation"),
        ("en", "{{France-geo-stub}}", "stub"),
        ("fr", "{{Ébauche|commune}}", "stub"),
        ("it", "{{S|calcio}}", "stub"),
        ("fr", "{{s|XIX}} {{Voir homonymes}}", None),
        ("en", "{{Other uses}} {{disambiguation needed|date=May}} a stub", None),
    ],
)
def test_disambiguation_pages_and_stubs_are_told(lang, wikitext, mark):
    assert wikitext_mark(wikitext, lang, ("disambiguation", "stub")) == mark
