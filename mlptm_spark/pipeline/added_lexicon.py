"""The lexicon that a pipeline gets without asking for it."""

from collections.abc import Mapping
from typing import Any

from mlptm_spark.pipeline.config import ConfigTables
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.settings.base import AUTO, Settings, as_entries, split_language
from mlptm_spark.settings.operating import DownloadSettings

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
    takes_lexicon = "lexicon" in JOBS[job].settings.model_fields
    return takes_lexicon and is_auto and _OWN_SOURCES.isdisjoint(table)
