"""The benchmarks' scorer, against cases worked out on paper and against other libraries."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pytrec_eval
import scoring
from data_files import LANGUAGES, split_file, write_documents
from sklearn.metrics import f1_score


def write_table(folder, columns, rows):
    folder.mkdir(parents=True)
    table = pa.table(dict(zip(columns.split(), zip(*rows, strict=True), strict=True)))
    pq.write_table(table, folder / "part.parquet")


def write_gold(folder, documents):
    write_documents(folder / "gold.jsonl.gz", documents)
    return folder / "gold.jsonl.gz"


@pytest.fixture
def two_topics(tmp_path):
    """Topic 3 holds the words a and b, and topic 7 holds c and d. Each pair is on one topic."""
    for lang in LANGUAGES:
        documents = [{"id": "1", "text": "a b " * 20}, {"id": "2", "text": "c d " * 20}]
        write_documents(split_file(tmp_path, "train", lang), documents)
        write_documents(split_file(tmp_path, "test", lang), documents[:: 1 if lang == "en" else -1])
    topic_of = {"a": 3, "b": 3, "c": 7, "d": 7}
    rows = [(lang, word, topic, 5) for lang in LANGUAGES for word, topic in topic_of.items()]
    write_table(tmp_path / "model/topic_words", "lang word topic count", rows)
    return rows


@pytest.mark.usefixtures("two_topics")
@pytest.mark.parametrize(("alpha", "perplexity"), [(1e-9, 2), (1e6, 4)])
def test_perplexity_is_the_number_of_words_that_the_mixture_allows(tmp_path, alpha, perplexity):
    figures = scoring.score_model(tmp_path / "model", tmp_path, alpha, beta=1e-9)
    expected = {"perplexity": perplexity, "mrr_en_fr": 1, "mrr_fr_en": 1}
    assert figures == pytest.approx(expected, rel=1e-4)


def test_a_mallet_state_scores_as_the_table_of_its_counts(tmp_path, two_topics):
    with gzip.open(tmp_path / "state.gz", "wt") as state:
        state.write("#doc lang pos typeindex type topic\n")
        for lang, word, topic, count in two_topics:
            state.write(f"0 {LANGUAGES.index(lang)} 0 0 {word} {topic}\n" * count)
    expected = scoring.score_model(tmp_path / "model", tmp_path)
    assert scoring.score_model(tmp_path / "state.gz", tmp_path) == pytest.approx(expected)


@pytest.mark.usefixtures("two_topics")
def test_a_model_of_other_tokens_is_refused(tmp_path):
    write_table(tmp_path / "other/topic_words", "lang word topic count", [("en", "z", 0, 1)])
    with pytest.raises(SystemExit, match="not trained on"):
        scoring.main(["model", str(tmp_path / "other"), str(tmp_path)])


def test_tied_counterparts_rank_last():
    figures = scoring.counterpart_mrr(np.eye(2), np.array([[0.9, 0.1], [0.9, 0.1]]))
    assert figures == {"mrr_en_fr": 0.5, "mrr_fr_en": 0.75}


def test_match_counts_a_missing_source_as_zero(tmp_path, capsys):
    rows = [("a", "a", 1), ("b", "b", 2), ("b", "a", 1)]
    write_table(tmp_path / "matches", "source_id target_id rank", rows)
    gold = write_gold(tmp_path, [{"id": name} for name in "abc"])
    scoring.main(["match", str(tmp_path), str(gold)])
    assert json.loads(capsys.readouterr().out) == {"mrr": 0.5}


@pytest.mark.parametrize("second", [("a", "a", 2), ("a", "b", 1)])
def test_a_repeated_answer_or_rank_is_refused(tmp_path, second):
    write_table(tmp_path / "matches", "source_id target_id rank", [("a", "a", 1), second])
    with pytest.raises(ValueError, match="repeats"):
        scoring.score_match(tmp_path, write_gold(tmp_path, [{"id": "a"}]))


def test_b_cubed(tmp_path):
    """Precision is (2/3 + 2/3 + 1/3 + 1) / 4, and recall is (1 + 1 + 1/2 + 1/2) / 4."""
    rows = [("en", "1", 0), ("fr", "1", 0), ("en", "2", 0), ("fr", "2", 1)]
    write_table(tmp_path / "clusters", "lang id cluster", rows)
    gold = write_gold(tmp_path, [{"lang": lang, "id": n, "event": n} for lang, n, _ in rows])
    assert scoring.score_cluster(tmp_path, [gold]) == pytest.approx({"f1": 12 / 17})


def test_macro_f1_is_scikit_learns(tmp_path):
    actual, predicted = np.random.default_rng(0).choice(list("abcd"), (2, 50)).tolist()
    write_table(tmp_path / "labels", "id label", [(str(n), x) for n, x in enumerate(predicted)])
    gold = write_gold(tmp_path, [{"id": n, "label": label} for n, label in enumerate(actual)])
    expected = f1_score(actual, predicted, average="macro")
    assert scoring.score_classify(tmp_path, gold) == pytest.approx({"macro_f1": expected})


def test_any_listed_translation_is_right(tmp_path):
    rows = [("chat", "cat", 1), ("chien", "dog", 10), ("eau", "water", 11)]
    write_table(tmp_path / "lexicon", "source_word target_word rank", rows)
    (tmp_path / "gold.tsv").write_text("chat\tcat\nchat\ttom\nchien\tdog\neau\twater\nsel\tsalt\n")
    figures = scoring.score_lexicon(tmp_path, tmp_path / "gold.tsv")
    assert figures == {"accuracy_at_1": 0.25, "accuracy_at_10": 0.5}


def test_map_is_trec_evals(tmp_path):
    random = np.random.default_rng(0)
    documents = [f"d{number}" for number in range(20)]
    qrels = {query: {name: int(random.integers(3)) for name in documents} for query in "pqr"}
    run = {
        query: {str(name): -rank for rank, name in enumerate(random.permutation(documents)[:8], 1)}
        for query in "pq"
    }
    rows = [(query, name, -score) for query in run for name, score in run[query].items()]
    write_table(tmp_path / "results", "query_id doc_id rank", rows)
    lines = (f"{query} 0 {name} {qrels[query][name]}\n" for query in qrels for name in documents)
    (tmp_path / "qrels.txt").write_text("".join(lines))
    by_query = pytrec_eval.RelevanceEvaluator(qrels, {"map"}).evaluate(run)
    expected = sum(figures["map"] for figures in by_query.values()) / len(qrels)
    assert scoring.score_search(tmp_path, tmp_path / "qrels.txt") == pytest.approx(
        {"map": expected}
    )
