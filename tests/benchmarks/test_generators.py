"""The code that makes the benchmarks' inputs."""

import bz2
import gzip
from xml.etree import ElementTree

import build_bench
import kinds
import versus_gensim
from data_files import LANGUAGES, read_documents, split_file, write_documents


def test_the_benchmark_corpus_parts_glued_words_and_drops_addresses():
    text = "HistoryThe 5 km² of İzmir, a port: http://example.org/page l'été"
    assert build_bench.tokenize(text) == ["history", "the", "km", "of", "i̇zmir", "port", "été"]


def test_the_benchmark_corpus_keeps_words_that_are_neither_rare_nor_common():
    documents = [["rare", "kept", "common"]] * 2 + [["kept", "common"], ["common"]] + [[]] * 8
    assert build_bench.choose_vocabulary(documents) == {"kept"}


def test_planted_words_come_from_the_planted_topics(tmp_path):
    phi = kinds.plant(tmp_path, topics=3, pairs=20, seed=0)
    for lang in LANGUAGES:
        texts = [row["text"].split() for row in read_documents(tmp_path / f"{lang}.jsonl.gz")]
        assert len(texts) == 20
        assert min(map(len, texts)) >= kinds.MIN_LENGTH
        words = [int(word.removeprefix(lang)) for text in texts for word in text]
        assert phi[lang].max(axis=0)[words].mean() > 10 / kinds.VOCABULARY_SIZE


def test_the_dumps_link_every_copy_to_its_counterpart(tmp_path):
    for lang in LANGUAGES:
        write_documents(split_file(tmp_path, "train", lang), [{"id": 7, "text": "a {{ \0 <b"}])
    dumps = versus_gensim.write_dumps(tmp_path, tmp_path / "dumps", copies=2)
    wiki = ElementTree.fromstring(bz2.decompress(versus_gensim.dump_of(dumps, "en").read_bytes()))
    titles = [title.text for title in wiki.iterfind("{*}page/{*}title")]
    links = gzip.decompress(versus_gensim.links_of(dumps).read_bytes()).decode()
    assert len(set(titles)) == 2
    assert all(f"'en','{title}'" in links for title in titles)
