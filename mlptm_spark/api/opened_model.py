"""What a model answers from memory: its topics, its charts, and the mixtures of texts."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import cached_property, partial
from math import log as ln
from typing import Any, overload

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from mlptm_spark.api.rows import Names, Rows
from mlptm_spark.api.spark_ml.shipping import Shipper
from mlptm_spark.errors import InputError
from mlptm_spark.model.assignments import Assigner, Texts, in_parts, mixtures_of
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.settings.base import AUTO
from mlptm_spark.storage.language_codes import matching_code
from mlptm_spark.storage.outputs import Output
from mlptm_spark.text.languages.detection import declared_language
from mlptm_spark.vectors.divergence import jensen_shannon

log = logging.getLogger(__name__)

Strings = str | Iterable[str]

_SHOWN_TOPICS = 50  # in a notebook
_ORDER = "mlptm order"


class OpenedModel:
    def __init__(self, model: Encoder, output: Output) -> None:
        self._model = model
        self._manifest = output.manifest
        self._presentation = Presentation.of(model, output)

    def __repr__(self) -> str:
        topics = len(self.topic_ids)
        languages = ", ".join(self.languages)
        return f"<{self._model.kind} with {topics:,} topics in {languages}>"

    def _repr_html_(self) -> str:
        table = self.topic_table()
        shown = table.head(_SHOWN_TOPICS).to_html(
            index=False, formatters={"share": "{:.1%}".format}
        )
        more = f" The {_SHOWN_TOPICS} largest:" * (len(table) > _SHOWN_TOPICS)
        # The classes keep a notebook from reading text between dollar signs as a formula.
        classes = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><p>{repr(self)[1:-1]}.{more}</p>{shown}</div>'

    @property
    def languages(self) -> tuple[str, ...]:
        """The model's language codes."""
        return self._model.vocabulary.languages

    @property
    def topic_ids(self) -> np.ndarray:
        """The topic of each column of a mixture. Ids may have gaps."""
        return self._model.topic_ids.copy()

    def topics(self, top: int = 10) -> list[dict[str, Any]]:
        """The topics that are not hidden, largest first, with their `top` words.

        Each is a dict of `topic` (its id), `share`, `label`, `stability` and `parent`, and by
        language `labels`, `words`, `spellings`, `probabilities` and `phrases`.
        """
        return self._presentation.listing(positive(top))

    def topic_table(self, top: int = 10) -> Any:
        """The same in pandas: `topic`, `label`, `share`, and `words` or each `words_LANG`.

        A model that has them also gives `stability` and `parent`.
        """
        import pandas as pd

        shown = self._presentation
        names = ["topic", "label", "share"]
        names += ["stability"] * bool(shown.stability) + ["parent"] * bool(shown.curation.parents)

        def row(own: dict[str, Any]) -> dict[str, Any]:
            words = own["spellings"]
            named = {"words" + f"_{x}" * (len(words) > 1): ", ".join(words[x]) for x in words}
            return {name: own[name] for name in names} | named

        table = pd.DataFrame(map(row, self.topics(top)))
        return table.astype({"parent": "Int32"}) if "parent" in names else table

    def transform(self, data: Any, text: Names | None = None, lang: str | None = None) -> Any:
        """The table with the columns `topic`, `label`, `weight`, `fit`, `topics`, `weights`.

        A list gives a table of pandas. A column of yours with one of those names becomes
        `input_NAME`. A row without known words, or in another language, has a null topic.
        """
        rows = self._rows(data, text, lang)
        if rows.spark:
            from mlptm_spark.api.spark_ml.columns import with_assignments  # it loads Spark

            return with_assignments(rows, self._shipper.on_workers(rows.spark))
        assigner = self._shipper.assigner
        results = pa.Table.from_batches(in_parts(lambda x: assigner.assign(x)[0], rows.texts()))
        if without := results["topic"].null_count:
            log.warning(
                "%s of %s rows have no topic: they are empty, in another language than %s, or have "
                "no known word%s",
                *(f"{without:,}", f"{len(results):,}", " or ".join(self.languages)),
                " outside the hidden topics" * bool(self._presentation.curation.hidden),
            )
        return rows.with_results(results)

    def typical(self, data: Any, topic: int | str, top: int = 10, **columns: Any) -> Any:
        """The `top` rows of `transform` that have this topic, by weight times fit."""
        if not self._presentation.is_shown[self._column(topic)]:
            raise InputError(f"The topic {topic!r} is hidden. Call show first.")
        topic = self._id(topic)
        rows = nw.from_native(self.transform(data, **columns)).filter(nw.col("topic") == topic)
        scored = rows.with_columns((nw.col("weight") * nw.col("fit")).alias(_ORDER))
        return scored.sort(_ORDER, descending=True).head(positive(top)).drop(_ORDER).to_native()

    def unexplained(self, data: Any, top: int = 10, **columns: Any) -> Any:
        """The `top` rows of `transform` with the lowest fit, but for empty ones."""
        rows = nw.from_native(self.transform(data, **columns))
        return rows.drop_nulls("fit").sort("fit").head(positive(top)).to_native()

    def perplexity(self, data: Any, text: Names | None = None, lang: str | None = None) -> float:
        """Of the texts' known words, each half given the other half. Lower is better."""
        from mlptm_spark.evaluation.perplexity import text_scores

        rows = self._rows(data, text, lang)
        if rows.spark:
            from mlptm_spark.api.spark_ml.columns import summed_scores  # it loads Spark

            likelihood, tokens = summed_scores(rows, self._shipper.on_workers(rows.spark))
        else:
            score = partial(text_scores, require_mixtures(self._model, "perplexity"))
            likelihood, tokens = np.vstack(in_parts(score, rows.texts())).sum(axis=0)
        if not tokens:
            raise InputError("No text has a word that the model knows.")
        return float(np.exp(-likelihood / tokens))

    def infer(self, texts: Strings, lang: str) -> np.ndarray:
        """A row of topic weights for each text, or one row for a single string.

        A text with no word that the model knows gets zeros.
        """
        lang = self._language(lang)
        listed = (
            list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        )
        for number, text in enumerate(listed):
            if not isinstance(text, str):
                raise InputError(f"Text {number} is {text!r:.60}, not a string.")
        mixtures = self._mixtures_of(Texts(listed, [lang] * len(listed)))
        if len(blank := np.flatnonzero(~mixtures.any(axis=1))):
            log.warning(
                "%s of %s %s texts, such as %r, have no word that the model knows: "
                "their weights are 0",
                *(f"{len(blank):,}", f"{len(listed):,}", lang, listed[blank[0]][:60]),
            )
        return mixtures[0] if isinstance(texts, str) else mixtures

    @overload
    def compare(self, text: str, other: str, lang: str, other_lang: str | None = None) -> float: ...
    @overload
    def compare(
        self, text: Strings, other: Strings, lang: str, other_lang: str | None = None
    ) -> float | np.ndarray: ...
    def compare(
        self, text: Strings, other: Strings, lang: str, other_lang: str | None = None
    ) -> float | np.ndarray:
        """The similarity of two texts, from 0 to 1.

        It is 1 minus the Jensen-Shannon divergence of their mixtures, with base-2 logarithms. If
        `text` or `other` is a list, the result is a vector; if both are, it is a matrix. A text in
        a list gets NaN if the model knows none of its words.
        """
        require_mixtures(self._model, "compare")
        left = self._mixtures_to_compare(text, lang)
        right = self._mixtures_to_compare(other, other_lang or lang)
        rows, columns = np.atleast_2d(left, right)
        similarities = np.full((len(rows), len(columns)), np.nan)
        known = columns.any(axis=1)
        for row in np.flatnonzero(rows.any(axis=1) & known.any()):
            similarities[row, known] = 1 - jensen_shannon(rows[row], columns[known]) / ln(2)
        shaped = similarities.clip(0, 1).reshape(left.shape[:-1] + right.shape[:-1])
        return shaped if shaped.ndim else float(shaped)

    def topic_chart(self, top: int = 30) -> Any:
        """A Bokeh figure of the `top` topics' shares."""
        from mlptm_spark.api.charts import bar_chart  # it loads Bokeh

        listed = self.topics(1)[: positive(top)]
        names = [f"{own['topic']} {own['label']}" for own in listed]
        return bar_chart("Topics", names, [own["share"] for own in listed])

    def word_chart(self, topic: int | str, lang: str | None = None, top: int = 15) -> Any:
        """A Bokeh figure of a topic's `top` words, by default in the first language."""
        from mlptm_spark.api.charts import bar_chart

        lang = self._language(lang or self.languages[0])
        column = self._column(topic)
        ids, shares = self._model.top_words(lang, positive(top))[column]
        title = f"{self._id(topic)} {self._presentation.labels(lang)[column]}"
        return bar_chart(title, self._presentation.spellings(lang).take(ids).to_pylist(), shares)

    def map_chart(self) -> Any:
        """A Bokeh figure of the report's map, on which near topics share words."""
        from mlptm_spark.api.charts import map_chart
        from mlptm_spark.reporting.report.topic_map import topic_cosines, topic_map

        if not isinstance(model := self._model, TopicModel):
            raise InputError(f"A model of the kind {model.kind} has no map.")
        shown = np.flatnonzero(self._presentation.is_shown)
        names = [f"{model.topic_ids[k]} {self._presentation.main_labels[k]}" for k in shown]
        positions = topic_map(topic_cosines(model.counts[:, shown])).positions
        return map_chart(positions, names, model.topic_shares[shown])

    def training_chart(self, topics: bool = False) -> Any:
        """A Bokeh figure of the log-likelihood by sweep, or of the number of `topics` in use."""
        from mlptm_spark.api.charts import training_chart

        if not (history := self._manifest.get("training", {}).get("history")):
            raise InputError(f"A model of the kind {self._model.kind} has no such curve.")
        return training_chart(history, "topics" if topics else "log_likelihood")

    @cached_property
    def _shipper(self) -> Shipper:
        return Shipper(Assigner.of(self._presentation))

    def _rows(self, data: Any, text: Names | None, lang: str | None) -> Rows:
        rows = Rows.of(data, text, lang, self._manifest.get("columns", {}))
        rows.lang = rows.lang and self._language(rows.lang)
        return rows

    def _mixtures(self, data: Any) -> np.ndarray:
        return self._mixtures_of(self._rows(data, None, None).texts())

    def _mixtures_of(self, texts: Texts) -> np.ndarray:
        return np.vstack(in_parts(partial(mixtures_of, self._model), texts))

    def _mixtures_to_compare(self, texts: Strings, lang: str) -> np.ndarray:
        """As `infer`, but a single text with no known word is an error."""
        if not isinstance(texts, str):
            return self.infer(texts, lang)
        (mixture,) = self._mixtures_of(Texts([texts], [self._language(lang)]))
        if not mixture.any():
            raise InputError(f"{texts[:60]!r} has no {lang} word that the model knows.")
        return np.asarray(mixture)

    def _id(self, topic: Any) -> Any:
        """A label stands for its topic, if only one has it."""
        named = [k for k, label in enumerate(self._presentation.main_labels) if label == topic]
        return int(self._model.topic_ids[named[0]]) if len(named) == 1 else topic

    def _column(self, topic: int | str) -> int:
        if (topic := self._id(topic)) not in (ids := self._model.topic_ids.tolist()):
            raise InputError(f"The model has no topic {topic!r}. topic_table() lists their ids.")
        return int(ids.index(topic))

    def _language(self, lang: str) -> str:
        """The model's own spelling of a language code, which it must have."""
        code = matching_code(str(lang).strip().lower(), self.languages)
        if code == AUTO:
            raise InputError(f"Give one of the languages {', '.join(self.languages)}, not auto.")
        code = code if code in self.languages else declared_language(code, self.languages) or code
        self._model.require_languages([code], repr(self))
        return code


def positive(top: int) -> int:
    if top < 1:
        raise InputError(f"top should be at least 1, not {top}.")
    return top
