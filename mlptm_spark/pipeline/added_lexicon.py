"""The lexicon that a pipeline gets without asking for it.

Earlier releases added none. Their results must not turn out of date by that alone.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from mlptm_spark.pipeline.config import ConfigTables
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.settings.base import AUTO, Settings, as_entries, split_language
from mlptm_spark.settings.operating import DownloadSettings
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import find_output

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_OWN_SOURCES = {"lexicon", "model", "index", "classifier"}  # a stage with one brings its own


def needs_lexicon(tables: ConfigTables, download: Settings | None) -> bool:
    """Whether the file trains on several languages, for a stage that would use their lexicon."""
    if "train" not in tables or "lexicon" in tables:
        return False
    entries = tables.get("prepare", {}).get("input", [])
    languages = {split_language(entry)[0] for entry in as_entries(entries)}
    if not languages and isinstance(download, DownloadSettings):
        languages = set(download.languages)
    has_several = len(languages) > 1 or AUTO in languages
    return has_several and any(would_use_lexicon(*entry) for entry in tables.items())


def would_use_lexicon(job: str, table: Mapping[str, Any]) -> bool:
    is_auto = str(table.get("method", "auto")).lower() == "auto"
    return _takes_lexicon(job) and is_auto and _OWN_SOURCES.isdisjoint(table)


def has_results_without_lexicon(spark: SparkSession, stages: Mapping[str, Settings]) -> bool:
    """Among those that `run` may not replace."""
    for stage in stages.values():
        if stage.having_role("earlier").get("lexicon") and not stage.overwrite:
            found = find_output(locate(spark, stage.destination))
            if found and not found.manifest["inputs"].get("lexicon"):
                return True
    return False


def did_without_lexicon(jobs: Collection[str]) -> bool:
    """Of the stages that made a version of `refresh`."""
    return "lexicon" not in jobs and any(map(_takes_lexicon, jobs))


def _takes_lexicon(job: str) -> bool:
    return "lexicon" in JOBS[job].settings.model_fields
