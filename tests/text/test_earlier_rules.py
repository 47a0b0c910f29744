"""Stored models read text as they were trained to. The values are those of release ad0301f."""

import pytest

from mlptm_spark.errors import InputError
from mlptm_spark.text.wiki.wiki_names import WikiNames
from mlptm_spark.text.wiki.wikitext import Stripper
from mlptm_spark.text.words.tokenizer import RULES, Tokenizer

TEXT = "one<br>two &amp; Shine™ gar\u2060den δρόμος www.example.org http://a.b/中文 كِتاب"


def test_words():
    words = "one br two amp shinetm gar den δρόμοσ www example org كِتاب"
    assert Tokenizer.create("auto", {}, rules=2).tokenize(TEXT, "en")[0] == words.split()


def test_wikitext():
    wikitext = (
        "l'''eau'' CO<sub>2</sub> {{MV|Tern}} {{plain list|a}} [[File:a.png|thumb|1st]] b{{shy}}c"
    )
    prose = Stripper(WikiNames.of(["en"]), 2).prose(wikitext)
    assert prose.split() == "leau CO 2 b c".split()


def test_the_record():
    record = Tokenizer.create("auto", {"el": ["της"]}, rules=2).record()
    assert list(record.pop("libraries")) == ["icu4py", "regex", "unicodedata"]
    assert record == {"kind": "auto", "rules": 2, "stopwords": {"el": "τησ"}}


@pytest.mark.parametrize("rules", range(2, RULES + 1))
def test_whitespace_is_verbatim_under_all_rules(rules):
    assert Tokenizer.create("whitespace", {}, rules=rules).tokenize(TEXT, "en")[0] == TEXT.split()


@pytest.mark.parametrize(("rules", "remedy"), [(1, "train it again"), (RULES + 1, "Upgrade")])
def test_rules_of_no_release_are_refused(rules, remedy):
    with pytest.raises(InputError, match=remedy):
        Tokenizer.from_record({"kind": "auto", "rules": rules, "stopwords": {}})
