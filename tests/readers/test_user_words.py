import gzip

import pytest
from helpers import write

from mlptm_spark import InputError
from mlptm_spark.readers.user_words import read_stopwords, read_word_rows
from mlptm_spark.storage.locations import locate


def saved(tmp_path, content, name="words.txt"):
    return locate(None, str(write(tmp_path / name, content)))


@pytest.mark.parametrize(
    "text",
    [
        "le\nété\nun\n",
        "\ufeff# articles\rle\rété # a verb\run",
        "le, été; un",
        "le|été|un",
        "le，été、un",
        "'le', 'été', 'un'",
        "{'le', 'été', 'un'}",
        '{"stopwords": ["le", "été", "un"]}',
        '["le", "\\u00e9t\\u00e9", "un"]',
        '[\n "le",\n "été",\n "un"\n]',
        "['le', 'été', 'un']",
        " | Snowball's form\nle   | the\nété  | been\nun\n",
        "Stopword\r\nle\r\nété\r\nun\r\n",
        "My stop words\nle\nété\nun\n",
        ",word,count\n0,le,9\n1,été,5\n2,un,3\n",
        '"le",\n"été",\n"un"\n',
    ],
)
def test_stop_words_are_the_same_however_saved(tmp_path, text):
    assert read_stopwords(saved(tmp_path, text.encode())) == ["le", "été", "un"]


def test_a_stop_word_that_could_be_a_header_stays(tmp_path):
    file = saved(tmp_path, gzip.compress(b"the,\nword,\n"), "words.GZ")
    assert read_stopwords(file) == ["the", "word"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("le\nun".encode("utf-16"), "not UTF-8.*Save it as UTF-8"),
        ("le\nun".encode("utf-16-le"), "as UTF-16 does. Save it as UTF-8"),
        (b'{"fr": ["le"], "en": ["the"]}', "needs a list of words, and has the columns fr, en"),
        (b'["le", "un"', "line 1: this is not JSON"),
    ],
)
def test_stop_words_that_cannot_be_read_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"words\.txt.*{message}"):
        read_stopwords(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("source\nchat\n", [["source"], ["chat"]]),
        ("source, chat", [["source", "chat"]]),
        ("猫、犬", [["猫", "犬"]]),
        (",0\n0,source\n1,chat\n", [["source"], ["chat"]]),
        ("rank;Word\n1;source\n2;chat", [["source"], ["chat"]]),
        ('{"mot": "source"}\n{"mot": "chat"}', [["source"], ["chat"]]),
    ],
)
def test_a_word_list_keeps_its_first_word_and_every_cell(tmp_path, text, expected):
    assert read_word_rows(saved(tmp_path, text.encode()), "fr") == expected
