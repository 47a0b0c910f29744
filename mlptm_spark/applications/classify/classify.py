"""The `classify` job: train on labelled documents in one language, and label those of another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from operator import add, itemgetter

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.classify.adaptation import CENTROID_WEIGHT, Adaptation
from mlptm_spark.applications.classify.classifier import (
    Classifier,
    FeatureExtractor,
    averaged,
    decision_scores,
    fit,
    label_indicators,
    predict,
)
from mlptm_spark.applications.classify.saved_classifier import (
    load_classifier,
    open_classifier,
    pinned_feature_weights,
    pinned_translations,
    save_classifier,
)
from mlptm_spark.applications.common.collection import Collection, keys_of, read_collections
from mlptm_spark.applications.common.embedding import CLASSIFYING, DocumentEmbedder
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.common.summaries import counts_and_metrics, document_counts
from mlptm_spark.engine.batches import Batches, counted, rows_of, write_batches
from mlptm_spark.engine.runner import Runner, Shared, union
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import LanguageAndId, read_answers
from mlptm_spark.evaluation.grading import answers_for, check_answers_exist
from mlptm_spark.evaluation.metrics import f1_by_label
from mlptm_spark.readers.cell_parsing import strip_point_zero
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.applications import ClassifySettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.vectors.sparse_vectors import SparseVectors

MAX_LABELS = 1000
_TRAINING_BLOCK_SCALE = 3  # one SVM on many documents beats the mean of several

LabelledBlock = tuple[SparseVectors, pa.ListArray]  # a block's features, and each document's labels
UsableBlock = tuple[int, pa.RecordBatch, SparseVectors]  # its number, ids and titles, and features


def classify(runner: Runner, settings: ClassifySettings) -> Manifest:
    """Train a classifier unless given one, label any input, and return the manifest."""
    spark = runner.spark
    model_set = ModelSet.open(spark, settings.model, [*settings.train, *settings.input])
    saved = None
    if settings.classifier:
        saved = open_classifier(model_set, settings.classifier, settings.output, settings.method)
    method = saved.manifest["settings"]["method"] if saved else settings.method
    label_options = ReadOptions.of(settings, settings.label_column)
    gold = read_answers(spark, settings.gold, label_options, settings.input, model_set.languages)
    with job_output(spark, settings, "classify") as draft:
        model = runner.share(model_set.models[0])
        training = {}
        to_label = {}
        with draft.timing("read"):
            if settings.train:
                training = read_collections(
                    runner, settings.train, model, label_options, _TRAINING_BLOCK_SCALE
                )
            if settings.input:
                to_label = read_collections(runner, settings.input, model, ReadOptions.of(settings))
        embedder = _embedder(model_set, saved, method, settings.lexicon, {*training, *to_label})
        extractor = runner.share(FeatureExtractor(embedder, method))

        record: Manifest = {"models": model_set.fingerprints}
        if saved:
            classifier = load_classifier(saved)
        else:
            with draft.timing("train"):
                classifier = _train(extractor, training.values())
            record |= save_classifier(classifier, list(training), CLASSIFYING, draft)

        label_counts = {}
        metrics = {}
        if to_label:
            adapts = settings.adapt == "on" or (settings.adapt == method == "auto")
            with draft.timing("label"):
                labelled = _label(runner, extractor, classifier, to_label.values(), adapts)
                write_batches(draft, "labels", labelled, schemas.LABELS)
            label_counts = {x: count for (x,), count in sorted(counted(labelled, "label").items())}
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
    extractor: Shared[FeatureExtractor],
    training: Iterable[Collection],
) -> Classifier:
    """Each task trains SVMs on one block, and the driver averages their weights."""
    parts = (x.blocks.flat_map(partial(_examples, extractor, x.lang)) for x in training)
    blocks = union(parts).keep()
    label_lists = blocks.map(itemgetter(1))
    labels = sorted(label_lists.map(_distinct_labels).reduce(_some_of_both))
    if not 1 < len(labels) <= MAX_LABELS:
        raise InputError(
            f"--train has {'over ' * (len(labels) > 1)}{min(len(labels), MAX_LABELS):,} distinct "
            f"labels, where 2 to {MAX_LABELS:,} are needed. Check --label-column."
        )
    multilabel = any(label_lists.map(lambda x: max(x.value_lengths().to_pylist()) > 1).collect())
    method = extractor.value.method
    weights = averaged(blocks.map(lambda block: fit(*block, labels, method)).keep().stream())
    totals = reduce(
        add, blocks.map(partial(_score_sums, blocks.runner.share(weights), labels)).stream()
    )
    # With several labels a document, 0 is a threshold, which the centroids would move.
    centroid_weight = CENTROID_WEIGHT if method == "auto" and not multilabel else 0.0
    return Classifier(labels, multilabel, weights, totals[:, :-1] / totals[:, -1:], centroid_weight)


def _distinct_labels(label_lists: pa.ListArray) -> set[str]:
    return set(label_lists.flatten().unique()[: MAX_LABELS + 1].to_pylist())


def _some_of_both(first: set[str], second: set[str]) -> set[str]:
    """All, or enough to show that there are too many."""
    return set(islice(first | second, MAX_LABELS + 1))


def _examples(
    extractor: Shared[FeatureExtractor], lang: str, numbered: tuple[int, pa.RecordBatch]
) -> Iterator[LabelledBlock]:
    """The block's labelled documents, if it has any."""
    block = numbered[1].filter(np.asarray(numbered[1]["values"].value_lengths()) > 0)
    if len(block):
        yield extractor.value.extract(lang, block["words"]), block["values"]


def _score_sums(
    weights: Shared[SparseVectors], labels: list[str], examples: LabelledBlock
) -> np.ndarray:
    """(labels, labels + 1): the summed scores of each label's documents, and their number."""
    features, label_lists = examples
    has_label = label_indicators(label_lists, labels)
    scores = decision_scores(features, weights.value).astype(float)
    return np.asarray(np.c_[has_label @ scores, has_label.sum(axis=1)])


def _label(
    runner: Runner,
    extractor: Shared[FeatureExtractor],
    classifier: Classifier,
    to_label: Iterable[Collection],
    adapts: bool,
) -> Batches:
    """The `labels` table. If it `adapts`, each language's scores get their own adaptation."""
    shared = runner.share(classifier)
    parts = []
    for each in to_label:
        usable = each.blocks.flat_map(partial(_usable, extractor, shared, each.lang))
        adaptations = []
        if adapts:  # the first block is a random sample
            usable = usable.keep()
            first = min(usable.map(itemgetter(0)).collect(), default=0)
            adaptations = usable.flat_map(partial(_adaptation, shared, first)).collect()
        rows = partial(_label_rows, shared, runner.share(dict(adaptations)), each.lang)
        parts.append(usable.map(rows))
    return union(parts).keep()


def _usable(
    extractor: Shared[FeatureExtractor],
    classifier: Shared[Classifier],
    lang: str,
    numbered: tuple[int, pa.RecordBatch],
) -> Iterator[UsableBlock]:
    """A document with no known feature is left out: the bias alone would look like an answer."""
    number, block = numbered
    features = extractor.value.extract(lang, block["words"])
    usable = np.diff(features.reindexed(classifier.value.weights.columns).indptr) > 0
    if usable.any():
        yield number, block.select(["id", "title"]).filter(usable), features.take(usable)


def _adaptation(
    classifier: Shared[Classifier], sampled: int, block: UsableBlock
) -> Iterator[tuple[int, Adaptation]]:
    if block[0] == sampled:
        yield sampled, Adaptation.of(classifier.value, block[2])


def _label_rows(
    shared: Shared[Classifier],
    adaptations: Shared[dict[int, Adaptation]],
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
    labelled: Batches,
    known_labels: list[str],
    to_label: Iterable[Collection],
    gold: dict[LanguageAndId, list[str]],
    gold_paths: Sequence[str],
) -> dict[str, float]:
    """Each gold label's F1, and their mean, over the documents that have a gold answer."""
    documents = keys_of(to_label)
    predicted: dict[tuple[str, str], list[str]] = {}
    for lang, own_id, label in labelled.flat_map(
        lambda x: rows_of(x, "lang", "id", "label")
    ).collect():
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
