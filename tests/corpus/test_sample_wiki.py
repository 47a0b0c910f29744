"""The sample wiki gives the same groups in every form, and a sample of it a part of them."""

import bz2
import json
import re
from xml.etree import ElementTree

import pytest
from helpers import ROOT, groups, prepare_all, texts, write

from mlptm_spark import TopicsSettings, TrainSettings, topics, train

DUMPS = ROOT / "data-samples/dumps"
XML = {lang: next(DUMPS.glob(f"{lang}wiki-*.xml.bz2")) for lang in ("en", "es", "fr")}
LINKS = DUMPS / "*.sql.gz"


@pytest.fixture(scope="module")
def from_xml(spark, tmp_path_factory):
    corpus = tmp_path_factory.mktemp("xml") / "corpus"
    return corpus, prepare_all(spark, XML, corpus, links=LINKS)["counts"]


def as_cirrus(lang, items):
    """Redirects are documents of their own, with a text and an item, and only those name them."""
    lines = []
    for page in ElementTree.fromstring(bz2.decompress(XML[lang].read_bytes())).findall("{*}page"):
        title = page.findtext("{*}title")
        document = {
            "wiki": f"{lang}wiki",
            "page_id": int(page.findtext("{*}id")),
            "namespace": int(page.findtext("{*}ns")),
            "title": title,
            "text": re.sub(r"\W", " ", page.findtext("{*}revision/{*}text")),
            "page_type": "primary",
            "wikibase_item": items.get((lang, title)),
        }
        if (redirect := page.find("{*}redirect")) is not None:
            target = {"namespace": 0, "title": redirect.get("title")}
            document |= {"page_type": "redirect", "redirect_target": target}
            document["wikibase_item"] = items and f"Q{1000 + len(items)}"
        lines += [json.dumps({"index": {"_id": document["page_id"]}}), json.dumps(document)]
    return bz2.compress("\n".join(lines).encode())


@pytest.mark.parametrize("aligned_by", ["items", "langlinks"])
def test_cirrus_dumps_with_redirects_give_the_same_groups(spark, from_xml, tmp_path, aligned_by):
    corpus, counts = from_xml
    items = {side: f"Q{n}" for n, group in enumerate(groups(corpus)) for side in group.items()}
    by_items = aligned_by == "items"
    inputs = {
        lang: write(tmp_path / f"{lang}.json.bz2", as_cirrus(lang, items if by_items else {}))
        for lang in XML
    }
    result = prepare_all(spark, inputs, tmp_path / "corpus", links=[] if by_items else LINKS)
    assert groups(tmp_path / "corpus") == groups(corpus)
    for lang, found in result["counts"]["languages"].items():
        assert found["dropped"]["pages"] == counts["languages"][lang]["dropped"]["pages"]
    if by_items:
        model = tmp_path / "model"
        train(spark, TrainSettings(corpus=tmp_path / "corpus", output=model, topics=6, sweeps=5))
        assert len(topics(None, TopicsSettings(model=model))["topics"]) == 6


def test_a_sample_tokenizes_only_the_articles_that_it_keeps(spark, from_xml, tmp_path):
    corpus, counts = from_xml
    result = prepare_all(spark, XML, tmp_path / "sample", links=LINKS, sample=0.3)
    sampled = texts(tmp_path / "sample")
    assert 0 < len(sampled) < len(texts(corpus)) / 2
    assert sampled.items() <= texts(corpus).items()
    for lang, found in result["counts"]["languages"].items():
        assert found["read"]["tokens"] == (
            found["kept"]["tokens"] + found["dropped"]["tokens"]["stop_words_and_numbers"]
        )
        dropped = found["dropped"]["articles"]
        assert dropped["too_few_languages"] == 1
        kept = counts["languages"][lang]["kept"]["articles"]
        assert dropped["not_sampled"] == kept - found["kept"]["articles"]
