import shutil

import numpy as np
import pytest
import pytrec_eval
from helpers import rows, write, write_jsonl
from world import PAIRS

from mlptm_spark import InputError

QUERIES = [f"q{n}\t{' '.join(row['text'].split()[:6])}" for n, row in enumerate(PAIRS["fr"])]


@pytest.fixture
def queries(tmp_path):
    return {"fr": write(tmp_path / "queries.tsv", "\n".join([*QUERIES, "odd\tzzzz"]).encode())}


@pytest.mark.parametrize(("method", "least"), [("auto", 0.95), ("unigram", 0.3)])
def test_trec_eval_reads_the_run_and_agrees(job, en, queries, tmp_path, method, least):
    qrels = [f"q{n} 0 story_{n}.0 1\n" for n in range(len(QUERIES))]
    gold = write(tmp_path / "qrels.txt", "".join(qrels).encode())
    result = job("search", queries=queries, input=en, method=method, gold=gold)
    assert (result["counts"]["queries"]["documents"], result["counts"]["answered"]) == (25, 24)
    run = pytrec_eval.parse_run((tmp_path / "out/run.trec").read_text().splitlines())
    judged = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map"}).evaluate(run)
    assert result["metrics"]["map"] == pytest.approx(np.mean([x["map"] for x in judged.values()]))
    assert result["metrics"]["map"] > least


def test_an_index_answers_alike_without_its_collection(
    job, world, en, queries, tmp_path, small_blocks
):
    copy = shutil.copy(en["en"], tmp_path / "en.jsonl")
    job("search", "first", queries=queries, input={"en": copy}, top=3)
    copy.unlink()
    small_blocks(13)
    saved = "\r\n".join(["ID\tText", *QUERIES[:5], "", *QUERIES[5:], ""]).encode("utf-8-sig")
    job("search", queries={"fr": write(tmp_path / "q.tsv", saved)}, index=tmp_path / "first", top=3)
    first, again = (rows(tmp_path / x / "results", "query_id", "rank") for x in ("first", "out"))
    assert again == [row | {"score": pytest.approx(row["score"], abs=1e-4)} for row in first]
    with pytest.raises(InputError, match="first was made with another model"):
        job("search", queries=queries, index=tmp_path / "first", model=world / "other-model")
    with pytest.raises(InputError, match="holds results but no index"):
        job("search", "third", queries=queries, index=tmp_path / "out")


def test_a_bad_query_line_is_named(job, en, tmp_path):
    bad = write(tmp_path / "q.tsv", f"{QUERIES[0]}\nno tab here\n".encode())
    with pytest.raises(InputError, match=r"q\.tsv, line 2: 'no tab here' is not an id, a tab"):
        job("search", queries={"fr": bad}, input=en)


def test_ids_that_differ_only_in_white_space_stay_apart(job, tmp_path):
    texts = {"a b": PAIRS["en"][0]["text"], "a_b": PAIRS["en"][1]["text"]}
    queries = {"fr": write(tmp_path / "q.tsv", QUERIES[0].encode())}
    documents = {"en": write_jsonl(tmp_path / "en.jsonl", texts)}
    gold = write(tmp_path / "qrels.txt", b"q0 0 a_b 1\n")
    assert job("search", queries=queries, input=documents, gold=gold)["metrics"]["map"] == 0.5
    run = (tmp_path / "out/run.trec").read_text().splitlines()
    assert [line.split()[2] for line in run] == ["a%20b", "a_b"]
