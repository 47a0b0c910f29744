import json
import re
import shutil
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np
import pytest
from helpers import ROOT, rows, write_jsonl, write_model
from scipy.sparse import csr_array

from mlptm_spark import (
    InputError,
    PrepareSettings,
    ReportSettings,
    RunSettings,
    TrainSettings,
    prepare,
    report,
    run,
    train,
)
from mlptm_spark.kinds.opening import open_model
from mlptm_spark.reporting.report.disagreements import disagreements
from mlptm_spark.reporting.report.topic_map import topic_cosines, topic_map

STORED = ROOT / "tests/stored/ad0301f"


def data_of(page):
    return json.loads(re.search('id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def test_a_moved_model_finds_the_corpus_beside_it_and_its_top_articles(tmp_path):
    result = report(None, ReportSettings(model=STORED / "model", output=tmp_path / "r.html"))
    assert (result["notes"], result["flagged"]) == ([], [])
    weights = {}
    english = {row["group_id"] for row in rows(STORED / "corpus/documents") if row["lang"] == "en"}
    for row in (row for row in rows(STORED / "model/doc_topics") if row["group_id"] in english):
        for topic, weight in zip(row["topics"], row["weights"], strict=True):
            weights.setdefault(topic, []).append(round(weight, 3))
    for topic in data_of(tmp_path / "r.html")["topics"]:
        shown = [example["weight"] for example in topic["examples"]["en"]]
        assert shown == sorted(weights[topic["id"]], reverse=True)[:2]


def test_passages_can_be_left_out(untidy, tmp_path):
    settings = ReportSettings(
        model=untidy / "model", output=tmp_path / "r.html", skip_passages=True
    )
    assert report(None, settings)["counts"]["passages"] == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert " est avec le " not in page
    assert "https://example.org/fr/" in page


def test_no_passage_repeats_another_even_nearly(tmp_path):
    """On each subject, the articles open with one long sentence, or with it and one more word."""
    random = np.random.default_rng(0)
    texts = {}
    for n in range(16):
        words = [f"{('apple', 'river')[n % 2]}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
        opening = " ".join(words + words[n : n + 1] * (n % 4 > 1))
        texts[str(n)] = f"{opening}.\n{' '.join(random.choice(words, 15))}."
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", texts)}
    prepare(None, PrepareSettings(input=inputs, output=tmp_path / "c", keep_boilerplate=True))
    train(None, TrainSettings(corpus=tmp_path / "c", output=tmp_path / "m", topics=2, sweeps=30))
    report(None, ReportSettings(model=tmp_path / "m", output=tmp_path / "r.html"))
    examples = [x for own in data_of(tmp_path / "r.html")["topics"] for x in own["examples"]["en"]]
    passages = ["".join(example["passage"]).split() for example in examples]
    assert len({example["title"] for example in examples}) == len([*filter(None, passages)]) == 4
    assert max(SequenceMatcher(None, *two).ratio() for two in combinations(passages, 2)) < 0.5


def test_a_topic_of_untranslated_text_is_flagged_and_an_odd_language_is_named_once():
    tokens = dict.fromkeys(("de", "en", "es", "fr"), 1)
    npmi = dict.fromkeys(tokens, 0.3) | {"de-es": 0, "en-es": 0, "es-fr": 0}
    words = {"de": ["the", "to", "of"], "en": ["the", "to", "of"], "fr": ["but", "or", "on"]}
    assert list(disagreements(tokens, dict.fromkeys(tokens, 0.25), npmi, words)) == [
        {"kind": "untranslated", "languages": ["de"]},
        {"kind": "apart", "languages": ["es"], "others": ["de", "en", "fr"]},
    ]


def test_topics_whose_languages_disagree_are_flagged(tmp_path):
    """The French sides of two topics change places, and a third loses its Spanish."""
    model, counts = open_model(None, str(STORED / "model"))[0], {}
    for lang in model.vocabulary.languages:
        own = model.counts[model.vocabulary.span(lang)].toarray()
        own = own[:, [1, 0, 2, 3, 4, 5]] if lang == "fr" else own
        own[:, 5] *= 0.01 if lang == "en" else 1
        counts[lang] = dict(zip(model.vocabulary.words_of(lang).to_pylist(), own, strict=True))
    changed = write_model(tmp_path / "model", counts, doc_topics=STORED / "model/doc_topics")
    settings = ReportSettings(model=changed, corpus=STORED / "corpus", output=tmp_path / "r.html")
    assert report(None, settings)["flagged"] == [0, 1, 5]
    assert all(len(topic["examples"]) == 2 for topic in data_of(tmp_path / "r.html")["topics"])


def test_topics_that_share_words_lie_together():
    random, family = np.random.default_rng(0), np.arange(30) % 3
    counts = np.array([random.integers(1, 9, 30) * (family == n % 3) for n in range(90)])
    coordinates = topic_map(topic_cosines(csr_array(counts**2))).positions
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2) + np.diag([np.inf] * 30)
    assert list(family[distances.argmin(axis=1)]) == list(family)


def test_only_a_report_is_replaced_and_only_when_asked(tmp_path):
    model, page = shutil.copytree(STORED / "model", tmp_path / "model"), tmp_path / "r.html"
    assert "corpus is gone" in report(None, ReportSettings(model=model, output=page))["notes"][0]
    with pytest.raises(InputError, match="Add --overwrite"):
        report(None, ReportSettings(model=model, output=page))
    report(None, ReportSettings(model=model, output=page, overwrite=True, top=3))
    assert data_of(page)["top"] == 3
    page.write_text("<!doctype html>mine")
    with pytest.raises(InputError, match="never replaced"):
        report(None, ReportSettings(model=model, output=page, overwrite=True))
    assert sorted(x.name for x in tmp_path.iterdir()) == ["model", "r.html"]


def test_another_corpus_is_refused(planted, tmp_path):
    paths = {"model": STORED / "model", "corpus": planted / "corpus", "output": tmp_path / "r.html"}
    with pytest.raises(InputError, match="was not trained on"):
        report(None, ReportSettings(**paths))


def test_run_skips_a_page_that_is_up_to_date(tmp_path):
    shutil.copytree(STORED / "model", tmp_path / "model")
    (config := tmp_path / "a.toml").write_text('[report]\nmodel = "model"\noutput = "r.html"')
    for status in ("done", "skipped"):
        assert run(None, RunSettings(config=config))["stages"]["report"]["status"] == status
