"""What earlier releases stored, in today's form. Outputs pass through here as they are opened.

The files stay as they are. Two things need more than a manifest or a column can give, and have a
module beside their job: `search/earlier_indexes.py` and `gibbs/old_partitions.py`.
"""

import pyarrow as pa

from mlptm_spark.storage.manifests import Manifest, folder_kind_of

# Those of a classifier of format 1. They must never change.
_FIRST_FEATURE_WEIGHTS = {
    "translation": 1.0,
    "stem": 1.0,
    "topics": 0.4,
    "lead_boost": 1.0,
    "idf_power": 0.5,
    "name_boost": 0.0,
    "untranslated": 0.1,
    "max_terms": 300,
    "max_topics": 100,
}


def upgraded_manifest(manifest: Manifest) -> Manifest:
    """With the keys that later formats added."""
    manifest.setdefault("file_digests", {})
    kind = folder_kind_of(manifest)
    if kind == "corpus":
        withheld = manifest.get("settings", {}).get("test_tokens")
        manifest.setdefault("has_lines", manifest["format_version"] > 1 and not withheld)
    elif kind == "classify" and "classifier" in manifest:
        manifest["classifier"].setdefault("feature_weights", _FIRST_FEATURE_WEIGHTS)
        manifest["classifier"].setdefault("centroid_weight", 0.0)
    elif kind == "cluster" and "documents" not in (counts := manifest["counts"]):
        counts["documents"] = {lang: own["documents"] for lang, own in counts["languages"].items()}
    elif kind == "checkpoint":
        manifest["estimate"]["schedule"].pop("balanced", None)
    elif kind == "index":
        manifest.pop("superseded", None)
    elif kind == "topics":
        for topic in manifest["topics"]:
            topic |= {"spellings": topic["words"], "phrases": {}, "label": ""} | topic
    return manifest


def upgraded_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns. One that a later format added is null."""
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema.names).cast(schema)
