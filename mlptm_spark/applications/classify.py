"""The `classify` job: train on labelled documents in one language, and label those of another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import add

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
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
from mlptm_spark.evaluation.gold import LanguageAndId, read_answers
from mlptm_spark.evaluation.grading import answers_for, check_answers_exist
from mlptm_spark.evaluation.metrics import f1_by_label
from mlptm_spark.readers.cell_parsing import strip_point_zero
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import ClassifySettings
from mlptm_spark.similarity.adaptation import CENTROID_WEIGHT, Adaptation
from mlptm_spark.similarity.classifier import (
    Classifier,
    FeatureExtractor,
    averaged,
    decision_scores,
    fit,
    label_indicators,
    predict,
)
from mlptm_spark.similarity.documents import CLASSIFYING, DocumentEmbedder
from mlptm_spark.similarity.sparse_vectors import SparseVectors
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope, frame_of_batches
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output

MAX_LABELS = 1000
_TRAINING_BLOCK_SCALE = 3  # one SVM on many documents beats the mean of several

LabelledBlock = tuple[SparseVectors, pa.ListArray]  # a block's features, and each document's labels
UsableBlock = tuple[int, pa.RecordBatch, SparseVectors]  # its number, ids and titles, and features


def classify(spark: SparkSession, settings: ClassifySettings) -> Manifest:
    """Train a classifier unless given one, label any input, and return the manifest."""
    model_set = ModelSet.open(spark, settings.model, [*settings.train, *settings.input])
    saved = None
    if settings.classifier:
        saved = open_classifier(model_set, settings.classifier, settings.output, settings.method)
    method = saved.manifest["settings"]["method"] if saved else settings.method
    label_options = ReadOptions.of(settings, settings.label_column)
    gold = read_answers(spark, settings.gold, label_options, settings.input, model_set.languages)
    with job_output(spark, settings, "classify") as draft, JobScope() as scope:
        model = scope.broadcast(spark, model_set.models[0])
        training = {}
        to_label = {}
        with draft.timing("read"):
            if settings.train:
                training = read_collections(
                    spark, settings.train, model, scope, label_options, _TRAINING_BLOCK_SCALE
                )
            if settings.input:
                to_label = read_collections(
                    spark, settings.input, model, scope, ReadOptions.of(settings)
                )
        embedder = _embedder(model_set, saved, method, settings.lexicon, {*training, *to_label})
        extractor = scope.broadcast(spark, FeatureExtractor(embedder, method))

        record: Manifest = {"models": model_set.fingerprints}
        if saved:
            classifier = load_classifier(saved)
        else:
            with draft.timing("train"):
                classifier = _train(spark, extractor, training.values(), scope)
            record |= save_classifier(classifier, list(training), CLASSIFYING, draft)

        label_counts = {}
        metrics = {}
        if to_label:
            adapts = settings.adapt == "on" or (settings.adapt == method == "auto")
            with draft.timing("label"):
                predicted = _label(spark, extractor, classifier, to_label.values(), adapts, scope)
                labelled = draft.write_frame("labels", predicted)
            label_counts = dict(sorted(map(tuple, labelled.groupBy("label").count().collect())))
            if not label_counts:
                raise InputError("No document has a word that the classifier can use.")
            if gold:
                metrics = _metrics(
                    labelled, classifier.labels, to_label.values(), gold, settings.gold
                )

        counts = {
            "train": {lang: each.counts for lang, each in training.items()},
            "input": {lang: each.counts for lang, each in to_label.items()},
            "labels": label_counts,
        }
        return draft.finish({**record, "counts": counts, "metrics": metrics})


def _embedder(
    model_set: ModelSet, saved: Output | None, method: str, lexicons: Sequence[str], langs: set[str]
) -> DocumentEmbedder:
    """IDF comes from the model's corpus alone, so a document's features depend on no other."""
    known = model_set.models[0].vocabulary.languages
    frequencies = {lang: model_set.frequencies(lang, "doc_count") for lang in known}
    translations = {}
    if method == "auto" and saved:
        translations = pinned_translations(model_set, saved, lexicons, langs)
    elif method == "auto":
        translations = model_set.translations(lexicons, langs)
    feature_weights = pinned_feature_weights(saved) if saved else CLASSIFYING
    return DocumentEmbedder(model_set.models, frequencies, translations, feature_weights)


def _train(
    spark: SparkSession,
    extractor: Broadcast[FeatureExtractor],
    training: Iterable[Collection],
    scope: JobScope,
) -> Classifier:
    """Each task trains SVMs on one block, and the driver averages their weights."""
    parts = [x.blocks.values().flatMap(partial(_examples, extractor, x.lang)) for x in training]
    blocks = scope.persist(spark.sparkContext.union(parts))
    label_lists = blocks.values()
    labels = sorted(label_lists.map(_distinct_labels).treeReduce(_some_of_both))
    if not 1 < len(labels) <= MAX_LABELS:
        raise InputError(
            f"--train has {'over ' * (len(labels) > 1)}{min(len(labels), MAX_LABELS):,} distinct "
            f"labels, where 2 to {MAX_LABELS:,} are needed. Check --label-column."
        )
    multilabel = any(label_lists.map(lambda x: max(x.value_lengths().to_pylist()) > 1).collect())
    method = extractor.value.method
    fitted = scope.persist(blocks.map(lambda block: fit(*block, labels, method)))
    fitted.count()  # on all cores; the driver then takes one block's weights at a time
    weights = averaged(fitted.toLocalIterator())
    by_block = blocks.map(partial(_score_sums, scope.broadcast(spark, weights), labels))
    totals = by_block.treeReduce(add)
    # With several labels a document, 0 is a threshold, which the centroids would move.
    centroid_weight = CENTROID_WEIGHT if method == "auto" and not multilabel else 0.0
    return Classifier(labels, multilabel, weights, totals[:, :-1] / totals[:, -1:], centroid_weight)


def _distinct_labels(label_lists: pa.ListArray) -> set[str]:
    return set(label_lists.flatten().unique()[: MAX_LABELS + 1].to_pylist())


def _some_of_both(first: set[str], second: set[str]) -> set[str]:
    """All, or enough to show that there are too many."""
    return set(islice(first | second, MAX_LABELS + 1))


def _examples(
    extractor: Broadcast[FeatureExtractor], lang: str, block: pa.RecordBatch
) -> Iterator[LabelledBlock]:
    """The block's labelled documents, if it has any."""
    block = block.filter(np.asarray(block["values"].value_lengths()) > 0)
    if len(block):
        yield extractor.value.extract(lang, block["words"]), block["values"]


def _score_sums(
    weights: Broadcast[SparseVectors], labels: list[str], examples: LabelledBlock
) -> np.ndarray:
    """(labels, labels + 1): the summed scores of each label's documents, and their number."""
    features, label_lists = examples
    has_label = label_indicators(label_lists, labels)
    scores = decision_scores(features, weights.value).astype(float)
    return np.asarray(np.c_[has_label @ scores, has_label.sum(axis=1)])


def _label(
    spark: SparkSession,
    extractor: Broadcast[FeatureExtractor],
    classifier: Classifier,
    to_label: Iterable[Collection],
    adapts: bool,
    scope: JobScope,
) -> DataFrame:
    """The `labels` table. If it `adapts`, each language's scores get their own adaptation."""
    shared = scope.broadcast(spark, classifier)
    parts = []
    for each in to_label:
        usable = each.blocks.flatMap(partial(_usable, extractor, shared, each.lang))
        adaptations = []
        if adapts:  # the first block is a random sample
            adaptations = scope.persist(usable).map(partial(_adaptation, shared)).take(1)
        rows = partial(_label_rows, shared, scope.broadcast(spark, dict(adaptations)), each.lang)
        parts.append(usable.map(rows))
    return frame_of_batches(spark.sparkContext.union(parts), schemas.LABELS)


def _usable(
    extractor: Broadcast[FeatureExtractor],
    classifier: Broadcast[Classifier],
    lang: str,
    numbered: tuple[int, pa.RecordBatch],
) -> Iterator[UsableBlock]:
    """A document with no known feature is left out: the bias alone would look like an answer."""
    number, block = numbered
    features = extractor.value.extract(lang, block["words"])
    usable = np.diff(features.reindexed(classifier.value.weights.columns).indptr) > 0
    if usable.any():
        yield number, block.select(["id", "title"]).filter(usable), features.take(usable)


def _adaptation(classifier: Broadcast[Classifier], block: UsableBlock) -> tuple[int, Adaptation]:
    return block[0], Adaptation.of(classifier.value, block[2])


def _label_rows(
    shared: Broadcast[Classifier],
    adaptations: Broadcast[dict[int, Adaptation]],
    lang: str,
    block: UsableBlock,
) -> pa.RecordBatch:
    """`adaptations` has at most one, under the number of the block that it was made from."""
    classifier = shared.value
    number, documents, features = block
    scores = decision_scores(features, classifier.weights).astype(float)
    for sampled, adaptation in adaptations.value.items():
        scores += adaptation.gains(features, is_sample=number == sampled)
    rows, chosen = np.nonzero(predict(scores, classifier.multilabel))
    ids, titles = documents.take(rows).columns
    names = pa.array(classifier.labels).take(chosen)
    columns = [pa.repeat(lang, len(rows)), ids, names, scores[rows, chosen], titles]
    return pa.record_batch(columns, schema=schemas.LABELS)


def _metrics(
    labelled: DataFrame,
    known_labels: list[str],
    to_label: Iterable[Collection],
    gold: dict[LanguageAndId, list[str]],
    gold_paths: Sequence[str],
) -> dict[str, float]:
    """Each gold label's F1, and their mean, over the documents that have a gold answer."""
    documents = [(each.lang, own_id) for each in to_label for own_id in each.ids().collect()]
    predicted: dict[tuple[str, str], list[str]] = {}
    for lang, own_id, label in labelled.select("lang", "id", "label").collect():
        predicted.setdefault((lang, own_id), []).append(strip_point_zero(label))
    true = answers_for(gold, documents, gold_paths)
    gold_labels = {label for own in true.values() for label in own}
    check_answers_exist(gold_labels, map(strip_point_zero, known_labels), gold_paths)
    scores = f1_by_label([predicted.get(documents[n], []) for n in true], list(true.values()))
    by_label = {f"f1: {label}": score for label, score in scores.items()}
    return {"macro_f1": float(np.mean(list(scores.values()))), **by_label}


def summary(result: Manifest) -> str:
    counts = result["counts"]
    read = {
        f"{x} {role} documents": n for role in ("train", "input") for x, n in counts[role].items()
    }
    given = {f"labelled {label}": count for label, count in counts["labels"].items()}
    return counts_and_metrics(document_counts(read) | given, result)
