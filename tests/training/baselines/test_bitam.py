from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from helpers import manifest, prepare_all, rows, write_jsonl

import mlptm_spark as mlptm
from mlptm_spark.model import translation_tables
from mlptm_spark.model.sentence_pairs import SentencePairs, Sides
from mlptm_spark.model.translation_tables import TranslationTables


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Word `e7` is `f7` in even groups and `g7` in odd ones. The last group has a line too many."""
    folder = tmp_path_factory.mktemp("bitam")
    random = np.random.default_rng(0)
    texts = {"en": {}, "fr": {}}
    for group in range(121):
        lines = [random.choice(30, 4, replace=False) for _ in range(8)]
        texts["en"][group] = "\n".join(" ".join(f"e{n}" for n in line) for line in lines)
        translated = (" ".join(f"{'fg'[group % 2]}{n}" for n in line[::-1]) for line in lines)
        texts["fr"][group] = "\r\n\r\n".join(translated) + "\nf1" * (group == 120)
    files = {lang: write_jsonl(folder / f"{lang}.jsonl", own) for lang, own in texts.items()}
    prepare_all(None, files, folder / "corpus", tokenizer="whitespace", test_fraction=0.15)
    return folder / "corpus"


def trained(spark, corpus, output, **options):
    mlptm.train(spark, mlptm.TrainSettings(corpus=corpus, output=output, kind="bitam", **options))
    return output


def test_topics_learn_their_own_translations_and_beat_ibm_model_1(spark, corpus, tmp_path):
    models = [trained(None, corpus, tmp_path / f"m{k}", topics=k) for k in (1, 2)]
    assert manifest(models[1])["sentence_pairs"]["groups"]["with_unequal_lines"] == 1
    best = {
        (row["topic"], row["source_word"]): row["target_word"]
        for row in rows(models[1] / "topic_translations", "probability")
    }
    assert all({best[0, f"e{n}"], best[1, f"e{n}"]} == {f"f{n}", f"g{n}"} for n in range(30))
    for row in rows(models[1] / "alignments"):
        assert row["links"] == [3, 2, 1, 0]
        assert row["target_words"][0] == best[row["topic"], row["source_words"][3]]
    figures = mlptm.evaluate(spark, mlptm.EvaluateSettings(model=models))["models"]
    ibm, topical = (each["translation_perplexity"]["en>fr"] for each in figures)
    assert 4 < topical < 0.7 * ibm  # four words are equally likely


def test_partitions_on_spark_give_the_same_tables(spark, corpus, tmp_path):
    options = {"topics": 1, "sweeps": 1, "source": "fr"}
    one, two = (trained(spark, corpus, tmp_path / f"m{n}", partitions=n, **options) for n in (1, 2))
    counts = [[row["count"] for row in rows(x / "topic_translations")] for x in (one, two)]
    assert counts[0] == pytest.approx(counts[1], rel=1e-3)
    assert rows(two / "alignments")[0]["target_words"][0][0] == "e"


def test_an_e_step_equals_a_plain_one():
    random = np.random.default_rng(0)
    sources, targets = ([random.integers(5, size=n).tolist() for n in (3, 1, 4)] for _ in range(2))
    sides = (
        Sides(pa.array([np.concatenate(own)]), pa.array([[*map(len, own)]]))
        for own in (sources, targets)
    )
    pairs, _ = SentencePairs.of(*sides)
    cells = np.argwhere(random.random((6, 5)) < 0.7)  # row 5 is the null word's
    counts = random.random((len(cells), 2), np.float32)
    starts = np.searchsorted(cells[:, 0], np.arange(7))
    tables = TranslationTables(starts, cells[:, 1].astype(np.int32), counts, np.full(5, 0.2))
    table = defaultdict(float, zip(map(tuple, cells), tables.probabilities, strict=True))
    assert sum(table[2, word] for word in range(5)) == pytest.approx([1, 1])
    posteriors = random.dirichlet([1, 1], 3)
    likelihoods = np.zeros((3, 2))
    expected = defaultdict(lambda: np.zeros(2))
    share = translation_tables._BACKGROUND_SHARE
    for pair, (source, target) in enumerate(zip(sources, targets, strict=True)):
        for word in target:
            terms = [(x, (1 - share) * table[x, word] / (len(source) + 1)) for x in [*source, 5]]
            total = share * 0.2 + sum(term for _, term in terms)
            likelihoods[pair] += np.log(total)
            for other, term in terms:
                expected[other, word] += posteriors[pair] * term / total
    assert tables.log_likelihoods(pairs) == pytest.approx(likelihoods, abs=1e-5)
    found = tables.expected_counts(pairs, posteriors)
    assert found == pytest.approx(np.array([expected[tuple(cell)] for cell in cells]), abs=1e-5)


@pytest.mark.parametrize("kind", ["bitam", "lsi"])
def test_a_corpus_without_counterparts_is_refused(unaligned, tmp_path, kind):
    settings = mlptm.TrainSettings(corpus=unaligned / "corpus", output=tmp_path / "m", kind=kind)
    with pytest.raises(mlptm.InputError, match=f"{kind} learns from counterparts"):
        mlptm.train(None, settings)
