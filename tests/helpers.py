"""Small inputs for the tests, and ways to read outputs without the package."""

import json
from pathlib import Path
from types import SimpleNamespace
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_array

from mlptm_spark import PrepareSettings, prepare
from mlptm_spark.engine.choosing import runner_of
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import as_entries
from mlptm_spark.storage.drafts import replacing
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.words.tokenizer import Tokenizer

ROOT = Path(__file__).parent.parent
KEEP_ALL = {"stopwords": "none", "min_df": 1, "max_df": 1.0, "min_tokens": 1}
PLANTED_LANGUAGES, PLANTED_TOPICS, PLANTED_WORDS = ("de", "en", "fr"), 4, 12


def rows(table, *order):
    return sorted(pq.read_table(table).to_pylist(), key=lambda row: [row[name] for name in order])


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text("utf-8"))


def texts(corpus):
    """Each document's words, by language and id."""
    words = {(row["lang"], row["word_id"]): row["word"] for row in rows(corpus / "vocabulary")}
    return {
        (row["lang"], row["id"]): " ".join(words[row["lang"], token] for token in row["tokens"])
        for row in rows(corpus / "documents")
    }


def groups(corpus):
    """Each group as its titles by language, in a fixed order."""
    found = {}
    for row in rows(corpus / "documents", "lang"):
        assert row["lang"] not in found.setdefault(row["group_id"], {})
        found[row["group_id"]][row["lang"]] = row["title"]
    return sorted(found.values(), key=lambda group: sorted(group.items()))


def prepare_all(spark, inputs, output, **options):
    return prepare(spark, PrepareSettings(input=inputs, output=output, **KEEP_ALL | options))


def write_jsonl(path, documents):
    """From a list of rows, or from texts by id."""
    if isinstance(documents, dict):
        documents = [{"id": name, "text": text} for name, text in documents.items()]
    path.write_text("".join(json.dumps(row) + "\n" for row in documents), "utf-8")
    return path


def write_planted(folder):
    """The word `en2x5` belongs to topic 2. Every tenth group lacks German; `shared2` is in all."""
    random, documents = np.random.default_rng(0), {lang: {} for lang in PLANTED_LANGUAGES}
    for group in range(200):
        mixture = random.dirichlet(np.full(PLANTED_TOPICS, 0.3))
        for lang in PLANTED_LANGUAGES[group % 10 == 0 :]:
            length = 90 if lang == "fr" else 60  # so that burn-in thins one side
            topics = random.choice(PLANTED_TOPICS, length, p=mixture)
            words = random.integers(PLANTED_WORDS, size=length)
            documents[lang][f"g{group}"] = " ".join(
                f"{lang}{k}x{w}" if w else f"shared{k}" for k, w in zip(topics, words, strict=True)
            )
    return {lang: write_jsonl(folder / f"{lang}.jsonl", found) for lang, found in documents.items()}


def page(number, title, text="some words", namespace=0, redirect=None, revision=1):
    target = f"<redirect title={quoteattr(redirect)} />" if redirect else ""
    return (
        f"<page>\n<title>{escape(title)}</title><ns>{namespace}</ns><id>{number}</id>{target}\n"
        f"<revision><id>{revision}</id><text>{escape(text)}</text></revision>\n</page>\n"
    )


def dump(lang, *pages):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/"><siteinfo>'
        f'<dbname>{lang}wiki</dbname><namespaces><namespace key="0" />'
        f'<namespace key="1">Talk</namespace><namespace key="14">Kategorie</namespace>'
        f"</namespaces></siteinfo>\n{''.join(pages)}</mediawiki>\n"
    ).encode()


def sql_text(text):
    for mark, escaped in (
        ("\\", "\\\\"),
        ("'", "\\'"),
        ("\n", "\\n"),
        ("\r", "\\r"),
        ("\0", "\\0"),
    ):
        text = text.replace(mark, escaped)
    return f"'{text}'"


def sql_table(database, name, columns, rows, between=""):
    """`between` is a line break for the layout with one row a line."""
    cells = (",".join(sql_text(x) if isinstance(x, str) else str(x) for x in row) for row in rows)
    definitions = "".join(f"  `{column}` varbinary(255),\n" for column in columns.split())
    return (
        f"-- MariaDB dump 10.19\n-- Host: db    Database: {database}\n"
        f"CREATE TABLE `{name}` (\n{definitions}  PRIMARY KEY (`a`,`b`)\n) ENGINE=InnoDB;\n"
        f"INSERT INTO `{name}` VALUES{between or ' '}({f'),{between}('.join(cells)});\n"
        "-- Dump completed on 2026-01-01\n"
    ).encode()


def langlinks(lang, links, between=""):
    return sql_table(f"{lang}wiki", "langlinks", "ll_from ll_lang ll_title", links, between)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_model(folder, counts, tokenizer=None, doc_topics=None, stability=None, **entries):
    """A model with these counts, by language and word, and the stored model's history.

    `entries` are added to its manifest.
    """
    cells = csr_array(np.array([x for own in counts.values() for x in own.values()], float))
    vocabulary = Vocabulary.from_words({lang: pa.array(list(own)) for lang, own in counts.items()})
    topics = np.arange(cells.shape[1])
    tokenizer = tokenizer or Tokenizer.create("whitespace", {})
    priors = (np.full(len(topics), 0.1), dict.fromkeys(counts, 0.01))
    model = TopicModel("bilda", tokenizer, vocabulary, topics, cells, *priors)
    words = [
        {"lang": lang, "word_id": number, "word": word}
        for lang, own in counts.items()
        for number, word in enumerate(own)
    ]
    with replacing(locate(None, str(folder)), "model", False) as draft:
        draft.write_table("vocabulary", pa.Table.from_pylist(words))
        if doc_topics:
            draft.write_table("doc_topics", pq.read_table(doc_topics))
        own = write_topic_model(model, draft)
        if stability:
            columns = {
                "topic": np.int32(topics),
                "alpha": model.alpha,
                "tokens": model.tokens_by_topic,
            }
            draft.write_table("topics", pa.table(columns | {"stability": stability}))
        draft.finish(manifest(ROOT / "tests/stored/ad0301f/model") | own | entries)
    return folder


def slow(*values):
    """A case that CI leaves out, since a quicker one takes the same path."""
    return pytest.param(*values, marks=pytest.mark.slow)


def read_documents(spark, inputs, tokenizer, **options):
    """What the reader says of these files, and its articles."""
    paths = {lang: list(map(str, as_entries(own))) for lang, own in inputs.items()}
    with runner_of(spark) as runner:
        found = read_articles(runner, paths, tokenizer, ReadOptions(**options))
        batches = found.batches.collect()
    return found, [SimpleNamespace(**row) for batch in batches for row in batch.to_pylist()]
