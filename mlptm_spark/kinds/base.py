"""What every kind of model brings: its settings, its trainer, and a way to open its encoder."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlptm_spark.settings.modelling import CommonTrainSettings

if TYPE_CHECKING:
    from mlptm_spark.corpus.training_corpus import TrainingCorpus
    from mlptm_spark.model.encoder import Encoder
    from mlptm_spark.storage.drafts import Draft
    from mlptm_spark.storage.manifests import Manifest
    from mlptm_spark.storage.outputs import Output


@dataclass(frozen=True)
class Kind(ABC):
    """A kind of model.

    Every command imports each kind's module, so import Spark and numba only inside methods.
    """

    name: str
    # Its fields become options of `train`.
    settings: type[CommonTrainSettings] = CommonTrainSettings
    has_topic_counts: bool = True  # whether counts of words are the whole model, as a report needs

    @abstractmethod
    def train(self, corpus: TrainingCorpus, settings: Any, draft: Draft) -> Manifest:
        """Write the model's tables to the draft, and return the kind's part of the manifest.

        `settings` is an instance of `self.settings`. Number the topics from its `first_new_topic`
        upward. The job adds the vocabulary and the tokenizer.
        """

    def open(self, output: Output) -> Encoder:
        """This default reads what `write_topic_model` wrote."""
        from mlptm_spark.model.topic_tables import read_topic_model

        return read_topic_model(output)

    def describe_training(self, manifest: Manifest) -> list[str]:
        """Further lines for `train` to print."""
        return []
