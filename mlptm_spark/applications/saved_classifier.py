"""A classifier in an output of `classify`, with all that its features were made from."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.errors import InputError
from mlptm_spark.model.model_folder import find_input
from mlptm_spark.settings.applications import ClassifySettings
from mlptm_spark.similarity.classifier import Classifier
from mlptm_spark.similarity.documents import FeatureWeights
from mlptm_spark.similarity.sparse_vectors import SparseVectors, places
from mlptm_spark.similarity.translations import Translations
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint

# Those of every classifier whose manifest has none. They must never change.
_UNRECORDED_FEATURE_WEIGHTS = {
    "translation": 1.0,
    "stem": 1.0,
    "topics": 0.4,
    "stress": 1.0,
    "rarity": 0.5,
    "shared": 0.0,
    "stranded": 0.1,
    "most_terms": 300,
    "most_topics": 100,
}


def save_classifier(
    classifier: Classifier, languages: list[str], feature_weights: FeatureWeights, draft: Draft
) -> Manifest:
    weights = classifier.weights
    labels = pa.array(classifier.labels).take(weights.row_of_cell)
    columns = [labels, weights.name_of_cell, weights.matrix.data]
    draft.write_table("classifier", pa.table(columns, schema=schemas.CLASSIFIER))
    record = {
        "languages": languages,
        "labels": classifier.labels,
        "several_labels": classifier.several,
        "profiles": classifier.profiles.tolist(),
        "feature_weights": asdict(feature_weights),
    }
    return {"classifier": record, "fingerprint": fingerprint(record)}


def open_classifier(model_set: ModelSet, settings: ClassifySettings) -> Output:
    saved = model_set.saved(str(settings.classifier), "classify", whole=True)
    if "classifier" not in saved.manifest:
        used = saved.manifest["inputs"]["classifier"][0]["path"]
        raise InputError(f"{saved.folder} holds labels but no classifier. They came from {used}.")
    if str(saved.folder) == str(locate(model_set.spark, settings.output)):
        raise InputError(
            f"--output {settings.output} would replace the classifier. Choose another."
        )
    if settings.method not in ("auto", method := saved.manifest["settings"]["method"]):
        raise InputError(f"{saved.folder} was trained by --method {method}, not {settings.method}.")
    return saved


def load_classifier(saved: Output) -> Classifier:
    record = saved.manifest["classifier"]
    cells = saved.table("classifier")
    rows = places(cells["label"], pa.array(record["labels"]))
    names = cells["feature"].combine_chunks()
    values = cells["weight"].to_numpy()
    weights = SparseVectors.of(len(record["labels"]), rows, names, values)
    return Classifier(
        record["labels"], record["several_labels"], weights, np.array(record["profiles"])
    )


def pinned_feature_weights(saved: Output) -> FeatureWeights:
    record = saved.manifest["classifier"]
    return FeatureWeights(**record.get("feature_weights", _UNRECORDED_FEATURE_WEIGHTS))


def pinned_translations(
    model_set: ModelSet, saved: Output, given: Sequence[str], languages: set[str]
) -> dict[str, Translations]:
    """The languages that the classifier has met get the lexicons that it was trained with.

    A further lexicon may only bring in a further language.
    """
    lexicons = {path: model_set.saved(path, "lexicon").manifest for path in given}
    by_fingerprint = {manifest["fingerprint"]: path for path, manifest in lexicons.items()}
    pinned = [
        by_fingerprint.get(entry["fingerprint"]) or _find_lexicon(model_set, saved, entry)
        for entry in saved.manifest["inputs"]["lexicon"]
    ]
    met = {*saved.manifest["classifier"]["languages"], *saved.manifest["counts"]["input"]}
    for path in pinned:
        met.update(model_set.saved(path, "lexicon").manifest["languages"])
    further = [path for path in by_fingerprint.values() if path not in pinned]
    for path in further:
        if met.issuperset(lexicons[path]["languages"]):
            raise InputError(
                f"{saved.folder} was trained with {'another' if pinned else 'no'} lexicon, not "
                f"with {path}. Leave out --lexicon, or train the classifier again."
            )
    trained = set(saved.manifest["classifier"]["languages"])
    found = model_set.translations(pinned, trained | (languages & met))
    if new := languages - met:
        widened = model_set.translations([*further, *pinned], trained | new)
        found |= {lang: widened[lang] for lang in new & widened.keys()}
    return found


def _find_lexicon(model_set: ModelSet, saved: Output, recorded: Manifest) -> str:
    if found := find_input(model_set.spark, saved, recorded):
        return found.folder.uri
    raise InputError(
        f"{saved.folder} was trained with the lexicon {recorded['path']}, which is gone or has "
        "changed. Give that lexicon with --lexicon, or train the classifier again."
    )
