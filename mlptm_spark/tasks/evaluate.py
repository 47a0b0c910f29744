"""The `evaluate` job."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.alignment import align
from mlptm_spark.corpus.prepare import TEST
from mlptm_spark.corpus.reading import read_articles
from mlptm_spark.errors import InputError
from mlptm_spark.model.topic_model import TopicModel, open_model
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.settings import EvaluateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import Cache, map_batches
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Manifest, Output, find_output, open_output, replacing
from mlptm_spark.storage.provenance import provenance
from mlptm_spark.tasks.coherence import coherences
from mlptm_spark.tasks.counterparts import counterpart_mrr
from mlptm_spark.tasks.perplexity import perplexities

log = logging.getLogger(__name__)

# Documents in a model's own word ids. `length` includes the words that the model lacks.
_ENCODED = pa.schema(
    [
        *((name, pa.string()) for name in ("lang", "id", "group_id", "split")),
        ("length", pa.int32()),
        ("tokens", pa.list_(pa.int32())),
    ]
)


def evaluate(spark: SparkSession, settings: EvaluateSettings) -> Manifest:
    """Return each model's figures under `models`."""
    models = [open_model(spark, path) for path in settings.model]
    for model, output in models:
        model.require_languages(settings.input, str(output.folder))
    origin = provenance(spark, settings)
    folder = settings.output and locate(spark, settings.output)
    with replacing(folder, "evaluate", settings.overwrite) if folder else nullcontext() as draft:
        results, by_topic = [], []
        for model, output in models:
            log.info("Evaluating %s", output.folder)
            with Cache() as cache:
                result, topic_rows = _evaluate_model(spark, model, output, settings, cache)
            results.append(result)
            by_topic += topic_rows
        if draft is None:
            return {**origin, "models": results}
        draft.write_table(
            "metrics", pa.Table.from_pylist(list(_metric_rows(results)), schemas.METRICS)
        )
        draft.write_table("coherence", pa.Table.from_pylist(by_topic, schemas.COHERENCE))
        return draft.finish({**origin, "models": results})


def _evaluate_model(
    spark: SparkSession, model: TopicModel, output: Output, settings: EvaluateSettings, cache: Cache
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    name, shared = str(output.folder), cache.share(spark, model)
    if settings.input:
        documents = _from_input(spark, settings, shared, cache)
    else:
        corpus = _corpus(spark, settings, output)
        documents = _from_corpus(spark, corpus, shared, name, cache)
        if corpus.manifest["tokenizer"]["kind"] != model.tokenizer.kind:
            raise InputError(
                f"{corpus.folder} was not prepared with --tokenizer {model.tokenizer.kind}, as the "
                f"corpus of {name} was. Prepare it so, or give the texts with --input."
            )
    documents = cache.keep(documents)
    counts = _count(documents)
    if unknown := [lang for lang, found in counts.items() if not found.pop("known")]:
        raise InputError(
            f"None of the {', '.join(unknown)} documents has a word that {name} knows. "
            "Check the language and the text column."
        )
    result: dict[str, Any] = {"model": name, "kind": model.kind, "topics": len(model.alpha)}
    result |= {"held_out": counts, "perplexity": {}, "mrr": {}, "pairs": {}, "notes": []}

    if any(found["documents"] for found in counts.values()):
        held_out = documents.where(F.col("split") == TEST)
        result["perplexity"] = perplexities(held_out, shared)
        result["mrr"], result["pairs"] = counterpart_mrr(held_out, shared, settings.max_pairs)
        if not result["mrr"]:
            result["notes"].append("No MRR: it needs two or more aligned test documents.")
        trained = output.frame(spark, "doc_topics", schemas.GROUP_TOPICS)
        if seen := trained.join(held_out, "group_id", "semi").count():
            result["notes"].append(
                f"{seen:,} test groups have the id of a training group. If they are the same "
                "documents, these figures are not held out."
            )
    else:
        result["notes"].append(
            "Nothing was withheld, so there is no held-out perplexity or MRR. "
            "Prepare with --test-fraction, or give test documents with --input."
        )

    by_topic = [
        {"model": name, "topic": topic, "languages": languages, "npmi": value}
        for languages, values in coherences(documents, model, list(counts)).items()
        for topic, value in zip(model.topic_ids.tolist(), values.tolist(), strict=True)
        if not np.isnan(value)
    ]
    result["coherence"] = {
        languages: float(
            np.mean([row["npmi"] for row in by_topic if row["languages"] == languages])
        )
        for languages in dict.fromkeys(row["languages"] for row in by_topic)
    }
    return result, by_topic


def _corpus(spark: SparkSession, settings: EvaluateSettings, model: Output) -> Output:
    if settings.corpus:
        return open_output(locate(spark, settings.corpus), "corpus")
    (recorded,) = model.manifest["inputs"]["corpus"]
    found = find_output(locate(spark, recorded["path"]))
    if found is None or found.manifest.get("fingerprint") != recorded["fingerprint"]:
        raise InputError(
            f"The corpus of {model.folder} is gone from {recorded['path']}, or has changed. "
            "Give --corpus or --input."
        )
    return open_output(found.folder, "corpus")


def _from_input(
    spark: SparkSession, settings: EvaluateSettings, model: Broadcast[TopicModel], cache: Cache
) -> DataFrame:
    articles = read_articles(spark, settings.input, model.value.tokenizer, cache)
    groups = align(spark, articles, settings.align, settings.links, cache).frame
    alone = F.concat_ws(":", F.lit("alone"), "lang", "id")
    texts = articles.frame.join(groups.drop("length"), ["lang", "id"]).select(
        "lang", "id", F.coalesce("group_id", alone), F.lit(TEST), "length", "words"
    )
    return map_batches(texts, partial(_encode, model), _ENCODED)


def _encode(model: Broadcast[TopicModel], batch: pa.RecordBatch) -> pa.RecordBatch:
    tokens = model.value.vocabulary.encode(batch["lang"], batch["words"])
    return pa.record_batch([*batch.columns[:-1], tokens], schema=_ENCODED)


def _from_corpus(
    spark: SparkSession, corpus: Output, model: Broadcast[TopicModel], name: str, cache: Cache
) -> DataFrame:
    """The corpus may have other word ids than the model, so tokens go by way of their strings."""
    vocabulary = Vocabulary.from_table(corpus.table("vocabulary"), corpus.manifest["languages"])
    model.value.require_languages(vocabulary.languages, name)
    documents = corpus.frame(spark, "documents", schemas.DOCUMENTS).select(
        "lang", "id", "group_id", "split", F.size("tokens"), "tokens"
    )
    return map_batches(documents, partial(_recode, cache.share(spark, vocabulary), model), _ENCODED)


def _recode(
    vocabulary: Broadcast[Vocabulary], model: Broadcast[TopicModel], batch: pa.RecordBatch
) -> pa.RecordBatch:
    words = vocabulary.value.decode(batch["lang"], batch["tokens"])
    return _encode(model, batch.drop_columns("tokens").append_column("words", words))


def _count(documents: DataFrame) -> dict[str, dict[str, int]]:
    def of_test(value: Any) -> Any:
        return F.sum(F.when(F.col("split") == TEST, value).otherwise(0))

    known = F.size("tokens")
    sums = documents.groupBy("lang").agg(
        F.sum(known).alias("known"),
        of_test(1).alias("documents"),
        of_test(known).alias("tokens"),
        of_test(F.col("length") - known).alias("unknown_tokens"),
    )
    return {
        row.lang: dict(zip(sums.columns[1:], row[1:], strict=True))
        for row in sorted(sums.collect())
    }


def _metric_rows(results: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for result in results:
        for metric in ("perplexity", "mrr", "coherence"):
            for languages, value in result[metric].items():
                yield {
                    "model": result["model"],
                    "metric": metric,
                    "languages": languages,
                    "value": value,
                }
