"""What the report reads from the training corpus: coherence, and examples of each topic."""

import json
from collections import defaultdict
from functools import partial
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.evaluation.coherence import coherences
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.marked_passages import MarkedPassage, marked_passages
from mlptm_spark.reporting.topic_facts import CorpusFacts, Examples
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import JobScope, batch_of_rows, map_batches
from mlptm_spark.storage.outputs import Output
from mlptm_spark.text.masking import masked, public_link
from mlptm_spark.text.tokenizer import Tokenizer

_EXAMPLES = 2  # of a topic, in each language
_CANDIDATES = 5  # articles, of which those with the best passages become the examples
_TOPICS_OF_GROUP = 30  # its heaviest; hundreds more may have little but the prior's weight
_MARKED_WORDS = 25
_LONGEST_TITLE = 200
_LONGEST_URL = 2000
_FOUND = pa.schema(
    {"topic": pa.int32(), "lang": pa.string(), "score": pa.float64(), "json": pa.string()}
)

TopicWords = dict[tuple[int, str], dict[str, float]]  # by topic id and language, their weights


def corpus_facts(
    spark: SparkSession, model: TopicModel, output: Output, corpus: Output, shows_passages: bool
) -> CorpusFacts:
    documents = corpus.frame(spark, "documents", schemas.DOCUMENTS)
    coherence = coherences(documents, model, model.vocabulary.languages)
    if not output.has("doc_topics"):
        return CorpusFacts(coherence, {})
    nothing = F.lit(None).cast("string")
    articles = documents.withColumns(dict.fromkeys(("url", "wiki", "text"), nothing))
    if corpus.has("excerpts"):
        articles = corpus.frame(spark, "excerpts", schemas.EXCERPTS)
    if not shows_passages:
        articles = articles.withColumn("text", nothing)
    candidates = _candidates(output.frame(spark, "doc_topics", schemas.GROUP_TOPICS), articles)
    examples: dict[int, Examples] = defaultdict(dict)
    with JobScope() as scope:
        shared = scope.broadcast(spark, (model.tokenizer, _topic_words(model)))
        found = map_batches(candidates, partial(_examples, shared), _FOUND).collect()
    for topic, lang, _, example in sorted(found, key=lambda row: (-row.score, row.json)):
        if len(own := examples[topic].setdefault(lang, [])) < _EXAMPLES:
            own.append(json.loads(example))
    return CorpusFacts(coherence, dict(examples))


def _candidates(mixtures: DataFrame, articles: DataFrame) -> DataFrame:
    """For each topic and language, the articles of the groups in which the topic weighs most."""
    heaviest = (F.slice(name, 1, _TOPICS_OF_GROUP).alias(name) for name in ("topics", "weights"))
    sides = mixtures.select("group_id", *heaviest).join(
        articles.select("group_id", "lang"), "group_id"
    )
    cells = sides.select("group_id", "lang", F.inline(F.arrays_zip("topics", "weights")))
    order = Window.partitionBy("topics", "lang").orderBy(F.desc("weights"), "group_id")
    best = cells.withColumn("rank", F.row_number().over(order)).where(f"rank <= {_CANDIDATES}")
    chosen = articles.join(F.broadcast(best), ["group_id", "lang"])
    return chosen.select("topics", "weights", "lang", "id", "title", "url", "wiki", "text")


def _topic_words(model: TopicModel) -> TopicWords:
    words = {}
    for lang in model.vocabulary.languages:
        tops = model.top_words(lang, _MARKED_WORDS)
        for topic, (ids, shares) in zip(model.topic_ids.tolist(), tops, strict=True):
            own = model.vocabulary.words_of(lang).take(ids).to_pylist()
            words[topic, lang] = dict(zip(own, (shares**0.5).tolist(), strict=True))
    return words


def _examples(
    shared: Broadcast[tuple[Tokenizer, TopicWords]], batch: pa.RecordBatch
) -> pa.RecordBatch:
    tokenizer, topic_words = shared.value
    found = []
    for lang in batch["lang"].unique().to_pylist():
        rows = batch.filter(pc.equal(batch["lang"], lang)).to_pylist()
        passages = [MarkedPassage(1, [])] * len(rows)
        if rows[0]["text"] is not None:
            weights = [topic_words[row["topics"], lang] for row in rows]
            texts = [masked(row["text"]) for row in rows]  # an earlier release stored them whole
            passages = [*marked_passages(texts, weights, lang, tokenizer)]
        for row, passage in zip(rows, passages, strict=True):
            example = {
                "title": masked((row["title"] or "").strip() or row["id"])[:_LONGEST_TITLE],
                "weight": round(row["weights"], 3),
                "url": _link(row),
                "passage": passage.pieces,
            }
            found.append((row["topics"], lang, passage.score * row["weights"], json.dumps(example)))
    return batch_of_rows(found, _FOUND)


def _link(article: dict[str, Any]) -> str | None:
    """The row's own web address, or else that of a Wikipedia article."""
    url = article["url"] or ""
    if url.lower().startswith(("http://", "https://")) and len(url) <= _LONGEST_URL:
        return public_link(url)
    code = (article["wiki"] or "").removesuffix("wiki").replace("_", "-")
    is_wikipedia = code != article["wiki"] and code.replace("-", "").isalpha() and code.isascii()
    if is_wikipedia and article["title"] and (len(code.partition("-")[0]) <= 3 or code == "simple"):
        return f"https://{code}.wikipedia.org/wiki/{quote(article['title'].replace(' ', '_'))}"
    return None
