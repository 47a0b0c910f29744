"""Queries as people type them, with a model of four languages. The texts are model-written."""

import pytest
from helpers import rows, write_jsonl, write_model

import mlptm_spark as mlptm
from mlptm_spark.applications.search.search import summary
from mlptm_spark.text.words.tokenizer import Tokenizer

WORDS = {
    "en": {"chat": [9, 0], "station": [0, 9], "bread": [1, 1]},
    "fr": {"chat": [0, 9], "gare": [9, 0]},
    "ja": {"設定": [9, 0]},
    "zh": {"设定": [9, 0]},
}
WORDS = {lang: own | {"others": [999, 999]} for lang, own in WORDS.items()}
DOCUMENTS = [
    ("en", "sharp", "", "Tools for F# at the station"),
    ("en", "plus", "", "Tools for C++ at the station"),
    ("en", "letter", "", "Tools for R at the station"),
    ("en", "apart", "", "Wine, red cheeks, red roses and more wine"),
    ("en", "phrase", "", "After the long walk to the station we all had bread and some red wine"),
    ("en", "titled", "Leaking radiators", "Shut the valve first"),
    ("en", "talk", "", "A chat with the landlord"),
    ("fr", "animal", "", "Le chat dort près de la gare"),
    ("ja", "paper", "", "印刷の用紙を選びます"),
    ("zh", "table", "", "打开表格"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    tokenizer = Tokenizer.create("auto", dict.fromkeys(WORDS, ()), analysed=frozenset(["ja"]))
    model = write_model(folder / "model", WORDS, tokenizer)
    documents = [dict(zip(("lang", "id", "title", "text"), x, strict=True)) for x in DOCUMENTS]
    inputs = {"auto": write_jsonl(folder / "all.jsonl", documents)}
    mlptm.index(None, mlptm.IndexSettings(model=model, input=inputs, output=folder / "index"))
    return folder


FIRST_HITS = {
    "f#": "sharp",
    "C++ tools": "plus",
    "R": "letter",
    "red wine": "apart",
    'the "red wine"': "phrase",
    "“Red wine”": "phrase",
    "radiators": "titled",
    "用紙": "paper",
    "表格": "table",
}


@pytest.mark.parametrize(("query", "first"), FIRST_HITS.items())
def test_the_first_hit(folder, query, first):
    assert mlptm.open_index(folder / "index").search(query)[0].id == first


def test_a_word_of_two_languages_is_searched_in_both_and_the_output_says_so(folder):
    result = mlptm.search(None, mlptm.SearchSettings(index=folder / "index", query="chat", top=10))
    assert {hit["id"] for hit in result["hits"][:2]} == {"talk", "animal"}
    assert result["hits"][0]["query_lang"] in summary(result).rpartition("read as ")[2]


def test_a_file_of_queries_gets_the_same(folder, tmp_path):
    queries = [*FIRST_HITS, "chat"]
    inputs = {"auto": write_jsonl(tmp_path / "q.jsonl", dict(enumerate(queries)))}
    settings = mlptm.SearchSettings(index=folder / "index", queries=inputs, output=tmp_path / "out")
    mlptm.search(None, settings)
    firsts = [row for row in rows(tmp_path / "out/results", "query_id") if row["rank"] == 1]
    assert [row["doc_id"] for row in firsts[:-1]] == list(FIRST_HITS.values())
    assert sorted(firsts[-1]["searched_langs"]) == ["en", "fr"]
