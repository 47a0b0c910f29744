"""The words of model-written texts, for each kind of misreading that users report."""

import json
import sys
import time
import unicodedata

import pyarrow as pa
import pytest
import regex

from mlptm_spark.text.languages.stopwords import default_stopwords
from mlptm_spark.text.wiki.wiki_names import WikiNames
from mlptm_spark.text.wiki.wikitext import Stripper
from mlptm_spark.text.words.tokenizer import Tokenizer

AUTO = Tokenizer.create("auto", {})


def read(text, lang="en"):
    words = " ".join(AUTO.tokenize(text, lang)[0])
    assert AUTO.tokenize_batch(pa.array([text]), lang).words.to_pylist() == [words]
    return words


def test_the_reported_faults(real_data):
    if not (file := real_data / "faults" / "words.jsonl").exists():
        pytest.skip("the list of faults is not public")
    lines = file.read_text("utf-8").splitlines()
    assert len(lines) == 20
    for fault in map(json.loads, lines):
        lang = fault["lang"]
        text = fault["text"]
        if fault["layer"] == "wikitext":
            text = Stripper(WikiNames.of([lang])).prose(text)
        tokenizer = Tokenizer.create("auto", {lang: default_stopwords(lang)})
        words, _ = tokenizer.tokenize(text, lang)
        assert set(fault["has"]) <= set(words), fault["kind"]
        assert not set(fault["lacks"]) & set(words), fault["kind"]
        assert words == tokenizer.tokenize(fault.get("same_as", text), lang)[0], fault["kind"]


@pytest.mark.parametrize(
    "address",
    [
        "https://example.org",
        "HTTP://EXAMPLE.ORG/Shop",
        "ftp://anna:secret@files.example.org:21/pub/read_me.txt",
        "s3://bucket/key",
        "https://example.org/wiki/Tarn_(lake)?one=two&three=four#five",
        "https://example.org/wiki/Москва",
        "https://example.org/北京/index.html",
        "ｈｔｔｐ：／／ｅｘａｍｐｌｅ．ｏｒｇ／ａｂ",
        "www.example.museum",
        "example.org",
        "shop.example.co.uk",
        "Example.de/kontakt/index.php?id=seven",
        "bit.ly/abc",
        "anna.berg+news@mail.example.se",
        "mailto:anna@example.org?subject=hello",
    ],
)
@pytest.mark.parametrize(
    ("lang", "before", "after"),
    [
        ("en", "see (", "), then leave"),
        ("zh", "请看", "，iPhone很好"),
        ("ja", "詳細は", "をご覧ください"),
        ("th", "ดูที่", "วันนี้อากาศดี"),
        ("ko", "주소는", "에서 확인"),
    ],
)
def test_an_address_goes_and_the_text_beside_it_stays(address, lang, before, after):
    assert read(before + address + after, lang) == read(f"{before} {after}", lang)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It rained.It stopped.come back", "it rained it stopped come back"),
        (
            "Node.js/React, ASP.NET, Amazon.com, sq.km/year",
            "node js react asp net amazon sq km year",
        ),
        ("seehttp://example.org/a @anna meet@noon", "see meet noon"),
        ("a < bb and cc > dd", "bb and cc dd"),
        ("if aa<b and cc>dd then xx<yy", "if aa and cc dd then xx yy"),
        ("AT&T R&D; rock&notes; ?aa=1&copy=2", "at rock notes aa copy"),
        ("vector<int> List<Object> map<string, time>", "vector int list object map string time"),
        ("<p>use vector<int> if xx<yy</p>", "use vector int if xx yy"),
        ("the <script> tag and <!-- more", "the script tag and more"),
        ('add <script src="x.js"> to pages', "add to pages"),
        ("one<script>if (a<b) hide('</p>')</script> two<style>p {color: red}</style>", "one two"),
        ("<a href='x y' title=\"more > less\">li</a>nk<!-- <b>no</b> --> on", "link on"),
        ("one</p>two<BR>three<td nowrap align=left>four<o:p></o:p>", "one two three four"),
        ("gar<wbr>den gar&shy;den <b>gar</b>den", "garden garden garden"),
        ("caf&eacute; caf&#233; caf&#xE9; caf&amp;eacute; aa&nbspbb", "café café café café aa bb"),
        ("one&lt;br /&gt;two &amp;lt;i&amp;gt;three &amp;amp;quot;", "one two three"),
        ("<!-- open one <!-- no --> two <span hidden>three", "open one two three"),
        ("<video controls autoplay>one</video>", "one"),
        ("vector&lt;int&gt;", "vector int"),
        ("CO<sub>2</sub> km<sup>2</sup> said<sup>12</sup> 5<sup>th</sup>", "co2 km2 said 5th"),
        ("<![CDATA[one]]> <title>two</title>", "two one"),
        (
            "gar\u00ad\r\n  den gar\u00adden one\u200btwo Auf\u200clage",
            "garden garden one two auflage",
        ),
        ("Shine™ Serve℠ №5 ①first cup½ 20℃ ㈱Acme", "shine serve first cup acme"),
        ("theory¹ proof²³ km² 5m³ H₂O XIXᵉ", "theory proof km2 5m3 h2o xixe"),
        ("HenryⅧ 5㎏ ⓗⓘ 𝐛𝐨𝐥𝐝 ⼭", "henry viii kg hi bold 山"),
    ],
)
def test_markup_and_symbols_go_and_plain_words_stay(text, words):
    assert read(text) == words


def characters(pattern):
    return regex.findall(pattern, "".join(map(chr, range(sys.maxunicode + 1))))


def test_no_invisible_character_but_the_zero_width_space_divides_a_word():
    invisible = set(characters(r"\p{Default_Ignorable_Code_Point}")) - {"\u200b"}
    assert set(read(" ".join(f"gar{each}den" for each in invisible)).split()) == {"garden"}


def test_no_symbol_becomes_a_part_of_the_word_before_it():
    symbols = [x for x in characters(r"[\p{S}\p{P}]") if unicodedata.normalize("NFKC", x) != x]
    assert read(" ".join(f"shine{each}" for each in symbols)).split().count("shine") == len(symbols)


@pytest.mark.parametrize(
    ("lang", "spellings", "words"),
    [
        ("he", ["ג׳ורג׳ צ׳לו", "ג'ורג' צ'לו", "ג’ורג’ צ’לו"], "ג׳ורג׳ צ׳לו"),
        ("he", ["צה״ל מנכ״לית", 'צה"ל מנכ"לית', "צה''ל מנכ”לית"], "צה״ל מנכ״לית"),
        ("he", ["ה\"מלך\" 'ארץ'", "מֶלֶךְ אֶרֶץ", "״מלך״ ארץ"], "מלך ארץ"),
        ("yi", ["אַלף"], "אַלף"),
        ("uz", [f"O{x}rta tog{x} san{x}at" for x in "'‘’`´ʻʼ"], "oʻrta togʻ sanʼat"),
        ("uz", ["'kino'", "‘kino’"], "kino"),
        ("ar", ["كِتَابٌ كَبِيرٌ", "کتاب کبیر", "كتـــاب كبير"], "كتاب كبير"),
        ("ar", ["على سُؤَال"], "على سؤال"),
        ("fa", ["مي\u200cكند خانۀ", "می\u200c\u200cکند خانهٔ"], "می\u200cکند خانه"),
        ("ur", ["كهاني بھائی", "کہانی بھائی"], "کہانی بھائی"),
        ("ps", ["كور سړي سړى", "کور سړي سړی"], "کور سړي سړی"),
        ("ckb", ["كوردي هه\u200cولێر", "کوردی ھەولێر"], "کوردی هەولێر"),
        ("si", ["ශ්\u200dරී"], "ශ්\u200dරී"),
        ("ro", ["ŢARĂ şase", "țară șase"], "țară șase"),
        ("tr", ["şehir", "șehir"], "şehir"),
        ("vi", ["thuỷ khoẻ quý hoàn", "THỦY khỏe qúy hòan"], "thủy khỏe quý hoàn"),
        ("el", ["ΚΌΣΜΟΣ Μαΐου", "κόσμος μαΐου", "κόσμοσ μαΐου"], "κόσμος μαΐου"),
    ],
)
def test_spellings_give_one_word_as_people_write_it(lang, spellings, words):
    for spelling in spellings:
        assert read(spelling, lang) == words
        assert [AUTO.spelling(word, lang) for word in words.split()] == words.split()
        assert Tokenizer.create("auto", {lang: [spelling]}).tokenize(words, lang)[0] == []


@pytest.mark.parametrize(("lang", "word"), [("zh", "我們"), ("th", "สำหรับ")])
def test_stop_words_are_spelled_as_the_dictionaries_spell(lang, word):
    assert Tokenizer.create("auto", {lang: [word]}).tokenize(word, lang) == ([], 1)


@pytest.mark.parametrize(
    "unit",
    [
        "<b>",
        "<b>a</i>",
        "<!--",
        '<a b="',
        "<a ",
        'b="<a "',
        "&amp;",
        "amp;",
        "a.",
        "a@",
        "a.com",
        "צ'",
    ],
)
def test_a_long_run_takes_linear_time(unit):
    started = time.process_time()
    assert AUTO.tokenize(f"first &{unit * 100_000} last", "he")[0][-1] == "last"
    assert time.process_time() - started < 10
