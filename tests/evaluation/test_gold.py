import gzip

import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark import InputError
from mlptm_spark.evaluation.gold import read_answers, read_pairs, read_qrels
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.storage.paths import locate


def pairs_in(_, paths):
    return read_pairs(locate(None, paths[0]), "fr", "en")


words = st.text("aéж1", min_size=1, max_size=4)


@given(
    st.lists(st.tuples(words, words), min_size=1, max_size=5),
    st.sampled_from(["\t", ",", ";", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.sampled_from(
        [[], [("Source", "Target")], [("Pairs",), ("fr_id", "EN_ID")], [("French", "English")]]
    ),
)
def test_pairs_are_the_same_however_saved(tmp_path_factory, pairs, mark, end, encoding, header):
    saved = end.join(map(mark.join, header + pairs)).encode(encoding)
    assert pairs_in(None, [str(write(tmp_path_factory.mktemp("g") / "g.txt", saved))]) == pairs


@pytest.mark.parametrize(
    "text",
    [
        "en_id;note;fr_id\nb;;source\n",
        ",source_id,target_id\n0,source,b\n",
        "sep=;\n;source;b\n",
        '{"target": "b", "id": "source"}',
        '[["source", "b"]]',
        "source\tb\t0.9",
    ],
)
def test_a_header_says_which_column_is_which(tmp_path, text):
    assert pairs_in(None, [str(write(tmp_path / "gold", text.encode()))]) == [("source", "b")]


@pytest.mark.parametrize(
    "text",
    ["q 0 d 1\nq\t0  e 0 \n", "q;0;d;2.0\r\n", "query-id\tcorpus-id\tscore\nq\td\t1\nq\te\t0"],
)
def test_qrels_are_the_same_however_saved(tmp_path, text):
    assert read_qrels(None, [str(write(tmp_path / "qrels", text.encode()))]) == [("q", "d")]


def test_answers_come_from_tables_or_lists(tmp_path):
    table = write(tmp_path / "a.jsonl.gz", gzip.compress(b'{"ID": 7, "Label": ["x", "y"]}\n'))
    listed = write(tmp_path / "b.csv", b'id,label\n7,"x, z"\n')
    found = read_answers(
        None, [str(table), f"fr={listed}"], ReadOptions(extra_column="label"), {}, ()
    )
    assert found == {(None, "7"): ["x", "y"], ("fr", "7"): ["x, z"]}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (pairs_in, b"a\tb\nc\n", "line 2: 'c' is not a source and a target"),
        (pairs_in, b"a;b;x\nc;;d\n", "line 2: field 2 is empty"),
        (pairs_in, b"a;b;x\n;c;d\n", "line 2: field 1 is empty"),
        (pairs_in, b"\n\n", "is empty"),
        (pairs_in, b"a;b;0\n", "no pair is marked right"),
        (pairs_in, "é\tb".encode("latin-1"), "line 1: the text is not UTF-8"),
        (read_qrels, b"q 0 d 1\nq d\n", "line 2: 'q d' is not QUERY 0 DOCUMENT GRADE"),
        (read_qrels, b"q 0 d 0\n", "no document is marked relevant"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, read, content, message):
    with pytest.raises(InputError, match=rf"gold\.txt.*{message}"):
        read(None, [str(write(tmp_path / "gold.txt", content))])


@pytest.mark.parametrize(
    "text",
    [
        "fr_id,en_id,label\na,x,1\nb,y,0\n",
        "fr;en;correct\na;x;TRUE\nb;y;FALSE\n",
        "a\tx\t1.0\nb\ty\t0.0\n",
        '{"fr": "a", "en": "x", "label": 1}\n{"fr": "b", "en": "y", "label": -1}',
    ],
)
def test_a_pair_that_is_marked_wrong_is_left_out_and_counted(tmp_path, caplog, text):
    assert pairs_in(None, [str(write(tmp_path / "gold", text.encode()))]) == [("a", "x")]
    assert "left out 1 rows that a grade marks as wrong" in caplog.text


def test_text_in_a_nameless_third_field_is_reported(tmp_path, caplog):
    assert pairs_in(None, [str(write(tmp_path / "gold", b"chat\tcat\tpuss"))]) == [("chat", "cat")]
    assert "text after the second field" in caplog.text


def test_a_target_cell_may_hold_a_list_that_pandas_wrote(tmp_path):
    file = write(tmp_path / "gold", b"fr,en\na,\"['x', 'y']\"\n")
    assert pairs_in(None, [str(file)]) == [("a", "x"), ("a", "y")]
