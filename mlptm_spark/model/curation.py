"""What people have decided about a model's topics. Its manifest holds that as `curation`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from mlptm_spark.storage.manifests import Manifest

EVERY_LANGUAGE = "*"  # in place of a label's language
LONGEST_LABEL = 200  # characters


@dataclass(frozen=True)
class Curation:
    """All numbers are topics' ids."""

    labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # each by language
    hidden: frozenset[int] = frozenset()
    merged: Mapping[int, int] = field(default_factory=dict)  # the topic that each has gone into
    seeded: Mapping[str, int] = field(default_factory=dict)  # by its name in the file of seeds
    parents: Mapping[int, int] = field(default_factory=dict)  # the topic that each was split from

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        record = manifest.get("curation", {})
        return cls(
            {int(topic): dict(own) for topic, own in record.get("labels", {}).items()},
            frozenset(record.get("hidden", ())),
            {int(topic): heir for topic, heir in record.get("merged", {}).items()},
            dict(record.get("seeded", {})),
            {int(topic): parent for topic, parent in record.get("parents", {}).items()},
        )

    def manifest_entry(self) -> Manifest:
        """It is empty if nothing was decided."""
        record = {
            "labels": {str(topic): dict(self.labels[topic]) for topic in sorted(self.labels)},
            "hidden": sorted(self.hidden),
            "merged": {str(topic): self.merged[topic] for topic in sorted(self.merged)},
            "seeded": dict(self.seeded),
        }
        if self.parents:  # only then, or `run` would take every curated model for a changed one
            record["parents"] = {str(topic): self.parents[topic] for topic in sorted(self.parents)}
        return {"curation": record} if any(record.values()) else {}

    def restricted_to(self, topics: Iterable[int]) -> "Curation":
        """For a later model, which has these topics."""
        kept = set(topics)
        return Curation(
            {topic: own for topic, own in self.labels.items() if topic in kept},
            self.hidden & kept,
            {topic: heir for topic, heir in self.merged.items() if heir in kept},
            {name: topic for name, topic in self.seeded.items() if topic in kept},
            {topic: parent for topic, parent in self.parents.items() if topic in kept},
        )

    def label(self, topic: int, lang: str) -> str | None:
        own = self.labels.get(topic, {})
        return own.get(lang) or own.get(EVERY_LANGUAGE)


def trained_topics(manifest: Manifest) -> int:
    """How many topics the model had before any was merged or split."""
    before_merges = manifest["topics"] + len(Curation.of(manifest).merged)
    return int(manifest.get("trained_topics", before_merges))


def has_asked_topics(manifest: Manifest, asked: Collection[int]) -> bool:
    """Whether the model has or had one of these numbers of topics, if there are any."""
    return not asked or manifest["topics"] in asked or trained_topics(manifest) in asked
