"""What a version is made from: each stage's settings, and the inputs that no stage makes."""

from __future__ import annotations

from collections.abc import Mapping

from mlptm_spark.settings.base import Settings, as_entries
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import differences, provenance

VersionInputs = dict[str, Manifest]  # each stage's provenance; a version stores it as `recipe`


def version_inputs(spark: Session, stages: Mapping[str, Settings]) -> VersionInputs:
    made = {stage.destination for stage in stages.values()}

    def from_outside(stage: Settings) -> Settings:
        earlier = {name: as_entries(x or []) for name, x in stage.having_role("earlier").items()}
        kept = {name: [x for x in paths if x not in made] for name, paths in earlier.items()}
        return stage.model_copy(update=kept)

    # A change to [report] does not call for a new version.
    return {job: provenance(spark, from_outside(x)) for job, x in stages.items() if job != "report"}


def changes(before: VersionInputs, now: VersionInputs) -> list[str]:
    found = [f"[{job}] was added or removed" for job in sorted(before.keys() ^ now.keys())]
    return found + [
        f"[{job}] {change}"
        for job in now
        if job in before
        for change in differences(before[job], now[job])
    ]
