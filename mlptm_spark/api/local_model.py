"""A model in this process: its topics, mixtures and translations, without Spark or Java."""

import logging
import os
from collections.abc import Iterable
from functools import cached_property
from math import log as ln
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.lexicon.word_measures import topic_tiles, word_id_blocks
from mlptm_spark.errors import InputError
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.kinds.opening import model_at
from mlptm_spark.model.encoder import Encoder, MixtureEncoder, require_mixtures
from mlptm_spark.model.model_folder import require_made_with
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.settings.base import AUTO, as_entries
from mlptm_spark.storage.arrow_locations import locate_for_reading
from mlptm_spark.storage.language_codes import matching_code
from mlptm_spark.storage.outputs import open_output
from mlptm_spark.vectors.divergence import jensen_shannon

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Texts = str | Iterable[str]

_FEW_TEXTS = 20  # fewer are quicker one by one
_TEXTS_AT_ONCE = 250


def load(path: PathLike, lexicon: PathLike | list[PathLike] | None = None) -> "LocalModel":
    """Open a model or refresh folder, and any lexicons made with it. Each may be a URL."""
    model, output = model_at(locate_for_reading(os.fspath(path)))
    forward = {}
    backward = {}
    for folder in as_entries(lexicon or []):
        saved = open_output(locate_for_reading(folder), "lexicon")
        require_made_with(saved, [output.manifest["fingerprint"]])
        columns = ["source_word", "target_word", "score"]
        if "directions" in saved.manifest:  # each is one part
            for part in filter(len, saved.parts("lexicon")):
                direction = (part["source_lang"][0].as_py(), part["target_lang"][0].as_py())
                forward[direction] = part.select(columns)
            continue
        source, target = saved.manifest["languages"]
        forward[source, target] = saved.table("lexicon").select(columns)
        weighted = saved.table("translations").filter(pc.field("source_lang") == target)
        backward[target, source] = weighted.select([*columns[:2], "weight"]).rename_columns(columns)
    # A lexicon made for a direction beats the reversal of one made for the other.
    return LocalModel(model, backward | forward, Presentation.of(model, output))


class LocalModel:
    """What `load` returns. Bad arguments raise InputError."""

    def __init__(
        self,
        model: Encoder,
        lexicons: dict[tuple[str, str], pa.Table],
        presentation: Presentation | None = None,
    ) -> None:
        self._model = model
        self._presentation = presentation or Presentation(model)
        self._lexicons = lexicons
        if changed := model.tokenizer.changed_libraries():
            log.warning("words may be divided otherwise than in training: %s", "; ".join(changed))

    def __repr__(self) -> str:
        topics = len(self.topic_ids)
        languages = ", ".join(self.languages)
        return f"<{self._model.kind} with {topics:,} topics in {languages}>"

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

        Each is a dict of `topic` (its id), `share` and `label`, and by language `labels`, `words`,
        `spellings`, `probabilities` and `phrases`.
        """
        return self._presentation.listing(_positive(top))

    def infer(self, texts: Texts, lang: str) -> np.ndarray:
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
        mixtures = np.zeros((len(listed), len(self._model.topic_ids)))

        def fill(first: int) -> None:
            part = slice(first, first + _TEXTS_AT_ONCE)
            mixtures[part] = self._mixtures(listed[part], lang)

        firsts = range(0, len(listed), _TEXTS_AT_ONCE)
        in_threads(fill, firsts, max(1, min(len(firsts), os.cpu_count() or 1)))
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
        self, text: Texts, other: Texts, lang: str, other_lang: str | None = None
    ) -> float | np.ndarray: ...
    def compare(
        self, text: Texts, other: Texts, lang: str, other_lang: str | None = None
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

    def _mixtures_to_compare(self, texts: Texts, lang: str) -> np.ndarray:
        """As `infer`, but a single text with no known word is an error."""
        if not isinstance(texts, str):
            return self.infer(texts, lang)
        mixture = self._mixture(texts, self._language(lang))
        if not mixture.any():
            raise InputError(f"{texts[:60]!r} has no {lang} word that the model knows.")
        return mixture

    def translate(
        self, word: str, source: str, target: str, top: int = 5
    ) -> list[tuple[str, float]]:
        """The word's `top` translations with their scores, best first.

        They come from the lexicon of these two languages. Without one, the words' topics are
        compared by the method `ti+cue`, which is much less accurate.
        """
        source = self._language(source)
        target = self._language(target)
        top = _positive(top)
        spelled = self._model.tokenizer.spelling(word.strip(), source)
        if spelled not in self._ids[source]:
            raise InputError(f"The model has no {source} word {word!r}.")
        if (pairs := self._lexicons.get((source, target))) is None:
            return self._by_topics((source, np.array([self._ids[source][spelled]])), target, top)
        found = pairs.filter(pc.field("source_word") == spelled).sort_by([("score", "descending")])
        if not len(found):
            log.warning("the %s-%s lexicon has no translation of %r", source, target, word)
        return [(row["target_word"], row["score"]) for row in found[:top].to_pylist()]

    def _by_topics(
        self, asked: tuple[str, np.ndarray], target: str, top: int
    ) -> list[tuple[str, float]]:
        model = require_mixtures(self._model, "translate without a lexicon")
        log.warning(
            "no lexicon for %s and %s: only topics link them, which is much less accurate. "
            "Make one with mlptm lexicon --corpus, and give it to load.",
            *(asked[0], target),
        )
        words = self._model.vocabulary.words_of(target)
        scores = np.concatenate(
            [
                next(topic_tiles(model, "ti+cue", None, top, asked, (target, ids)))[0]
                for ids in word_id_blocks(self._model, np.arange(len(words)))
            ]
        )
        best = np.argsort(-scores, kind="stable")[:top]
        return list(zip(words.take(best).to_pylist(), scores[best].tolist(), strict=True))

    def _mixtures(self, texts: list[str], lang: str) -> np.ndarray:
        if len(texts) < _FEW_TEXTS:
            return np.array([self._mixture(text, lang) for text in texts])
        model = self._model
        encoded = pa.array([text.encode(errors="replace") for text in texts], pa.string())
        counts = model.vocabulary.counts(lang, model.tokenizer.tokenize_batch(encoded, lang).words)
        mixtures = self._normalized(model.encode(lang, counts))
        mixtures[counts.sum(axis=1) == 0] = 0
        return mixtures

    def _normalized(self, weights: np.ndarray) -> np.ndarray:
        weights = weights.astype(np.float64)
        if isinstance(self._model, MixtureEncoder):
            weights /= np.maximum(weights.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
        return weights

    def _mixture(self, text: str, lang: str) -> np.ndarray:
        ids = self._ids[lang]
        words, _ = self._model.tokenizer.tokenize(text, lang)
        tokens = [ids[word] for word in words if word in ids]
        if not tokens:
            return np.zeros(len(self._model.topic_ids))
        return self._normalized(self._model.encode_document(lang, np.array(tokens, np.int32)))

    def _language(self, lang: str) -> str:
        """The model's own spelling of a language code, which it must have."""
        code = matching_code(str(lang).strip().lower(), self.languages)
        if code == AUTO:
            raise InputError(f"Give one of the languages {', '.join(self.languages)}, not auto.")
        self._model.require_languages([code], repr(self))
        return code

    @cached_property
    def _ids(self) -> dict[str, dict[str, int]]:
        """Word ids by language and word."""
        return {lang: self._model.vocabulary.ids_of(lang) for lang in self.languages}


def _positive(top: int) -> int:
    if top < 1:
        raise InputError(f"top should be at least 1, not {top}.")
    return top
