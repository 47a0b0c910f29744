"""Which topics a run's seeds steer, and the curation of the model that it gives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.curation import EVERY_LANGUAGE, Curation
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.storage.input_paths import find_one_file
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.guidance.seed_words import SeedWords, read_seed_words
from mlptm_spark.training.warm_start.earlier_model import EarlierModel


@dataclass(frozen=True)
class Steering:
    curation: Curation  # the earlier model's, with the seeded topics and their labels
    seeds: SeedWords | None = None

    @classmethod
    def of(
        cls, settings: AnyGibbsSettings, corpus: TrainingCorpus, earlier: EarlierModel | None
    ) -> Self:
        curation = Curation.of(earlier.output.manifest) if earlier else Curation()
        if not settings.seed_words:
            return cls(curation)
        file = find_one_file(corpus.runner.spark, settings.seed_words, "--seed-words")
        seeds = read_seed_words(file, corpus)
        topic_count = len(earlier.topics) if earlier else min(settings.topic_counts)
        known = {name: topic for name, topic in curation.seeded.items() if name in seeds.words}
        if len(seeds.words) - len(known) + len(set(known.values())) > topic_count:
            raise InputError(
                f"{file} seeds {len(seeds.words):,} topics, and the model has {topic_count:,}. "
                "Raise --topics."
            )
        if earlier:
            ids = _topics_of_earlier(seeds, known, earlier, {*curation.labels, *curation.hidden})
        else:
            ids = {name: settings.first_new_topic + n for n, name in enumerate(seeds.words)}
        new = {topic: {EVERY_LANGUAGE: name} for name, topic in ids.items() if name not in known}
        hidden = curation.hidden.difference(new)
        curation = replace(curation, labels={**curation.labels, **new}, hidden=hidden, seeded=ids)
        return cls(curation, seeds)

    def manifest_entries(self, topic_ids: np.ndarray) -> Manifest:
        unknown = {"unknown_seeds": self.seeds.unknown} if self.seeds and self.seeds.unknown else {}
        return self.curation.restricted_to(topic_ids.tolist()).manifest_entry() | unknown


def _topics_of_earlier(
    seeds: SeedWords, known: dict[str, int], earlier: EarlierModel, edited: set[int]
) -> dict[str, int]:
    """New seeds steer the free topic that had most of their tokens, or else the smallest.

    An `edited` topic is taken only if no other is free.
    """
    new = {name: earlier.old_index[own] for name, own in seeds.words.items() if name not in known}
    old = earlier.old_vocabulary
    tokens = {name: -earlier.topics["tokens"].to_numpy() * 1e-12 for name in new}
    parts = (
        earlier.output.parts("topic_words", ["lang", "word_id", "topic", "count"]) if new else ()
    )
    for part in parts:
        words = old.starts[old.language_indices(part["lang"])] + part["word_id"].to_numpy()
        for name, indices in new.items():
            own = pc.filter(part, np.isin(words, indices))
            columns = np.searchsorted(earlier.topic_ids, own["topic"].to_numpy())
            np.add.at(tokens[name], columns, own["count"].to_numpy())
    ids = dict(known)
    for name in sorted(new, key=lambda name: -tokens[name].max()):
        is_taken = np.isin(earlier.topic_ids, list(ids.values()))
        tokens[name] -= np.isin(earlier.topic_ids, list(edited)) * (tokens[name].max() + 1)
        ids[name] = int(earlier.topic_ids[np.where(is_taken, -np.inf, tokens[name]).argmax()])
    return {name: ids[name] for name in seeds.words}
