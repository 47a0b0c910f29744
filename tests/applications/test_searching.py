"""The default method of `search`, against its equation written plainly."""

from collections import Counter
from math import exp, log

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from mlptm_spark.applications.lexicon.pivoting import plan_routes
from mlptm_spark.applications.search.collection_words import CollectionWords, words_table
from mlptm_spark.applications.search.query_expansion import QueryExpander
from mlptm_spark.applications.search.searching import Searcher, _counts_in, _rough_log
from mlptm_spark.applications.search.segments import Segment, segment_rows, word_keys
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage import schemas
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.words import WordFrequencies, count_words

WORDS, TOPICS, DOCUMENTS = 40, 5, 300
RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.uniform(1, 30, (2, WORDS, TOPICS))
PHI = (COUNTS + 0.05) / (COUNTS + 0.05).sum(axis=1, keepdims=True)
VOCABULARY = {x: pa.array(f"{x}{n}" for n in range(WORDS)) for x in ("en", "fr")}
MODEL = TopicModel(
    "bilda",
    Tokenizer.create("whitespace", {}),
    Vocabulary.from_words(VOCABULARY),
    np.arange(TOPICS) * 2,
    csr_array(COUNTS.reshape(-1, TOPICS)),
    np.full(TOPICS, 0.1),
    {"en": 0.05, "fr": 0.05},
)
TEXTS = [[f"en{n}" for n in RANDOM.integers(WORDS, size=5 + d % 9)] for d in range(DOCUMENTS)]
MIXTURES = np.float32(RANDOM.dirichlet(np.ones(TOPICS), DOCUMENTS))
PAIRS = [("fr1", "en1", 0.64), ("fr1", "en7", 0.25), ("fr2", "en2", 1.0)]


def frequencies(*texts):
    return WordFrequencies.of_tokens(count_words(pa.array(texts, pa.string())))


def candidates(top):
    texts = list(map(" ".join, TEXTS))
    ids = list(map(str, range(DOCUMENTS)))
    block = pa.record_batch({"id": ids, "title": ids, "words": texts})
    segment = Segment.of(
        "en", segment_rows("en", block, MIXTURES, MODEL.topic_ids), MODEL.topic_ids
    )
    columns = zip(*(("fr", a, "en", b, weight) for a, b, weight in PAIRS), strict=True)
    translations = pa.table(list(columns), schema=schemas.TRANSLATIONS)
    words = words_table({"en": frequencies(*texts)})
    searcher = Searcher(MODEL, QueryExpander(MODEL.vocabulary, translations, {}, words), 9.0)
    query = searcher.parse("fr", {"fr1": 2, "fr2": 1, "fr3": 1, "nowhere": 1})
    rows, scores = searcher.candidates(query, searcher.word_probabilities(query), segment, top)
    return dict(zip(rows.tolist(), scores.tolist(), strict=True))


def plain_score(text, mixture):
    everything = [word for own in TEXTS for word in own]
    boosts = [1 + 2 * exp(-place / 30) for place in range(len(text))]
    score = 0
    for word in ("fr1", "fr1", "fr2", "fr3"):
        weights = {b: weight + 0.5 * weight**0.5 for a, b, weight in PAIRS if a == word}
        background = (sum(weights.get(x, 0) for x in everything) + 1.5) / len(everything)
        count = sum(weights.get(x, 0) * boost for x, boost in zip(text, boosts, strict=True))
        by_words = (count + 18 * background) / (sum(boosts) + 18)
        by_topics = PHI[1, int(word[2])] @ mixture
        score += log((0.6 * by_words + 0.4 * by_topics) / background) - 0.4
    return score


def test_scores_follow_the_equation():
    expected = dict(enumerate(map(plain_score, TEXTS, MIXTURES)))
    assert candidates(10) == pytest.approx(expected, abs=1e-4)


def test_a_large_segment_scores_only_candidates_and_still_finds_the_best(monkeypatch):
    everything = candidates(5)
    monkeypatch.setattr("mlptm_spark.applications.search.searching._FEW_DOCUMENTS", 10)
    few = candidates(5)
    assert len(few) == 60
    assert few == pytest.approx({row: everything[row] for row in few})
    assert set(sorted(everything, key=everything.get)[-5:]) <= set(few)


@pytest.mark.parametrize("wanted", [[0], [299], [0, 7], range(DOCUMENTS)])
def test_few_rows_and_many_get_their_counts_of_a_common_word_and_none_of_an_absent_one(wanted):
    texts = ["common" if row % 7 else f"rare{row}" for row in range(DOCUMENTS)]
    block = pa.record_batch({"id": texts, "title": texts, "words": texts})
    rows = segment_rows("en", block, MIXTURES, MODEL.topic_ids)
    segment = Segment.of("en", rows, MODEL.topic_ids)
    words = ["absent", *dict.fromkeys(texts)]
    spans = segment.spans(word_keys(words))
    variants = (spans, np.ones(len(words), np.float32), np.arange(len(words) + 1))
    found = _counts_in(variants, segment.postings, np.array(wanted), DOCUMENTS)
    assert found.tolist() == [[3 * (texts[row] == word) for row in wanted] for word in words]


def test_the_rough_logarithm_is_close():
    values = np.geomspace(1e-3, 1e9, 500, dtype=np.float32)
    assert list(map(_rough_log, values)) == pytest.approx(np.log2(values), abs=0.008)
    assert _rough_log(np.float32(1)) == 0


@pytest.mark.parametrize(
    ("way", "word", "expected"),
    [
        ("spelled", "ecole", {"école", "ecole"}),
        ("forms", "governments", {"government"}),
        ("cognates", "gouvernement", {"government"}),
        ("cognates", "giardeno", {"garden"}),
        ("forms", "20191", set()),
        ("sounding", "トランプ", {"trump"}),
        ("sounding", "трамп", {"trump"}),
        ("sounding", "tramp", set()),
    ],
)
def test_alike_words_are_found(way, word, expected):
    table = words_table({"en": frequencies("government garden 20190 école ecole trump")})
    words = CollectionWords(table)
    assert {words.words[index].as_py() for index, _ in getattr(words, way)(word)} == expected


TOKENS = st.lists(st.sampled_from(["é", "e", "ab", "パリ", "z"]), max_size=8)


@given(TOKENS, TOKENS, TOKENS)
def test_the_table_of_words_follows_additions_and_removals(kept, removed, added):
    earlier = words_table({"en": frequencies(" ".join(kept + removed)), "fr": frequencies("mot")})
    change = frequencies(" ".join(added)) + -frequencies(" ".join(removed))
    table = words_table({"en": change}, earlier)
    assert table == words_table(
        {"en": frequencies(" ".join(kept + added)), "fr": frequencies("mot")}
    )
    assert {x["word"]: x["count"] for x in table.to_pylist()} == Counter([*kept, *added, "mot"])


def test_a_pair_with_few_groups_goes_through_a_pivot_and_a_lone_language_nowhere():
    groups = {("a", "b"): 5000, ("b", "c"): 4000, ("a", "c"): 30, ("c", "d"): 900}
    routes = plan_routes("abcde", groups)
    assert list(routes)[:3] == [("a", "b"), ("b", "c"), ("c", "d")]
    assert [routes[pair] for pair in (("a", "c"), ("b", "d"), ("a", "b"))] == ["b", "c", None]
    assert len(routes) == 6
