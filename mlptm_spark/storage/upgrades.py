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
_MOST_OLD_SWEEPS = 2000  # that a run of format 3 or 4 sampled without converging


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
        if "phases" not in (state := manifest["estimate"])["schedule"]:
            state["schedule"] = _schedule_in_phases(state["schedule"])
            del state["samples"]  # the model now comes from the last sample alone
    elif kind == "model" and manifest.get("training", {}).get("stopped_by") == "pilot":
        manifest["training"]["stopped_by"] = "planned"
    elif kind == "index":
        manifest.pop("superseded", None)
    elif kind == "topics":
        for topic in manifest["topics"]:
            later: Manifest = {"phrases": {}, "label": "", "stability": None, "parent": None}
            topic |= {"spellings": topic["words"], **later} | topic
    elif kind == "trends" and "mix" not in manifest:  # whose findings kept no mix fixed
        findings = manifest["findings"]
        manifest["mix"] = {"fixed": [], "found": [], "not_fixed": {}}
        manifest["date"] = next((x["column"] for x in findings if x["kind"] != "gap"), None)
        manifest["kinds"] = {}
        for each in findings:
            each |= {"compared": each["column"], "lower_standardised": None}
    return manifest


def _schedule_in_phases(old: Manifest) -> Manifest:
    """From a checkpoint of format 3 or 4. Each sweep keeps its tokens and their division."""
    replicas = old.get("replicas") or old["partitions"]
    whole = {"partitions": old["partitions"], "replicas": replicas}
    whole["by_buckets"] = not old.get("replicas")
    thinned = whole | {"thinned": True}
    if pilot := old.get("pilot"):
        thinned |= {name: pilot[name] for name in ("share", "max_length", "replicas")}
        thinned["partitions"] = pilot["replicas"] * -(-old["partitions"] // replicas)
    searched = old["burn_in"] if old["searched"] is None else old["searched"]
    cooled = old["burn_in"] + old.get("cooling", 0)
    ends = {"search": searched} if searched else {}
    ends |= {"burn-in": old["burn_in"], "cooling": cooled}
    ends["sampling"] = old["end"] or cooled + _MOST_OLD_SWEEPS
    if searched or not old["burn_in"]:  # to a kind that keeps its topics, merging is sampling
        ends["merging"] = ends["sampling"]
        ends["sampling"] -= old["averaged"]
    phases = [
        {
            "name": name,
            "sweeps": end - start,
            "scope": thinned if name in ("search", "burn-in") else whole,
            "sweeps_per_round": old["sweeps_per_round"],
            "rebalancing": [x - start for x in old.get("rebalancing", []) if start < x <= end],
        }
        for start, (name, end) in zip([0, *ends.values()], ends.items(), strict=False)
    ]
    return {
        "phases": phases,
        "stopped_by": {"pilot": "planned"}.get(old["stopped_by"], old["stopped_by"]),
    }


def upgraded_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns. One that a later format added is null."""
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema.names).cast(schema)
