import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark import InputError
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.delimited import Delimited, QueryLines
from mlptm_spark.readers.text_lines import text_lines


def read(content, encoding="utf-8", form=Delimited):
    """Spark gives the pieces between line feeds, and none after the last."""
    pieces = content.removesuffix(b"\n").split(b"\n")
    lines = text_lines("f", pieces, encoding)
    reader = form("en", [], ReadOptions(queries=form is QueryLines))
    rows = (row for _, row in reader.rows("f", lines))
    named = ((row, *reader.options.columns_among(row)) for row in rows)
    return [(row[identifier], row[text]) for row, identifier, (text,) in named]


@given(
    st.lists(st.text(st.sampled_from([*"a表ソ上,;|\"\n\r'\\"]), max_size=8), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "shift_jis"]),
    st.sampled_from([[], [["My texts", "", ""], []]]),
)
def test_what_a_csv_writer_wrote_comes_back(texts, delimiter, encoding, title):
    rows, written = [(str(n), text) for n, text in enumerate(texts)], io.StringIO(newline="")
    body = [[text, "x", name] for name, text in rows]
    csv.writer(written, delimiter=delimiter).writerows(
        [*title, ["Text", "", " ID"], *body, [""] * 3]
    )
    assert read(written.getvalue().encode(encoding), encoding.removesuffix("-sig")) == rows


def test_quotes_in_a_plain_tsv_are_text():
    content = b'id\ttext\n1\t"No," he said\n2\t"open\n3\tfive" tall\n4\t\n'
    assert [text for _, text in read(content)] == ['"No," he said', '"open', 'five" tall', ""]


@pytest.mark.parametrize(
    "content",
    [
        b"id,lang,query,topic\n1,fr,a b,sport",
        b"id\tlang\tText\n1\tfr\ta b",
        b"qid;question\n1;a b",
        b"id,requete\n1,a b",
        b"\t1\ta b\t\n",
        b"1\ta b\n",
        b"ID\tquery\r\n\r\n1\ta b\r\n",
        b"Title;\nid;query\n1;a b",
        b"text,id\na b,1",
    ],
)
def test_queries_with_and_without_a_header(content):
    assert read(content, form=QueryLines) == [("1", "a b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,lang,words\n1,fr,a", "which of the columns id, lang, words holds the queries"),
        (b"id,lang\n1,fr", "which of the columns id, lang holds the queries"),
        (b"1\tfr\ta\n2\tfr\tb", "line 1: there are more fields than an id and a text"),
        (b"1\tfr\ta\n2\t\tb\n3\tfr\t", "line 1: there are more fields than an id and a text"),
    ],
)
def test_further_columns_are_never_joined_to_a_query(content, message):
    with pytest.raises(InputError, match=message):
        read(content, form=QueryLines)


def test_a_title_above_queries_without_a_header_is_no_query():
    with pytest.raises(InputError, match=r"line 1: 'My queries\\t' is not an id"):
        read(b"My queries\t\n1\ta b", form=QueryLines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,text\n1,a,b", "line 2: 3 fields, where the header has 2"),
        (b"id,text\n1,a\nb", "line 3: 1 fields"),
        (b'id,text\n1,a\n2,"b\n3,c', "line 3: a quoted text is not closed"),
        (b'id\ttext\n1\t"a\n2\tb"', "line 2: a quote opens here"),
        (b"key,body\n1,a", "starts with 'key,body'.*--text-column"),
        (b"id,text,Text\n1,a,b", "two columns are named text"),
        ("id,text\n1,a".encode("utf-16"), "line 1: the text is not UTF-8"),
        ("id,text\n1,a".encode("utf-16-le"), "line 1: the text is not UTF-8"),
        (b"id,text\n" + b"1,a\n" * 5000 + b"2,\xe9a", "line 5002: the text is not UTF-8"),
    ],
    ids=range(9),
)
def test_what_is_wrong_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)
