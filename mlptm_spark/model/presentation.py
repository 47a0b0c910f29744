"""A model as people see it: usual spellings, phrases, labels, and no hidden topic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.model.curation import EVERY_LANGUAGE, Curation
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.labelling import Term, label, relevant_words, topic_phrases
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import read_stability
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output
from mlptm_spark.text.masking import masked_words

_WORDS_IN_LABEL = 3  # for a kind without counts
STABLE = 0.66  # the least stability of a topic that we call stable


@dataclass(frozen=True)
class Presentation:
    """Lists and arrays follow the model's columns, hidden topics included."""

    model: Encoder
    curation: Curation = field(default_factory=Curation)
    # The model's `vocabulary` and `phrases`. One from an older corpus has only the first.
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    stability: Mapping[int, float] = field(default_factory=dict)  # by id, where it is known

    @classmethod
    def of(cls, model: Encoder, output: Output) -> Self:
        names = ("vocabulary", "phrases") if output.has("phrases") else ()
        tables = {name: output.table(name) for name in names}
        return cls(model, Curation.of(output.manifest), tables, read_stability(output))

    @cached_property
    def is_shown(self) -> np.ndarray:
        return ~np.isin(self.model.topic_ids, list(self.curation.hidden))

    def spellings(self, lang: str) -> pa.Array:
        """By word id. Not every tokenizer keeps addresses and credentials from being words."""
        if not self.tables:
            return masked_words(self.model.vocabulary.words_of(lang))
        return masked_words(self._words(lang)["spelling"].combine_chunks())

    def forms(self, lang: str) -> list[list[str]]:
        """By word id, the other words of its stem that the corpus has; empty if not known."""
        return list(self._words(lang)["forms"].to_pylist()) if self.tables else []

    def phrases(self, lang: str) -> list[list[Term]]:
        if lang not in self._phrases:
            model = self.model
            table = self.tables.get("phrases", schemas.PHRASES.empty_table())
            table = table.filter(pc.field("lang") == lang)
            texts = table["phrase"].combine_chunks()
            table = table.filter(pc.equal(masked_words(texts), texts))
            self._phrases[lang] = [[] for _ in model.topic_ids]
            if isinstance(model, TopicModel) and len(table):
                counts = model.counts[model.vocabulary.span(lang)]
                self._phrases[lang] = topic_phrases(counts, table)
        return self._phrases[lang]

    def labels(self, lang: str) -> list[str]:
        """The user's, and for other topics ones that are drawn from the corpus."""
        if lang not in self._labels:
            given = (self.curation.label(topic, lang) for topic in self.model.topic_ids.tolist())
            pairs = zip(given, self._drawn_labels(lang), strict=True)
            self._labels[lang] = [own or drawn for own, drawn in pairs]
        return self._labels[lang]

    @cached_property
    def main_labels(self) -> list[str]:
        """Where there is room for one: the user's, or else the English or the first language's."""
        languages = sorted(self.model.vocabulary.languages, key=lambda lang: lang != "en")
        chosen = []
        for column, topic in enumerate(self.model.topic_ids.tolist()):
            given = self.curation.labels.get(topic, {})
            own = (given[lang] for lang in (EVERY_LANGUAGE, *languages) if lang in given)
            drawn = (self.labels(lang)[column] for lang in languages)
            chosen.append(next(own, None) or next(filter(None, drawn), ""))
        return chosen

    def listing(self, top: int) -> list[dict[str, Any]]:
        """Each topic that is not hidden, the largest first."""
        model = self.model
        languages = model.vocabulary.languages
        best = {lang: model.top_words(lang, top) for lang in languages}
        words = {lang: model.vocabulary.words_of(lang) for lang in languages}
        spellings = {lang: self.spellings(lang) for lang in languages}
        shares = model.topic_shares
        return [
            {
                "topic": int(model.topic_ids[k]),
                "share": round(float(shares[k]), 6),
                "label": self.main_labels[k],
                "stability": self.stability.get(int(model.topic_ids[k])),
                "parent": self.curation.parents.get(int(model.topic_ids[k])),
                "labels": {x: self.labels(x)[k] for x in languages},
                "words": {x: words[x].take(best[x][k][0]).to_pylist() for x in languages},
                "spellings": {x: spellings[x].take(best[x][k][0]).to_pylist() for x in languages},
                "probabilities": {x: best[x][k][1].round(6).tolist() for x in languages},
                "phrases": {x: [term.text for term in self.phrases(x)[k]] for x in languages},
            }
            for k in np.argsort(-shares, kind="stable")
            if self.is_shown[k]
        ]

    def label_table(self) -> pa.Table:
        """The table `topic_labels`."""
        rows = [
            {
                "topic": self.model.topic_ids[k],
                "lang": lang,
                "label": self.labels(lang)[k],
                "phrases": [term.text for term in self.phrases(lang)[k]],
            }
            for k in np.flatnonzero(self.is_shown)
            for lang in self.model.vocabulary.languages
        ]
        return pa.Table.from_pylist(rows, schemas.TOPIC_LABELS)

    def _words(self, lang: str) -> pa.Table:
        return self.tables["vocabulary"].filter(pc.field("lang") == lang).sort_by("word_id")

    def _drawn_labels(self, lang: str) -> list[str]:
        model = self.model
        spellings = self.spellings(lang)
        if not isinstance(model, TopicModel):
            best = model.top_words(lang, _WORDS_IN_LABEL)
            return [", ".join(spellings.take(ids).to_pylist()) for ids, _ in best]
        words = relevant_words(model.counts[model.vocabulary.span(lang)], spellings)
        folded = model.vocabulary.words_of(lang)
        return [label(*terms, folded) for terms in zip(words, self.phrases(lang), strict=True)]

    @cached_property
    def _phrases(self) -> dict[str, list[list[Term]]]:
        return {}

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        return {}
