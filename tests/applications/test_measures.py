"""The papers' word similarities and retrieval models, against their equations written plainly."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

from mlptm_spark.applications.lexicon.word_measures import topic_tiles
from mlptm_spark.applications.search.retrieval import METHODS, Retrieval
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.divergence import jensen_shannon_tile
from mlptm_spark.vectors.words import WordFrequencies, count_words

WORDS, TOPICS, BETA = 9, 7, 0.05
RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.uniform(1, 30, (2, WORDS, TOPICS)) * (RANDOM.random((2, WORDS, TOPICS)) < 0.5)
PHI = (COUNTS + BETA) / (COUNTS + BETA).sum(axis=1, keepdims=True)
MODEL = TopicModel(
    "bilda",
    Tokenizer.create("auto", {}),
    Vocabulary.from_words({x: pa.array(f"{x}{n}" for n in range(WORDS)) for x in ("en", "fr")}),
    np.arange(TOPICS),
    csr_array(COUNTS.reshape(-1, TOPICS)),
    np.full(TOPICS, 0.1),
    {"en": BETA, "fr": BETA},
)


def cosine(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-20)


def similarity(method, source, target, pruned):
    p, q = (row / row.sum() for row in (PHI[0, source], PHI[1, target]))
    kept = np.argsort(-p)[:pruned]
    p, q = p[kept], q[kept]
    ttf_itf = [
        (row * np.log(TOPICS / (1 + np.count_nonzero(row))))[kept]
        for row in (COUNTS[0, source], COUNTS[1, target])
    ]
    cue, middle = p @ PHI[1, target, kept], (p + q) / 2
    return {
        "kl": -rel_entr(p, q).sum(),
        "js": -(rel_entr(p, middle) + rel_entr(q, middle)).sum() / 2,
        "tcos": cosine(p, q),
        "bc": np.sqrt(p * q).sum(),
        "cue": cue,
        "ti": cosine(*ttf_itf),
        "ti+cue": 0.1 * cosine(*ttf_itf) + 0.9 * cue,
    }[method]


@pytest.mark.parametrize("pruned", [None, 2])
@pytest.mark.parametrize("method", ["kl", "js", "tcos", "bc", "cue", "ti", "ti+cue"])
def test_word_similarities_follow_the_paper(method, pruned):
    words = np.arange(WORDS)
    found = np.vstack(list(topic_tiles(MODEL, method, pruned, 3, ("en", words), ("fr", words))))
    expected = [[similarity(method, a, b, pruned) for b in words] for a in words]
    assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_the_shortlist_holds_the_nearest_by_jensen_shannon():
    left, right = np.split(np.float32(RANDOM.dirichlet(np.full(20, 0.2), 520)), [20])
    tile = jensen_shannon_tile(left, right, np.sqrt(right), 5)
    exact = cdist(left, right, "jensenshannon") ** 2
    assert np.sort(-tile)[:, :5] == pytest.approx(np.sort(exact)[:, :5], abs=1e-5)


@pytest.mark.parametrize(("name", "own"), [("basic", 0), ("unigram", 0.3), ("unigram-basic", 1)])
def test_retrieval_models_follow_the_paper(name, own):
    documents, query = ["en1 en2 oslo oslo", "en3 fr2", "en4"], "fr2 fr5 fr5 oslo nowhere"
    mixtures, method = np.float32(RANDOM.dirichlet(np.ones(TOPICS), 3)), METHODS[name]
    words, everything = count_words(pa.array(documents)), " ".join(documents).split()
    retrieval = Retrieval(method, MODEL, WordFrequencies.of_tokens(words))
    (tile,) = retrieval.scores(retrieval.parse("fr", pa.array([query, "nowhere"])), words, mixtures)

    def probability(word, tokens, mixture):
        smoothed = tokens.count(word) + 2000 * everything.count(word) / len(everything)
        by_topics = PHI[1, int(word[2])] @ mixture if word.startswith("fr") else 0
        return own * smoothed / (len(tokens) + 2000) + (1 - own) * by_topics

    for score, text, mixture in zip(tile[0], documents, mixtures, strict=True):
        probabilities = [probability(word, text.split(), mixture) for word in query.split()]
        assert score == pytest.approx(sum(np.log(each) for each in probabilities if each), rel=1e-5)
    assert (tile[1] == -np.inf).all()
