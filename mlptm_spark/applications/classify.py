"""The `classify` job."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.applications.collection import Collection, read_collections
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.saved_classifier import (
    load_classifier,
    open_classifier,
    pinned_feature_weights,
    pinned_translations,
    save_classifier,
)
from mlptm_spark.applications.summaries import counts_and_metrics, document_counts
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import Key, read_answers
from mlptm_spark.evaluation.grading import answers_for, check_answers_exist
from mlptm_spark.evaluation.metrics import f1_by_label
from mlptm_spark.readers.cells import without_fraction
from mlptm_spark.readers.formats.base import Reading
from mlptm_spark.settings.applications import ClassifySettings
from mlptm_spark.similarity.classifier import (
    Classifier,
    Features,
    averaged,
    choose,
    decide,
    fit,
    holders,
)
from mlptm_spark.similarity.documents import CLASSIFYING, DocumentEmbedder
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import Cache, frame_of_batches
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output

log = logging.getLogger(__name__)

MOST_LABELS = 1000
_LARGER_BLOCKS = 3  # for training: one SVM on many documents beats the mean of several

Scored = tuple[pa.RecordBatch, np.ndarray]  # documents, and each one's score for each label


def classify(spark: SparkSession, settings: ClassifySettings) -> Manifest:
    """Train a classifier unless given one, label any input, and return the manifest."""
    model_set = ModelSet.open(spark, settings.model, [*settings.train, *settings.input])
    saved = open_classifier(model_set, settings) if settings.classifier else None
    labelled = Reading.of(settings, settings.label_column)
    gold = read_answers(spark, settings.gold, labelled, settings.input)
    method = saved.manifest["settings"]["method"] if saved else settings.method
    with job_output(spark, settings, "classify") as draft, Cache() as cache:
        model = cache.share(spark, model_set.models[0])
        training = {}
        inputs = {}
        with draft.timing("read"):
            if settings.train:
                training = read_collections(
                    spark, settings.train, model, cache, labelled, _LARGER_BLOCKS
                )
            if settings.input:
                inputs = read_collections(spark, settings.input, model, cache, Reading.of(settings))
        features = cache.share(spark, _features(model_set, saved, {*training, *inputs}, settings))
        record: Manifest = {"models": model_set.fingerprints}
        if saved:
            classifier = load_classifier(saved)
        else:
            with draft.timing("train"):
                classifier = _train(spark, features, list(training.values()), cache)
            record |= save_classifier(classifier, list(training), CLASSIFYING, draft)
        given = {}
        figures = {}
        if inputs:
            adapts = settings.adapt == "on" or (settings.adapt == method == "auto")
            with draft.timing("label"):
                found = _label(spark, features, classifier, list(inputs.values()), adapts, cache)
                labels = draft.write_frame("labels", found)
            given = dict(sorted(map(tuple, labels.groupBy("label").count().collect())))
            if not given:
                raise InputError("No document has a word that the classifier can use.")
            if gold:
                figures = _figures(labels, classifier, list(inputs.values()), gold, settings.gold)
        counts = {
            "train": {lang: each.counts for lang, each in training.items()},
            "input": {lang: each.counts for lang, each in inputs.items()},
            "labels": given,
        }
        return draft.finish({**record, "counts": counts, "metrics": figures})


def _features(
    model_set: ModelSet, saved: Output | None, languages: set[str], settings: ClassifySettings
) -> Features:
    """Rarity comes from the training corpus, so that a document's features are its own."""
    known = model_set.models[0].vocabulary.languages
    frequencies = {lang: model_set.tally(lang, "doc_count") for lang in known}
    method = saved.manifest["settings"]["method"] if saved else settings.method
    translations = {}
    if method == "auto" and saved:
        translations = pinned_translations(model_set, saved, settings.lexicon, languages)
    elif method == "auto":
        translations = model_set.translations(settings.lexicon, languages)
    feature_weights = pinned_feature_weights(saved) if saved else CLASSIFYING
    return Features(
        DocumentEmbedder(model_set.models, frequencies, translations, feature_weights), method
    )


def _train(
    spark: SparkSession, features: Broadcast[Features], training: list[Collection], cache: Cache
) -> Classifier:
    blocks = spark.sparkContext.union(
        [each.blocks.values().flatMap(partial(_examples, features, each.lang)) for each in training]
    )
    cache.keep(blocks)
    distinct = blocks.flatMap(
        lambda block: block[1].flatten().unique().to_pylist()[: MOST_LABELS + 1]
    )
    labels = sorted(set(distinct.collect()))
    if not 1 < len(labels) <= MOST_LABELS:
        raise InputError(
            f"--train has {'over ' * (len(labels) > 1)}{min(len(labels), MOST_LABELS):,} distinct "
            f"labels, where 2 to {MOST_LABELS:,} are needed. Check --label-column."
        )
    several = any(
        blocks.map(lambda block: bool((np.asarray(block[1].value_lengths()) > 1).any())).collect()
    )
    method = features.value.method
    weights = averaged(blocks.map(lambda block: fit(*block, labels, method)).collect())
    shared = cache.share(spark, weights)
    sums, sizes = map(
        sum, zip(*blocks.map(partial(_profile, shared, labels)).collect(), strict=True)
    )
    return Classifier(labels, several, weights, np.divide(sums, sizes))


def _profile(
    weights: Broadcast[SparseVectors],
    labels: list[str],
    examples: tuple[SparseVectors, pa.ListArray],
) -> tuple[np.ndarray, np.ndarray]:
    has = holders(examples[1], labels)
    return has @ decide(examples[0], weights.value).astype(float), has.sum(axis=1, keepdims=True)


def _examples(
    features: Broadcast[Features], lang: str, block: pa.RecordBatch
) -> Iterator[tuple[SparseVectors, pa.ListArray]]:
    block = block.filter(np.asarray(block["values"].value_lengths()) > 0)
    if len(block):
        yield features.value.of(lang, block["words"]), block["values"]


def _label(
    spark: SparkSession,
    features: Broadcast[Features],
    classifier: Classifier,
    inputs: list[Collection],
    adapts: bool,
    cache: Cache,
) -> DataFrame:
    weights = cache.share(spark, classifier.weights)
    parts = []
    for each in inputs:
        scored: RDD[Scored] = each.blocks.values().map(
            partial(_score, features, weights, each.lang)
        )
        # The first block is a fair sample.
        shifts = classifier.shifts(cache.keep(scored).first()[1]) if adapts else 0.0
        rows = partial(_rows, classifier.labels, classifier.several, shifts, each.lang)
        parts.append(scored.map(rows))
    return frame_of_batches(spark.sparkContext.union(parts), schemas.LABELS)


def _score(
    features: Broadcast[Features],
    weights: Broadcast[SparseVectors],
    lang: str,
    block: pa.RecordBatch,
) -> Scored:
    """A document with no feature gets no label: the bias alone would look like an answer."""
    found = features.value.of(lang, block["words"])
    usable = np.diff(found.over(weights.value.columns).indptr) > 0
    return block.select(["id", "title"]).filter(usable), decide(found, weights.value)[usable]


def _rows(
    labels: list[str], several: bool, shifts: np.ndarray | float, lang: str, part: Scored
) -> pa.RecordBatch:
    scores = part[1].astype(float) + shifts
    rows, chosen = np.nonzero(choose(scores, several))
    ids, titles = part[0].take(rows).columns
    named = pa.array(labels).take(chosen)
    columns = [pa.repeat(lang, len(rows)), ids, named, scores[rows, chosen], titles]
    return pa.record_batch(columns, schema=schemas.LABELS)


def _figures(
    labels: DataFrame,
    classifier: Classifier,
    inputs: list[Collection],
    gold: dict[Key, list[str]],
    entries: Sequence[str],
) -> dict[str, float]:
    documents = [(each.lang, name) for each in inputs for name in each.ids().collect()]
    said: dict[tuple[str, str], list[str]] = {}
    for lang, name, label in labels.select("lang", "id", "label").collect():
        said.setdefault((lang, name), []).append(without_fraction(label))
    true = answers_for(gold, documents, entries)
    wanted = {label for own in true.values() for label in own}
    check_answers_exist(wanted, map(without_fraction, classifier.labels), entries)
    scores = f1_by_label([said.get(documents[number], []) for number in true], list(true.values()))
    by_label = {f"f1: {label}": score for label, score in scores.items()}
    return {"macro_f1": float(np.mean(list(scores.values()))), **by_label}


def summary(result: Manifest) -> str:
    counts = result["counts"]
    read = {
        f"{x} {role} documents": n for role in ("train", "input") for x, n in counts[role].items()
    }
    given = {f"labelled {label}": count for label, count in counts["labels"].items()}
    return counts_and_metrics(document_counts(read) | given, result)
