import json
import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import manifest, rows, write, write_jsonl
from world import PAIRS, WORDS, stories

import mlptm_spark as mlptm
from mlptm_spark import IndexSettings, InputError, SearchSettings, open_index
from mlptm_spark.applications.search.index_folder import StoredIndex
from mlptm_spark.storage.drafts import Draft

TRANSLATION = dict(zip(WORDS["fr"], WORDS["en"], strict=True))
MIXED = [row | {"lang": lang.upper()} for lang, own in PAIRS.items() for row in own]
QUERIES = {row["id"]: " ".join(row["text"].split()[:8]) for row in PAIRS["fr"]}


def make(world, folder, documents):
    """The model and the lexicon are gone afterwards."""
    model, lexicon = (shutil.copytree(world / x, folder / x) for x in ("model", "lexicon"))
    inputs = {"auto": write_jsonl(folder / "documents.jsonl", documents)}
    settings = IndexSettings(model=model, lexicon=lexicon, input=inputs, output=folder / "index")
    mlptm.index(None, settings)
    shutil.rmtree(model)
    shutil.rmtree(lexicon)
    return folder / "index"


@pytest.fixture(scope="module")
def made(world, tmp_path_factory):
    german = {"id": "other", "lang": "German", "text": "Ein Satz."}
    return make(world, tmp_path_factory.mktemp("indexed"), [*MIXED, german])


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made, tmp_path / "copy")


def rankings(folder):
    index = open_index(folder)
    hits = (index.search(text, "fr", top=100) for text in QUERIES.values())
    return [{(hit.lang, hit.id): hit.score for hit in own} for own in hits]


def test_a_query_finds_its_story_in_both_languages_and_says_why(made):
    assert manifest(made)["counts"]["read"]["en"]["other_languages"] == {"de": 1}
    index = open_index(made)
    assert len(index) == len(MIXED)
    texts = {(row["lang"].lower(), row["id"]): row["text"].split() for row in MIXED}
    for story, text in QUERIES.items():
        hits = index.search(text, "fr", top=5)
        assert {(hit.lang, hit.id) for hit in hits[:2]} == {("en", story), ("fr", story)}
        assert hits[0].why["topics"]
        for hit in hits:
            assert {x["document"] for x in hit.why["words"]} <= set(texts[hit.lang, hit.id])
    english = next(hit for hit in hits if hit.lang == "en")
    best = english.why["words"][0]
    assert best["document"] == best["translation"] == TRANSLATION[best["query"]]


def test_the_most_similar_document_is_the_counterpart(made):
    index = open_index(made)
    for story in QUERIES:
        assert [(hit.lang, hit.id) for hit in index.similar(story, "EN", 1)] == [("fr", story)]
    with pytest.raises(InputError, match="has no en document 'absent'"):
        index.similar("absent", "en")
    with pytest.raises(InputError, match="has no language de, only en, fr"):
        index.search("Satz", "de")


def test_a_file_of_queries_gets_the_same_hits(made, tmp_path):
    lines = "".join(f"q{n}\t{text}\n" for n, text in enumerate(QUERIES.values()))
    qrels = "".join(f"q{n} 0 {x}:story_{n}.0 1\n" for n in range(len(QUERIES)) for x in PAIRS)
    settings = SearchSettings(
        index=made,
        queries={"fr": write(tmp_path / "q.tsv", lines.encode())},
        gold=write(tmp_path / "qrels.txt", qrels.encode()),
        output=tmp_path / "out",
    )
    assert mlptm.search(None, settings)["metrics"]["map"] == 1
    results = rows(tmp_path / "out/results")
    for number, expected in enumerate(rankings(made)):
        own = (row for row in results if row["query_id"] == f"q{number}")
        scores = {(row["doc_lang"], row["doc_id"]): row["score"] for row in own}
        assert scores == pytest.approx(expected, abs=1e-4)


def test_one_query_needs_no_java(made):
    story, text = next(iter(QUERIES.items()))
    command = [shutil.which("mlptm"), "search", "--index", made, "--query", text, "--json"]
    without_java = {
        "HOME": str(Path.home()),
        "PATH": "",
        "JAVA_HOME": str(made),
        "MASTER": "local[1]",
    }
    done = subprocess.run([*command, "--lang", "fr"], env=without_java, capture_output=True)
    assert [hit["id"] for hit in json.loads(done.stdout)["hits"]][:2] == [story, story]


def test_an_updated_index_scores_as_a_fresh_one(world, copy, tmp_path, monkeypatch):
    before = open_index(copy)
    changed = [row | {"lang": "en"} for row in stories(5, [2, 1])["en"]]  # one id is new
    listed = "Language;ID\r\nFR;story 3.0\r\n\r\nfr;absent\r\n".encode("utf-8-sig")
    settings = IndexSettings(
        update=copy,
        input={"en": write_jsonl(tmp_path / "new.jsonl", changed)},
        remove=write(tmp_path / "gone.csv", listed),
    )
    counts = mlptm.index(None, settings)["last_update"]["counts"]
    assert counts == {"added": 1, "replaced": 2, "removed": 1, "not_found": 1}
    documents = {(row["lang"].lower(), row["id"]): row for row in MIXED + changed}
    del documents["fr", "story 3.0"]
    fresh = make(world, tmp_path, list(documents.values()))
    assert rankings(copy) == [pytest.approx(each, abs=1e-4) for each in rankings(fresh)]
    assert before.similar("story 3.0", "fr", 1)[0].id == "story 3.0"


def test_a_failed_update_changes_nothing(made, copy, tmp_path, monkeypatch):
    settings = IndexSettings(update=copy, remove=write(tmp_path / "gone", b"en\tstory 0.0\n"))
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "amend", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            mlptm.index(None, settings)
    assert rankings(copy) == rankings(made)
    result = mlptm.index(None, settings)
    assert result["segments"][1] == manifest(made)["segments"][1]  # French is not written again
    assert pq.read_table(copy / "documents").num_rows == len(MIXED) - 1
    assert set(rankings(copy)[0]) == set(rankings(made)[0]) - {("en", "story 0.0")}
    with pytest.raises(InputError, match=r"no en document 'story 0\.0'"):
        open_index(copy).similar("story 0.0", "en")


def test_no_file_holds_a_removed_document_and_a_reader_meanwhile_gets_a_whole_index(
    world, tmp_path, monkeypatch
):
    secret = {"id": "gone-7", "lang": "en", "text": f"quixotrix {MIXED[0]['text']}"}
    folder = make(world, tmp_path, [*MIXED, secret])
    assert open_index(folder).search("quixotrix", "en")[0].id == "gone-7"
    pending = [IndexSettings(update=folder, remove=write(tmp_path / "gone", b"en\tgone-7\n"))]
    segments = StoredIndex.segments

    def after_an_update(stored):
        while pending:
            mlptm.index(None, pending.pop())
        return segments(stored)

    monkeypatch.setattr(StoredIndex, "segments", after_an_update)
    index = open_index(folder)
    assert (len(index), index.search("quixotrix", "en")) == (len(MIXED), [])
    for file in filter(Path.is_file, folder.rglob("*")):
        is_table = file.suffix == ".parquet"
        content = str(pq.ParquetFile(file).read().to_pylist() if is_table else file.read_bytes())
        assert "quixotrix" not in content
        assert "gone-7" not in content


def test_ids_that_start_again_stop_an_update_until_it_is_told_what_they_mean(copy, tmp_path):
    today = {"en": write_jsonl(tmp_path / "today.jsonl", stories(5, [1] * 12)["en"])}
    with pytest.raises(InputError, match=r"do not resemble[\s\S]*--known-ids add.*ids replace"):
        mlptm.index(None, IndexSettings(update=copy, input=today))
    for known_ids, added in (("add", 12), ("add", 0), ("replace", 0)):
        result = mlptm.index(None, IndexSettings(update=copy, input=today, known_ids=known_ids))
        assert result["last_update"]["counts"]["added"] == added
    assert len(open_index(copy)) == len(MIXED) + 12


@pytest.mark.parametrize("lang", ["en", "auto"])
def test_an_emptied_text_is_found_no_more(world, tmp_path, lang):
    folder = make(world, tmp_path, [*MIXED, {"id": "x", "lang": "en", "text": "quixotrix"}])
    emptied = write(tmp_path / "today.csv", b"id,text\nx,\n")
    mlptm.index(None, IndexSettings(update=folder, input={lang: emptied}))
    assert open_index(folder).search("quixotrix", "en") == []


def test_the_tables_are_the_record_and_the_cache_comes_back(made, copy, caplog):
    assert pq.read_table(copy / "documents").num_rows == len(MIXED)
    damaged, missing = copy.glob("_cache/*")
    damaged.write_bytes(damaged.read_bytes()[:100])
    missing.unlink()
    assert rankings(copy) == rankings(made)
    assert "2 of 2 segments" in caplog.text
    assert mlptm.index(None, IndexSettings(update=copy))["generation"] == 1
    assert missing.read_bytes() == (made / "_cache" / missing.name).read_bytes()


def test_a_bad_line_of_the_list_is_named(copy, tmp_path):
    listed = write(tmp_path / "gone.tsv", b"en\tstory 0.0\nstory 1.0\ten\n")
    with pytest.raises(InputError, match=r"gone\.tsv, line 2: it needs one of en, fr, and then"):
        mlptm.index(None, IndexSettings(update=copy, remove=listed))


def test_other_languages_stop_no_update(copy, tmp_path):
    german = write_jsonl(tmp_path / "today.jsonl", [{"id": "1", "lang": "de", "text": "Ein Satz."}])
    listed = write(tmp_path / "gone.tsv", b"en\tstory 0.0\nde\tother\n")
    result = mlptm.index(None, IndexSettings(update=copy, input={"auto": german}, remove=listed))
    counts = result["last_update"]["counts"]
    assert counts == {"added": 0, "replaced": 0, "removed": 1, "not_found": 1}
    assert len(open_index(copy)) == len(MIXED) - 1
