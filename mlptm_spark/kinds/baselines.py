"""The kinds that Vulić et al. survey, as baselines. `training/baselines` has a module for each."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlptm_spark.kinds.base import Kind
from mlptm_spark.settings import baselines
from mlptm_spark.text.terminal_tables import as_label

if TYPE_CHECKING:
    from mlptm_spark.corpus.training_corpus import TrainingCorpus
    from mlptm_spark.model.encoder import Encoder
    from mlptm_spark.storage.drafts import Draft
    from mlptm_spark.storage.manifests import Manifest
    from mlptm_spark.storage.outputs import Output


@dataclass(frozen=True)
class Baseline(Kind):
    has_topic_counts: bool = False

    def train(self, corpus: TrainingCorpus, settings: Any, draft: Draft) -> Manifest:
        trainer = import_module(f"mlptm_spark.training.baselines.{self.name}")  # it loads numba
        return dict(trainer.train(corpus, settings, draft))

    def describe_training(self, manifest: Manifest) -> list[str]:
        lines = [f"{manifest['training']['end']:,} sweeps in {manifest['seconds']['total']:.1f} s."]
        if matched := manifest["counts"].get("matched_pairs"):
            lines.append(f"The matching has {matched:,} pairs.")
        for level, counts in manifest.get("sentence_pairs", {}).items():
            found = ", ".join(f"{n:,} {as_label(name)}" for name, n in counts.items() if n)
            lines.append(f"{level.capitalize()}: {found}.")
        return lines


class WeightedBaseline(Baseline):
    def open(self, output: Output) -> Encoder:
        from mlptm_spark.model.weighted_model import read_weighted_model

        return read_weighted_model(output)


class Lsi(Baseline):
    def open(self, output: Output) -> Encoder:
        from mlptm_spark.model.lsi_model import read_lsi_model

        return read_lsi_model(output)


KINDS = [
    WeightedBaseline("jointlda", baselines.EntrySettings),
    WeightedBaseline("muto", baselines.EntrySettings),
    WeightedBaseline("pclsa", baselines.PclsaSettings),
    Lsi("lsi"),
    Baseline("bitam", baselines.BitamSettings),
]
