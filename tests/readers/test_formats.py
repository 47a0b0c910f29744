"""Each format through Spark, without the rest of `prepare`."""

import bz2
import gzip
import io
import re
from collections import defaultdict
from hashlib import md5

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import dump, page, read_documents, write, write_jsonl

from mlptm_spark import InputError
from mlptm_spark.readers import records, splitting
from mlptm_spark.text.words.tokenizer import Tokenizer


def read(spark, inputs, **options):
    found, articles = read_documents(spark, inputs, Tokenizer.create("auto", {}), **options)
    return found, {(row.lang, row.id): row for row in articles}


def test_users_files_with_named_columns_and_an_encoding(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "TASK_BYTES", 100_000)
    long = "mot\r\n" * 60_000
    table = f'Key;Body;Tag\r\n7;"café\r\n""noir""";[\'a\', \'b\']\r\n8;"{long}";c\r\n'
    inputs = {
        "fr": write(tmp_path / "a,b[1].csv", table.encode("cp1252")),
        "de": write(tmp_path / "x.gz", gzip.compress('{"key": 1, "body": "Öl"}'.encode("cp1252"))),
        "es": write(tmp_path / "texts/sport/a b.TXT", "año\nnuevo".encode("cp1252")).parent.parent,
    }
    write(tmp_path / "texts/empty.txt", b"")
    write(tmp_path / "texts/_own.txt", b"luna")
    write(tmp_path / "texts/top.txt", b"sol")
    options = {"id_column": "key", "text_columns": ("body",), "extra_column": "tag"}
    articles, rows = read(None, inputs, encoding="cp1252", **options)
    assert {key: (row.words, row.values) for key, row in rows.items()} == {
        ("fr", "7"): ("café noir", ["a", "b"]),
        ("fr", "8"): (" ".join(long.split()), ["c"]),
        ("de", "1"): ("öl", []),
        ("es", "sport/a b"): ("año nuevo", ["sport"]),
        ("es", "top"): ("sol", []),
        ("es", "_own"): ("luna", []),
        ("es", "empty"): ("", []),
    }
    assert not articles.notes["skipped_files"]
    with pytest.raises(InputError, match="is UTF-8, not cp1252"):
        read(spark, {"es": write(tmp_path / "u.txt", "año".encode())}, encoding="cp1252")


def test_a_download_folder_and_wikiextractors_two_forms(tmp_path):
    whole = dump("en", page(1, "A"), page(2, "B"))
    stub = re.sub(rb"<text>.*?</text>", b'<text bytes="9" id="4" />', whole)
    listing = f"{md5(whole).hexdigest()}  enwiki-20260101-pages-articles.xml\n"
    files = {
        "enwiki-20260101-pages-articles.xml": whole,
        "enwiki-20260101-pages-articles-multistream.xml.bz2": bz2.compress(whole),
        "enwiki-20260101-pages-articles-multistream-index.txt.bz2": bz2.compress(b"5:1:A\n5:2:B\n"),
        "enwiki-20260101-stub-articles.xml.gz": gzip.compress(stub),
        "enwiki-20260101-md5sums.txt": listing.encode(),
        "dumpstatus.json": b'{"jobs": {}}',
    }
    for name, content in files.items():
        write(tmp_path / "en" / name, content)
    url = "https://fr.wikipedia.org/wiki?curid="
    tagged = (
        f'<doc id="{n}" url="{url}{n}" title="T">\nT\n\nun&amp;deux\n</doc>\n' for n in (1, 2)
    )
    write(tmp_path / "fr/AA/wiki_00", "".join(tagged).encode())
    line = f'{{"id": "3", "revid": "9", "url": "{url}3", "title": "T", "text": "un&amp;deux"}}'
    write(tmp_path / "fr/AA/wiki_01", line.encode())
    articles, rows = read(None, {lang: tmp_path / lang for lang in ("en", "fr")})
    assert {key: row.words for key, row in rows.items()} == {
        **{("en", n): "some words" for n in "12"},
        **{("fr", n): "un deux" for n in "123"},
    }
    assert articles.wikis == {"en": "enwiki", "fr": "frwiki"}
    assert articles.counts["en"]["duplicates"] == 2
    assert len(articles.notes["skipped_files"]) == 4


@pytest.mark.parametrize("largest_for_us", [0, 1 << 20], ids=["by Hadoop", "by our tasks"])
def test_cut_files_and_gaps_are_read_when_allowed_and_reported(
    spark, tmp_path, monkeypatch, largest_for_us
):
    monkeypatch.setitem(records._LARGEST_UNPACKED_BY_US, "gz", largest_for_us)
    pages = [page(n, f"T{n}", f"word{n**20}") for n in range(1, 3000)]
    write(tmp_path / "a.xml-p1p2999.gz", gzip.compress(dump("en", *pages))[:-4000])
    write(tmp_path / "a.xml-p4000p4001.gz", gzip.compress(dump("en", page(4000, "B"))[:-13]))
    folder = tmp_path
    if not largest_for_us:
        spark.conf.set("fs.viewfs.mounttable.cut.link./data", tmp_path.as_uri())
        folder = "viewfs://cut/data"
    with pytest.raises(InputError, match=r"pages 3000 to 3999 is missing.*--allow-incomplete"):
        read(spark, {"en": tmp_path})
    articles, rows = read(spark, {"en": folder}, allow_incomplete=True)
    assert 2000 < len(rows) < 3000
    assert ("en", "4000") in rows
    assert len(articles.notes["incomplete"]) == 3


def words_by_id(path, **options):
    return {name: row.words for (_, name), row in read(None, {"en": path}, **options)[1].items()}


def parquet(**options):
    content = io.BytesIO()
    pq.write_table(
        pa.table({"id": [len(options["compression"])], "text": ["sun"]}), content, **options
    )
    return content.getvalue()


def test_endings_in_any_case_and_parquet_with_any_codec(tmp_path):
    write(tmp_path / "A.JSONL.GZ", gzip.compress(b'{"id": 1,') + gzip.compress(b' "text": "sun"}'))
    write(tmp_path / "B.Csv.Bz2", bz2.compress(b"id,text\r2,sun\r"))
    write(tmp_path / "c.parquet.gz", parquet(compression="gzip"))
    write(tmp_path / "d.parquet", parquet(compression="brotli"))
    assert words_by_id(tmp_path) == dict.fromkeys("1246", "sun")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK\x03\x04....", "a.xlsx is an Excel workbook. Save the sheet as CSV"),
        ("a.csv", b"PK\x03\x04....", "a.csv is a zip archive"),
        ("a.json", b'[{"id": 1, "text": "a"}]', "a.json is one JSON array.*one object a line"),
        ("a.json", b'{\n "id": 1\n}', "a.json is JSON whose objects take several lines"),
        ("a.parquet.gz", gzip.compress(parquet(compression="none")), "as a whole.*Unpack it"),
        ("a.jsonl", gzip.compress(b"{}"), "a.jsonl is compressed.*Add the ending .gz"),
        ("a.jsonl.zst", b"\x28\xb5\x2f\xfd", "compressed by zstd"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("queries", [False, True])
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, message, queries):
    with pytest.raises(InputError, match=message):
        read(None, {"en": write(tmp_path / name, content)}, queries=queries)


def test_a_folder_of_texts_and_pages_with_a_table_that_describes_them(tmp_path, caplog):
    write(tmp_path / "a.txt", b"id, text\nplain words")
    write(tmp_path / "b.txt", b"0123456789abcdef0123456789abcdef checksum")
    html = "<title>Tides</title><style>p {color: red}</style><p>high</p><p>wa<b>ter</b>&nbsp;mark"
    write(tmp_path / "sea/c.HTML", html.encode())
    write(tmp_path / "site.css", b"p {color: red}")
    write(tmp_path / "metadata.csv", b"file_name;title;label\r\na.txt;First;x\r\nc.html;Lost;y\r\n")
    articles, rows = read(None, {"en": tmp_path}, extra_column="label")
    assert {name: (row.title, row.words, row.values) for (_, name), row in rows.items()} == {
        "a": ("First", "id text plain words", ["x"]),
        "b": ("b", "checksum", []),
        "sea/c": ("Tides", "high water mark", ["sea"]),
    }
    assert articles.notes["skipped_files"] == [str(tmp_path / "site.css")]
    assert "a.txt starts like CSV" in caplog.text
    assert caplog.text.count("rows that name no file: 1, such as c.html") == 1


def test_a_table_with_other_columns_is_not_passed_over_for_its_readme(tmp_path):
    write(tmp_path / "README.txt", b"About this data")
    write(tmp_path / "LICENSE.txt", b"Free")
    write(tmp_path / "data.csv", b"key,body\n1,sun")
    with pytest.raises(InputError, match=r"data\.csv starts with 'key,body'"):
        read(None, {"en": tmp_path})


def test_a_wikis_row_may_come_twice_but_its_passages_need_ids_of_their_own(tmp_path):
    row = {"id": "7", "url": "https://en.wikipedia.org/wiki/Sun", "title": "Sun", "text": "old"}
    revisions = [row | {"revid": 1}, row | {"revid": 1}, row | {"revid": 2, "text": "new"}]
    assert words_by_id(write_jsonl(tmp_path / "a.jsonl", revisions)) == {"7": "new"}
    passages = [row | {"text": f"passage{number}"} for number in range(6)]
    with pytest.raises(InputError, match=r"the id '7' occurs more than once in en \(5 repeats"):
        read(None, {"en": write_jsonl(tmp_path / "b.jsonl", passages)})


STARTS = {
    "jsonl": b'{"id": 1, "text": "a"}\n{"id": 2, "text": "',
    "csv": b"id,text\n1,a\n2,",
    "xml": dump("en", page(1, "A")).replace(b"</mediawiki>", b"<page><title>B</title><text>"),
    "txt": b"",
}


@pytest.mark.parametrize("ending", STARTS)
def test_a_small_archive_of_one_endless_line_is_refused(tmp_path, ending):
    megabytes = gzip.compress(b"a" * (8 << 20))
    file = write(tmp_path / f"big.{ending}.gz", gzip.compress(STARTS[ending]) + megabytes * 260)
    with pytest.raises(InputError, match=rf"big\.{ending}\.gz: .* larger than 64 MB"):
        read(None, {"en": file})


@pytest.mark.parametrize(("length", "place"), [(120_000, ": the line"), (300_000, ", from byte")])
def test_a_plain_line_past_the_limit_is_refused(tmp_path, monkeypatch, length, place):
    monkeypatch.setattr(splitting, "LARGEST_RECORD", 100_000)
    monkeypatch.setattr(records, "TASK_BYTES", 100_000)
    file = write(tmp_path / "big.jsonl", STARTS["jsonl"] + b"a" * length)
    with pytest.raises(InputError, match=rf"big\.jsonl{place}.* larger than"):
        read(None, {"en": file})


REAL = {
    "en": ("xml/enwiki-latest-*", 206, 106),
    "tables": ("xml/enwiki-table-*", 5, 5),
    "it": ("xml/itwiki-*", 747, 608),
    "ltg": ("xml/ltgwiki-*", 2004, 903),
    "zh": ("xml/zhwiki-*", 33, 23),
    "ja": ("xml/jawiki-*", 262, 204),
    "aa": ("xml/aawiki-*", 507, 1),
    "fr": ("xml/frwiki-*", 6, 5),
    "el": ("parts", 2040, 1310),
    "streams": ("multistream/*multistream.*", 17, 16),
    "cut": ("multistream/*nofooter*", 17, 16),
}
BERLIN = {
    **dict.fromkeys(("en", "de", "fr"), "berlin"),
    "es": "berlín",
    "it": "berlino",
    "nl": "berlijn",
    "ru": "берлин",
    "hi": "बर्लिन",
    "ja": "ベルリン",
    "zh": "柏林",
    "th": "เบอร์ลิน",
}


@pytest.mark.slow
def test_real_dumps_give_their_articles_when_split_small(spark, real_data, monkeypatch):
    monkeypatch.setitem(records._LARGEST_UNPACKED_BY_US, "bz2", 0)
    inputs = {lang: real_data / "dumps" / name for lang, (name, _, _) in REAL.items()}
    monkeypatch.setattr(records, "TASK_BYTES", 300_000)
    articles, _ = read(spark, inputs, allow_incomplete=True)
    found = {lang: (own["pages"], own["articles"]) for lang, own in articles.counts.items()}
    assert found == {lang: (pages, kept) for lang, (_, pages, kept) in REAL.items()}
    cut = sorted(note.split()[0].rpartition("/")[2] for note in articles.notes["incomplete"])
    assert [name[:6] for name in cut] == ["jawiki", "pages-"]
    with pytest.raises(InputError, match="no article in the 2 pages"):
        read(spark, {"en": real_data / "dumps/xml/content-export-history.xml"})


def test_berlin_is_a_word_in_every_language(real_data):
    articles, rows = read(None, {x: real_data / f"dumps/berlin/{x}.xml.bz2" for x in BERLIN})
    assert {x for (x, _), row in rows.items() if BERLIN[x] in row.words.split()} == set(BERLIN)
    expected = dict.fromkeys(BERLIN, 1) | {"en": 24, "fr": 3, "de": 2, "nl": 2}
    assert {lang: own["articles"] for lang, own in articles.counts.items()} == expected


@pytest.mark.parametrize("way", ["in ranges", "by Hadoop", "whole"])
def test_a_file_gives_the_same_documents_however_it_is_divided(spark, tmp_path, monkeypatch, way):
    texts = {f"{n}": f"word{n} caf\u00e9" for n in range(1, 300)}
    table = pa.table({"id": list(texts), "text": list(texts.values())})
    whole = dump("en", *(page(n, n, text) for n, text in texts.items()))
    write(tmp_path / "de/a.xml", whole)
    write(tmp_path / "es/a.xml.bz2", bz2.compress(whole))
    write(tmp_path / "fr/_a.csv", table.to_pandas().to_csv(index=False).encode())
    write(tmp_path / "it/a.csv", table.to_pandas().to_csv(index=False).encode())
    write(
        tmp_path / "nl/a.jsonl",
        write_jsonl(tmp_path / "a", texts).read_bytes().replace(b"\n", b"\r\n"),
    )
    pq.write_table(table, write(tmp_path / "pt/a.parquet", b""), row_group_size=50)
    pq.write_table(table.drop("id"), write(tmp_path / "sv/a.parquet", b""), row_group_size=50)
    languages = "de es fr it nl pt sv".split()
    expected = {
        key: row.words for key, row in read(None, {x: tmp_path / x for x in languages})[1].items()
    }
    assert sorted(expected.values()) == sorted([*texts.values()] * len(languages))

    spark.conf.set("fs.viewfs.mounttable.parts.link./" + tmp_path.name, tmp_path.as_uri())
    spark.conf.set("fs.viewfs.impl.disable.cache", "true")
    root = tmp_path if way == "in ranges" else f"viewfs://parts/{tmp_path.name}"
    if way != "whole":
        monkeypatch.setattr(records, "TASK_BYTES", 4000)
        monkeypatch.setattr("mlptm_spark.readers.formats.parquet.TASK_BYTES", 4000)
        monkeypatch.setattr(records, "_LARGEST_UNPACKED_BY_US", defaultdict(int))
    found = read(spark, {lang: f"{root}/{lang}" for lang in languages})[1]
    assert {key: row.words for key, row in found.items()} == expected


def test_parquet_cells_read_as_spark_wrote_them(spark, tmp_path):
    cells = "1 AS id, 'sun' AS text, timestamp'1605-01-02T03:04:05Z' AS day, float(0.1) AS share"
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    spark.sql(f"SELECT {cells}").write.parquet(str(tmp_path / "table"))
    spark.conf.set("fs.viewfs.mounttable.cells.link./data", tmp_path.as_uri())
    for session, path in ((None, tmp_path / "table"), (spark, "viewfs://cells/data/table")):
        found = read(session, {"en": path}, grouping_columns=("day", "share"))[1]
        assert found["en", "1"].values == ["1605-01-02T03:04:05.000Z", "0.1"]
