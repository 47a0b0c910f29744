"""Saving and loading a classifier, in an output of `classify`.

Its weights fit only features that are made as they were in training. So it *pins* its models,
lexicons and feature weights: the manifest records them, and later runs use the same.
"""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.classify.classifier import Classifier
from mlptm_spark.applications.common.embedding import FeatureWeights
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.errors import InputError
from mlptm_spark.model.model_folder import find_input
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.vectors.sparse_vectors import SparseVectors, index_in
from mlptm_spark.vectors.translations import Translations


def save_classifier(
    classifier: Classifier, languages: list[str], feature_weights: FeatureWeights, draft: Draft
) -> Manifest:
    """Write the table of weights, and return the entries for the manifest."""
    weights = classifier.weights
    labels = pa.array(classifier.labels).take(weights.row_of_cell)
    columns = [labels, weights.name_of_cell, weights.matrix.data]
    draft.write_table("classifier", pa.table(columns, schema=schemas.CLASSIFIER))
    record = {
        "languages": languages,
        "labels": classifier.labels,
        "several_labels": classifier.multilabel,
        "profiles": classifier.mean_scores.tolist(),
        "centroid_weight": classifier.centroid_weight,
        "feature_weights": asdict(feature_weights),
    }
    return {"classifier": record, "fingerprint": fingerprint(record)}


def open_classifier(model_set: ModelSet, path: str, output: str, method: str) -> Output:
    """Open --classifier, and check that it suits these models, --output and --method."""
    saved = model_set.open_saved(path, "classify", exact_list=True)
    if "classifier" not in saved.manifest:
        used = saved.manifest["inputs"]["classifier"][0]["path"]
        raise InputError(f"{saved.folder} holds labels but no classifier. They came from {used}.")
    if str(saved.folder) == str(locate(model_set.spark, output)):
        raise InputError(f"--output {output} would replace the classifier. Choose another.")
    if method not in ("auto", trained_by := saved.manifest["settings"]["method"]):
        raise InputError(f"{saved.folder} was trained by --method {trained_by}, not {method}.")
    return saved


def load_classifier(saved: Output) -> Classifier:
    record = saved.manifest["classifier"]
    cells = saved.table("classifier")
    rows = index_in(cells["label"], pa.array(record["labels"]))
    names = cells["feature"].combine_chunks()
    values = cells["weight"].to_numpy()
    weights = SparseVectors.of(len(record["labels"]), rows, names, values)
    mean_scores = np.array(record["profiles"])
    adapting = (mean_scores, record["centroid_weight"])
    return Classifier(record["labels"], record["several_labels"], weights, *adapting)


def pinned_feature_weights(saved: Output) -> FeatureWeights:
    return FeatureWeights(**saved.manifest["classifier"]["feature_weights"])


def pinned_translations(
    model_set: ModelSet, saved: Output, given: Sequence[str], languages: set[str]
) -> dict[str, Translations]:
    """The translations for applying a saved classifier to `languages`.

    Every language that its training run covered keeps the lexicons of that run, which are found
    again if they are not among the `given` ones. Any other given lexicon must add a new language.
    """
    lexicons = {path: model_set.open_saved(path, "lexicon").manifest for path in given}
    by_fingerprint = {manifest["fingerprint"]: path for path, manifest in lexicons.items()}
    pinned = [
        by_fingerprint.get(entry["fingerprint"]) or _find_lexicon(model_set, saved, entry)
        for entry in saved.manifest["inputs"]["lexicon"]
    ]
    covered = {*saved.manifest["classifier"]["languages"], *saved.manifest["counts"]["input"]}
    for path in pinned:
        covered.update(model_set.open_saved(path, "lexicon").manifest["languages"])
    added = [path for path in by_fingerprint.values() if path not in pinned]
    for path in added:
        if covered.issuperset(lexicons[path]["languages"]):
            raise InputError(
                f"{saved.folder} was trained with {'another' if pinned else 'no'} lexicon, not "
                f"with {path}. Leave out --lexicon, or train the classifier again."
            )
    trained = set(saved.manifest["classifier"]["languages"])
    found = model_set.translations(pinned, trained | (languages & covered))
    if new := languages - covered:
        extended = model_set.translations([*added, *pinned], trained | new)
        found |= {lang: extended[lang] for lang in new & extended.keys()}
    return found


def _find_lexicon(model_set: ModelSet, saved: Output, recorded: Manifest) -> str:
    if found := find_input(model_set.spark, saved, recorded):
        return found.folder.uri
    raise InputError(
        f"{saved.folder} was trained with the lexicon {recorded['path']}, which is gone or has "
        "changed. Give that lexicon with --lexicon, or train the classifier again."
    )
