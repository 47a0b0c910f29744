import time

import pytest

from mlptm_spark.text.html.pages import page_text

PAGE = """\ufeff<?xml version="1.0" encoding="latin-1"?><!DOCTYPE html>
<html><head><meta charset="latin-1"><title> Café &amp;
tea </title><style>p { color: red }</style><script>let a = "<p>code</p>"</script></head>
<body><h1>Har<i>bour</i></h1><!-- note --><template><p>later</p></template>
<p title="tip">one<br>two<p hidden>secret<p style="display: none">secret</p>
<svg><title>icon</title></svg><ul><li>three<li>fo<wbr>ur</ul>
<table><tr><td>five<td>six</table><ruby>東<rt>とう</rt>京</ruby></body></html> after"""


def test_a_page_gives_its_title_and_visible_prose():
    title, prose = page_text(PAGE)
    assert title == "Café & tea"
    assert prose.split() == "Harbour one two three four five six 東京 after".split()


@pytest.mark.parametrize(
    ("html", "prose"),
    [("", ""), ("<!-- -->", ""), ("plain", "plain"), ("<head><meta><main>text</main>", "text")],
)
def test_a_page_may_lack_its_parts(html, prose):
    assert page_text(html) == (None, prose)


def test_deep_nesting_keeps_what_is_seen_and_hides_the_rest():
    seen = "<div>word<script>a > b</script>" * 3000
    assert page_text(f"{seen}<template>{'<div>no' * 3000}")[1].split() == ["word"] * 3000


@pytest.mark.parametrize("stray", ["</i>", "<body>", "<p>"])
def test_stray_tags_in_deep_nesting_take_linear_time(stray):
    started = time.process_time()
    assert page_text("<b>" * 150_000 + stray * 150_000 + "last")[1] == "last"
    assert time.process_time() - started < 10
