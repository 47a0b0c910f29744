"""A job's settings as it runs with them: what depends on its inputs is settled first."""

from __future__ import annotations

from mlptm_spark.readers.toml_files import read_toml
from mlptm_spark.settings.base import Settings
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_one_file
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import pinned_settings
from mlptm_spark.training.settings import TrainSettings

# With fewer than these for each topic, most topics would stay empty, or be one document.
_GROUPS_PER_TOPIC = 5
_TOKENS_PER_TOPIC = 50
_FEWEST_TOPICS = 2


def resolved_settings(spark: Session, settings: Settings) -> Settings:
    settings = pinned_settings(spark, settings)
    if not isinstance(settings, TrainSettings):
        return settings
    counts = open_output(locate(spark, settings.corpus), "corpus").manifest["counts"]
    if "kind" not in settings.model_fields_set and _needs_ties(spark, settings, counts):
        settings = settings.model_copy(update={"kind": "tiedlda"})
    if "topics" in settings.model_fields_set or settings.start_from:
        return settings
    tokens = sum(own["kept"]["tokens"] for own in counts["languages"].values())
    topics = min(counts["groups"]["train"] // _GROUPS_PER_TOPIC, tokens // _TOKENS_PER_TOPIC)
    seeded = 0
    if settings.seed_words:
        file = find_one_file(spark, settings.seed_words, "--seed-words")
        seeded = len(read_toml(file, str(file)))
    topics = max(topics, _FEWEST_TOPICS + seeded)
    return (
        settings.model_copy(update={"topics": topics})
        if topics < settings.topic_count
        else settings
    )


def _needs_ties(spark: Session, settings: TrainSettings, counts: Manifest) -> bool:
    """Whether nothing else would link the languages, or linked those of the earlier model."""
    from mlptm_spark.corpus.training_corpus import CorpusSize  # it loads slowly

    if len(counts["languages"]) < 2 or CorpusSize.of(counts).has_counterparts:
        return False
    if not settings.start_from:
        return True
    earlier = open_output(locate(spark, settings.start_from), "model")
    return "linking" in earlier.manifest.get("dictionary", {})
