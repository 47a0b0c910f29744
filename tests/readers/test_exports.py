"""Tables and files as other tools write them. The texts are model-written."""

import base64
import json
import re
import string
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from failing_tokenizer import FailingTokenizer
from helpers import read_documents, write, write_jsonl

from mlptm_spark import InputError
from mlptm_spark.readers.dictionaries import read_entries
from mlptm_spark.readers.text_tables import TableShape, table_rows
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.words.tokenizer import Tokenizer

TOKENIZER = Tokenizer.create("auto", {"en": []})


def read(*paths, **options):
    found, articles = read_documents(None, {"en": paths}, TOKENIZER, **options)
    return {row.id: row.words for row in articles}, found.notes


def test_a_surveys_further_headers_are_counted_and_no_documents(tmp_path):
    names = "EndDate,Finished,ResponseId,Q1\r\n"
    questions = 'End Date,Finished,Response ID,"What, if anything, is broken?"\r\n'
    imports = ",".join(['"{""ImportId"":""x""}"'] * 4) + "\r\n"
    write(tmp_path / "a.csv", f"{names}{questions}{imports}2024,1,R_1,boiler\r\n".encode())
    write(tmp_path / "b.csv", f"{names}{questions}2024,1,R_2,window\r\n".encode())
    write(tmp_path / "c.csv", b"ResponseId,Q1\n,Open-Ended Response\nR_3,lift\n")
    found, notes = read(tmp_path, id_column="responseid", text_columns=("q1",))
    assert (found, notes["header_rows"]) == ({"R_1": "boiler", "R_2": "window", "R_3": "lift"}, 4)


def test_rows_without_ids_get_their_files_name_and_their_number(tmp_path):
    rows = [{"stars": 1, "text": text} for text in ("cold", "cold", "noisy")]
    for day in ("monday", "tuesday"):
        write(
            tmp_path / day / "a.csv", f"Export\n\nstars;text\n1;cold\n\n1;cold\n1;{day}\n".encode()
        )
    write_jsonl(tmp_path / "b.jsonl", rows)
    for name in ("c.parquet", "_d.parquet"):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    found = read(*tmp_path.glob("*/a.csv"), *tmp_path.glob("*.*"))[0]
    names = ("monday/a.csv", "tuesday/a.csv", "b.jsonl", "c.parquet", "_d.parquet")
    assert {x[:-9] for x in found} == {f"{name}:{row}" for name in names for row in (1, 2, 3)}
    monday, tuesday = (read(tmp_path / day / "a.csv")[0] for day in ("monday", "tuesday"))
    assert [tuesday[x] for x in tuesday.keys() - monday.keys()] == ["tuesday"]


def test_a_row_of_data_does_not_pass_for_the_header(tmp_path):
    table = write(tmp_path / "chat.csv", b"key,type,body\n1,text,hello\n2,text,again\n")
    with pytest.raises(InputError, match="has no header with the column text"):
        read(table)


def test_several_and_nested_columns_are_all_read(tmp_path):
    rows = [
        {
            "key": {"N": 1},
            "fields": {"Summary": "boiler"},
            "notes": [{"body": x} for x in ("in", "out")],
        },
        {"key": {"N": 2}, "fields": None, "notes": [{"body": "lift"}]},
    ]
    write_jsonl(tmp_path / "a.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for file in tmp_path.iterdir():
        found = read(file, id_column="key.n", text_columns=("fields.summary", "notes.body"))
        assert found[0] == {"1": "boiler in out", "2": "lift"}
        with pytest.raises(InputError, match=r"no row has fields\.sumary"):
            read(file, id_column="key.n", text_columns=("fields.sumary", "notes.body"))
    table = write(tmp_path / "b.csv", b"id,pros,cons\n1,warm,loud\n2,,dark\n")
    assert read(table, text_columns=("pros", "cons"))[0] == {"1": "warm loud", "2": "dark"}
    with pytest.raises(InputError, match="no con among the columns"):
        read(table, text_columns=("pros", "con"))


def test_a_repeated_row_counts_once(tmp_path):
    table = write(tmp_path / "a.csv", b"id,text\n1,boiler\n2,lift\n1,boiler\n")
    assert read(table)[0] == {"1": "boiler", "2": "lift"}


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r'"said \"no, never\", then left"', 'said "no, never", then left'),
        (r'"it ends with \"this\""', 'it ends with "this"'),
        (r'"a 5\", or so"', 'a 5", or so'),
        ('"two \\"lines\\"\nhere"', 'two "lines"\nhere'),
        (r'"C:\data\"', "C:\\data\\"),
        (r'"{""a"": ""b\""c""}"', r'{"a": "b\"c"}'),
    ],
)
def test_quotation_marks_may_be_doubled_or_follow_a_backslash(written, text):
    lines = f'id,text,n\n1,{written},5\n2,"next, row",6\n'.splitlines(keepends=True)
    rows = table_rows("a.csv", iter(lines), TableShape("", lambda names: "id" in names))
    assert [row.cells for row in rows] == [["1", text, "5"], ["2", "next, row", "6"]]


def test_hidden_files_are_read_and_tools_folders_are_counted(tmp_path):
    for name in ("_a.txt", ".b.txt", "_posts/c.txt", "at 10:30.txt", "._a.txt", ".git/d.txt"):
        write(tmp_path / name, b"boiler")
    write(tmp_path / ".settings.json", b'{"theme": "dark"}')
    write(tmp_path / "_SUCCESS", b"")
    found, notes = read(tmp_path)
    assert found == dict.fromkeys(("_a", ".b", "_posts/c", "at 10:30"), "boiler")
    assert notes["skipped_files"] == [str(tmp_path / x) for x in (".settings.json", ".git")]
    write_jsonl(tmp_path / "_posts/_more.jsonl", {"e": "lift"})
    write(tmp_path / "_posts/.more.csv", b"id,text\nf,door\n")
    assert read(tmp_path / "_posts/*more*")[0] == {"e": "lift", "f": "door"}


def test_queries_with_hexadecimal_ids_are_no_checksums(tmp_path):
    queries = write(tmp_path / "q.tsv", f"{'3fa2' * 8}\tboiler\n{'9c0d' * 8}\tnode.js\n".encode())
    assert read(queries, queries=True)[0] == {"3fa2" * 8: "boiler", "9c0d" * 8: "node js"}


def test_markdown_and_subtitles_are_a_document_a_file(tmp_path):
    files = {
        "a.md": "---\ntitle: Notes\nlayout: post\n---\n# Boiler\n\n[leaks](img/x.png) *again*\n",
        "b.vtt": "WEBVTT\n\nNOTE unseen\n\nintro\n00:01.000 --> 00:02.000 align:start\n"
        "<v Ines>Boiler\n\n00:02.000 --> 00:03.000\nBoiler\nleaks<00:02.500><c> again</c>\n",
        "c.srt": "1\r\n00:00:01,000 --> 00:00:02,000\r\n{\\an8}<i>Boiler</i>\r\nleaks again\r\n",
    }
    for name, content in files.items():
        write(tmp_path / name, content.encode("utf-8-sig"))
    assert read(tmp_path)[0] == dict.fromkeys("abc", "boiler leaks again")
    with pytest.raises(InputError, match=r"d\.srt, line 1: these are no WebVTT"):
        read(write(tmp_path / "d.srt", b"just words"))


def delete_by_vector(table, row):
    """As Databricks does: the file stays, and the log has a Roaring bitmap of its deleted rows."""
    *_, commit = sorted(table.glob("_delta_log/*.json"))
    (added,) = (x["add"] for x in map(json.loads, commit.read_text().splitlines()) if "add" in x)
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, row)
    z85 = f"{string.digits}{string.ascii_letters}.-:+=^!/*?&<>()[]{{}}@%$#".encode()
    to_z85 = bytes.maketrans(base64._b85alphabet, z85)
    inline = base64.b85encode(bitmap, pad=True).translate(to_z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": 34, "cardinality": 1}
    actions = [
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    ]
    write_jsonl(commit.with_stem(f"{int(commit.stem) + 1:020}"), actions)


def test_a_delta_table_has_its_current_rows(tmp_path):
    rows = pa.table({"ID": [1, 2, 3], "Text": ["boiler", "lift", "door"], "part": ["a"] * 3})
    table = tmp_path / "lake/tickets"
    options = {"delta.enableDeletionVectors": "true"}
    write_deltalake(table, rows, partition_by=["part"], configuration=options)
    DeltaTable(table).delete('"ID" = 1')
    assert read(table)[0] == {"2": "lift", "3": "door"}
    delete_by_vector(table, 0)
    assert read(table.parent)[0] == {"3": "door"}
    assert [x[:-9] for x in read(without_ids(tmp_path))[0]] == ["plain:1", "plain:2"]
    with pytest.raises(InputError, match="part of the Delta table"):
        read(table / "part=a")


def without_ids(folder):
    write_deltalake(folder / "plain", pa.table({"text": ["cold", "cold"]}))
    return folder / "plain"


@pytest.mark.parametrize(
    ("mark", "kind"), [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")]
)
@pytest.mark.parametrize("given", ["", "data/*.parquet"])
def test_other_tables_with_a_log_are_refused(tmp_path, mark, kind, given):
    write(tmp_path / mark, b"{}")
    write(tmp_path / "data/a.parquet", b"PAR1")
    with pytest.raises(InputError, match=f"{re.escape(str(tmp_path))} is an? {kind} table"):
        read(tmp_path / given)


def test_a_document_that_the_tokenizer_fails_on_is_named(tmp_path):
    table = write_jsonl(tmp_path / "a.jsonl", {"a": "boiler", "b": "lift", "c": "door"})
    with pytest.raises(InputError, match=r"a\.jsonl: the document 'b' cannot"):
        read_documents(None, {"en": table}, FailingTokenizer("auto", {}))


TEI = """<?xml version="1.0"?><TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body><entry>
<form><orth>Kessel</orth></form><sense><cit type="trans"><quote>boiler</quote></cit>
<cit type="example"><quote>heißer Kessel</quote><cit type="trans"><quote>hot</quote></cit></cit>
</sense><sense><cit type="trans"><quote>kettle</quote></cit></sense></entry></body></text></TEI>"""


@pytest.mark.parametrize(
    ("lang", "word", "content"),
    [
        ("de", "Kessel", TEI),
        (
            "de",
            "Kessel",
            "# A list, by someone\nKessel {m} [Heizung, Küche]\tboiler (hot (very)); kettle <k.>\n",
        ),
        ("de", "Kessel", "# Ding\nKessel {m} :: boiler; kettle\n"),
        (
            "zh",
            "锅炉",
            "#! version=1\n鍋爐 锅炉 [guo1 lu2] /boiler (steam)/kettle/CL:個|个[ge4]/\r\n",
        ),
        ("ja", "釜", "釜 [かま] /(n) boiler/(2) kettle/(P)/EntL1209080X/\n"),
    ],
)
def test_a_published_dictionary_gives_its_pairs_without_notes(tmp_path, lang, word, content):
    file = locate(None, str(write(tmp_path / "words", content.encode())))
    assert read_entries(file, lang, "en") == ([word, word], ["boiler", "kettle"])
