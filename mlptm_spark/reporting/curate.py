"""The `curate` job: a new model, in which topics are renamed, merged or hidden."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlptm_spark.errors import InputError
from mlptm_spark.kinds import open_model, open_topic_model
from mlptm_spark.model.curation import Curation
from mlptm_spark.reporting.edits import edited, read_edits
from mlptm_spark.reporting.merging import CHANGED_TABLES, write_merged
from mlptm_spark.settings.presenting import CurateSettings
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.input_paths import find_one_file
from mlptm_spark.storage.manifests import COPY_AGAIN, Manifest, manifest_header

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def curate(spark: SparkSession | None, settings: CurateSettings) -> Manifest:
    """Write the edited model, and return its manifest. Local paths need no session."""
    model, output = open_model(spark, settings.model)
    file = find_one_file(spark, settings.edits, "--edits")
    edits = read_edits(file, model.vocabulary.languages)
    topics = set(model.topic_ids.tolist())
    next_topic = output.manifest.get("next_topic", max(topics) + 1)
    curation, gone = edited(Curation.of(output.manifest), edits, topics, next_topic, file)
    if faults := output.faults():
        raise InputError(f"{faults[0]}. {COPY_AGAIN}")
    merges = topics & curation.merged.keys()
    manifest = {x: own for x, own in output.manifest.items() if x not in ("curation", "edits")}
    with job_output(spark, settings, "model") as draft:
        for name in output.manifest["files"]:
            if not (merges and name.partition("/")[0] in CHANGED_TABLES):
                (draft.folder / name).write((output.folder / name).read())
        if merges:
            counted = open_topic_model(spark, settings.model, "A merge")[0]
            manifest |= write_merged(counted, output, curation.merged, draft)
            manifest.pop("drift", None)
        made = {
            "inputs": manifest["inputs"] | draft.provenance["inputs"],
            "next_topic": next_topic,
            "edits": {"merged": len(merges), "gone": gone},
        }
        return draft.finish(manifest | manifest_header("model") | made | curation.manifest_entry())


def summary(result: Manifest) -> str:
    curation = Curation.of(result)
    lines = [
        f"{result['topics']:,} topics: {len(curation.labels):,} have your labels, and "
        f"{len(curation.hidden):,} are hidden."
    ]
    if merged := result["edits"]["merged"]:
        lines.append(
            f"{merged:,} went into others, so make the model's lexicons, indexes and classifiers "
            "again."
        )
    if gone := result["edits"]["gone"]:
        lines.append(f"Edits of topics that are gone: {', '.join(map(str, gone))}.")
    return "\n".join(lines)
