import bz2
import gzip
import hashlib
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import dump, manifest, page, prepare_all, rows, texts, write, write_jsonl

from mlptm_spark import InferSettings, InputError, PrepareSettings, TrainSettings, infer, train


def test_tables_as_people_save_them_are_aligned_by_id(tmp_path):
    untidy = (
        '\ufeff{"ID": 1, "Text": "Sun sun", "Title": "Sun"}\r\n\r\n{"id": 2.0, "text": "moon"}\r\n'
    )
    en = write(tmp_path / "a b[1],%20é.jsonl", (untidy + '{"id": 9, "text": null}').encode())
    (tmp_path / "fr").mkdir()
    pq.write_table(
        pa.table({"Id": [2, 1, 3], "TEXT": ["lune", "soleil", "seul"]}), tmp_path / "fr/part"
    )
    write(tmp_path / "fr/README.md", b"Notes")
    corpus = tmp_path / "my corpus [1]"
    counts = prepare_all(None, {"en": en, "fr": tmp_path / "fr"}, corpus)["counts"]
    assert texts(corpus) == {
        ("en", "1"): "sun sun",
        ("en", "2"): "moon",
        ("fr", "1"): "soleil",
        ("fr", "2"): "lune",
    }
    assert [row["title"] for row in rows(corpus / "documents", "lang", "id")] == [
        "Sun",
        None,
        None,
        None,
    ]
    assert counts["groups"] == {"train": 2, "test": 0}
    assert counts["skipped_files"] == [str(tmp_path / "fr/README.md")]


def test_parquet_parts_may_differ_in_types_but_each_needs_its_text(tmp_path):
    parts = {
        "a": {
            "id": pa.array([2**63], pa.uint64()),
            "text": ["big"],
            "at": pa.array([1], "timestamp[ns]"),
        },
        "b": {"id": ["x"], "text": pa.array(["coded"]).dictionary_encode(), "title": [None]},
        "c": {"id": pa.array([7, 7], pa.int16()), "text": ["new", "early"], "revid": [10, 9]},
    }
    for name, columns in parts.items():
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    inputs = {"en": tmp_path / "*.parquet"}
    prepare_all(None, inputs, tmp_path / "corpus")
    assert texts(tmp_path / "corpus") == {
        ("en", str(2**63)): "big",
        ("en", "x"): "coded",
        ("en", "7"): "new",
    }

    pq.write_table(pa.table({"id": [1], "body": ["lost"]}), tmp_path / "d.parquet")
    with pytest.raises(InputError, match=r"d\.parquet: no text among the columns"):
        prepare_all(None, inputs, tmp_path / "other")
    pq.write_table(pa.table({"id": [1, None], "text": ["a", "b"]}), tmp_path / "d.parquet")
    with pytest.raises(InputError, match=r"d\.parquet, row 2: the id is None"):
        prepare_all(None, inputs, tmp_path / "other")


def test_the_vocabulary_is_cut_and_all_that_is_dropped_is_counted(tmp_path):
    documents = {
        "a": "the all cat cat cat dog rare",
        "b": "all cat dog owl",
        "c": "all owl mine",
        "d": "the",
        "e": "odd all",
    }
    stopwords = write(tmp_path / "stop.txt", "\ufeffThe\r\nmine\r\n".encode())
    options = {"min_df": 2, "max_df": 0.75, "max_words": 2, "stopwords": {"en": stopwords}}
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", documents)}
    counts = prepare_all(None, inputs, tmp_path / "corpus", **options)["counts"]["languages"]["en"]

    assert [list(row.values()) for row in rows(tmp_path / "corpus/vocabulary", "word_id")] == [
        ["en", 0, "cat", 4, 2, "cat", []],
        ["en", 1, "dog", 2, 2, "dog", []],
    ]
    assert counts["read"] == {"pages": 5, "articles": 5, "passages": 5, "words": 6, "tokens": 17}
    assert counts["dropped"]["words"] == {
        "below_min_df": 2,
        "above_max_df": 1,
        "too_general": 0,
        "beyond_max_words": 1,
    }
    assert counts["dropped"]["tokens"] == {
        "in_boilerplate_passages": 0,
        "in_foreign_passages": 0,
        "stop_words_and_numbers": 3,
        "of_dropped_words_or_articles": 8,
    }
    assert (counts["kept"]["articles"], counts["kept"]["empty_articles"]) == (4, 2)


def test_frequent_words_go_sooner_where_there_are_no_stop_words(tmp_path):
    file = write_jsonl(tmp_path / "x.jsonl", {"a": "owl cat dog", "b": "cat dog", "c": "dog"})
    options = {"stopwords": "default", "max_df": None}
    prepare_all(None, {"en": file, "xx": file}, tmp_path / "corpus", **options)
    kept = texts(tmp_path / "corpus")
    assert (kept["en", "a"], kept["xx", "a"]) == ("owl cat", "owl")


def test_every_token_and_empty_articles_can_be_kept(tmp_path):
    documents = {"a": "The  the, 1 a", "b": ""}
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", documents)}
    prepare_all(None, inputs, tmp_path / "corpus", tokenizer="whitespace", min_tokens=0)
    assert texts(tmp_path / "corpus") == {("en", "a"): "The the, 1 a", ("en", "b"): ""}


def test_the_split_follows_the_id_and_the_vocabulary_counts_training_text(planted):
    documents, counts = rows(planted / "corpus/documents"), Counter()
    for row in documents:
        draw = int(hashlib.md5(row["group_id"].encode()).hexdigest()[:8], 16) / 2**32
        assert row["split"] == ("test" if draw < 0.2 else "train")
        counts.update((row["lang"], token) for token in row["tokens"] if row["split"] == "train")
    vocabulary = rows(planted / "corpus/vocabulary")
    assert {(row["lang"], row["word_id"]): row["count"] for row in vocabulary} == counts
    by_split = Counter(split for split, _ in {(row["split"], row["group_id"]) for row in documents})
    assert manifest(planted / "corpus")["counts"]["groups"] == by_split


GOOD = b'{"id": 1, "text": "one two"}\n'
PAGES = [page(n, f"T{n}", f"word{n**20}") for n in range(1, 3000)]
DUMP = dump("en", *PAGES)
STREAMS = bz2.compress(DUMP[: DUMP.index(PAGES[9].encode())])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.xml.bz2", STREAMS, r"x\.xml\.bz2 is cut short.*without </mediawiki>"),
        ("x.xml.bz2", STREAMS + bz2.compress(DUMP)[:-4000], r"x\.xml\.bz2 is cut short"),
        ("x.xml.gz", gzip.compress(DUMP)[:-4000], r"x\.xml\.gz is cut short"),
        ("x.xml.gz", DUMP, r"x\.xml\.gz is cut short or damaged"),
        ("x.parquet", b"PAR1" + bytes(99), r"x\.parquet is cut short or damaged"),
        ("x.jsonl", GOOD + b'\n{"id": 2, "te', r"x\.jsonl, line 3: not one JSON object"),
        ("x.jsonl", GOOD + b'{"id": 2, "text": "caf\xe9"}', r"x\.jsonl, line 2: .*UTF-8"),
        ("x.jsonl", b'{"id": 1, "body": "a"}', r"line 1: no text among the columns \(id, body\)"),
        (
            "x.jsonl",
            GOOD + b'{"id": 1, "text": "other"}',
            r"x\.jsonl: the id '1' occurs more than once",
        ),
        ("x.doc", b"Dear all", r"x\.doc starts with b'Dear all.*not .*a MediaWiki XML dump"),
        ("x.csv", b"id,text\n1,a\n\n2,caf\xe9", r"x\.csv, line 4: the text is not UTF-8"),
        ("x.csv", b'id,text\n1,"a\nb"\n,c', r"x\.csv, line 4: the id is ''"),
        ("x.jsonl", b"", r"x\.jsonl is empty"),
        ("x.xml", dump("en", page(1, "Talk:A", namespace=1)), "no article in the 1 pages"),
        ("x.jsonl", b'{"id": 1, "text": "7"}', "All 1 en articles have fewer than 1 words"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_documents_are_named_and_the_old_corpus_stays(
    planted, tmp_path, name, content, message
):
    before = manifest(planted / "corpus")
    with pytest.raises(InputError, match=message):
        prepare_all(
            None, {"en": write(tmp_path / name, content)}, planted / "corpus", overwrite=True
        )
    assert manifest(planted / "corpus") == before
    assert all((planted / "corpus" / file).exists() for file in before["files"])


@pytest.mark.parametrize(
    ("french", "options", "message"),
    [
        ({"id": "b"}, {}, "No aligned group.*aligned by equal id"),
        ({"url": "https://fr.wikipedia.org/wiki/A"}, {}, "ids of fr are page ids"),
        ({"revid": 5}, {"align": "id", "min_df": 2}, r"No en word is left.*--min-df 2"),
    ],
)
def test_an_empty_corpus_is_an_error(tmp_path, french, options, message):
    inputs = {
        "en": write_jsonl(tmp_path / "en.jsonl", {"a": "sun"}),
        "fr": write_jsonl(tmp_path / "fr.jsonl", [{"id": "a", "text": "soleil"} | french]),
    }
    with pytest.raises(InputError, match=message):
        prepare_all(None, inputs, tmp_path / "corpus", **options)


def test_stems_are_shown_as_their_commonest_word_and_a_sample_takes_whole_groups(tmp_path):
    ids = [f"g{n}" for n in range(40)]
    inputs = {
        "en": write_jsonl(tmp_path / "en.jsonl", dict.fromkeys(ids, "cities city cities sun")),
        "xx": write_jsonl(tmp_path / "xx.jsonl", dict.fromkeys(ids, "cities city")),
    }
    record = prepare_all(None, inputs, tmp_path / "corpus", stem=True, sample=0.5)
    draws = {name: int(hashlib.md5(f"sample {name}".encode()).hexdigest()[:8], 16) for name in ids}
    chosen = [name for name in ids if draws[name] < 2**31]
    expected = {"en": "cities cities cities sun", "xx": "cities city"}
    assert texts(tmp_path / "corpus") == {(x, n): expected[x] for x in expected for n in chosen}
    first = rows(tmp_path / "corpus/vocabulary", "lang", "word_id")[0]
    assert (first["count"], first["doc_count"]) == (3 * len(chosen), len(chosen))
    assert record["tokenizer"]["stemmed"] == ["en"]

    model = tmp_path / "model"
    train(None, TrainSettings(corpus=tmp_path / "corpus", output=model, topics=1, sweeps=1))
    new = {"en": write_jsonl(tmp_path / "new.jsonl", {"a": "city suns moon"})}
    infer(None, InferSettings(model=model, input=new, output=tmp_path / "mixtures"))
    assert rows(tmp_path / "mixtures/doc_topics")[0]["known_tokens"] == 2


@pytest.mark.parametrize("option", ["min_df", "min_tokens", "max_words"])
def test_a_number_that_spark_cannot_hold_is_refused(option):
    with pytest.raises(InputError, match=f"--{option.replace('_', '-')}: it takes at most"):
        PrepareSettings(input={"en": "a"}, output="c", **{option: 10**30})
