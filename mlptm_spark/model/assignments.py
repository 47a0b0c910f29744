"""From texts in memory to their mixtures, top topics and labels, row for row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import loky
import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.jit.threads import in_threads
from mlptm_spark.model.encoder import Encoder, MixtureEncoder, require_mixtures
from mlptm_spark.model.mixtures import shown_topics
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.settings.modelling import InferSettings
from mlptm_spark.storage import schemas
from mlptm_spark.text.languages.detection import declared_language, detected_languages

Result = TypeVar("Result")

_FEW_TEXTS = 20  # fewer are quicker one by one
_TEXTS_AT_ONCE = (250, 2000)  # the fewest that are worth a thread, and the most
_LEAST_BESIDE_HIDDEN = 0.1  # of a text, for a topic to stand in for its hidden top topic
_MIXTURE_MASS = InferSettings.default("mixture_mass")


class Texts(NamedTuple):
    texts: Sequence[str | None]
    langs: Sequence[str | None]  # as typed; where one declares nothing, the language is detected


class Counted(NamedTuple):
    """The texts of one of the model's languages."""

    lang: str
    rows: np.ndarray
    counts: csr_array  # (rows, word ids)
    lengths: np.ndarray  # in tokens, those of unknown words too


def in_parts(function: Callable[[Texts], Result], texts: Texts) -> list[Result]:
    """The function's results for consecutive parts, of which there is at least one."""
    size = len(texts.texts)
    fewest, most = _TEXTS_AT_ONCE
    if size <= fewest:
        return [function(texts)]
    cores = loky.cpu_count()
    step = min(max(size // (2 * cores), fewest), most)
    parts = (Texts(*(x[first : first + step] for x in texts)) for first in range(0, size, step))
    return in_threads(function, parts, cores)


def counted(model: Encoder, texts: Texts) -> Iterator[Counted]:
    """Texts that are missing, or in another language, are left out."""
    known = model.vocabulary.languages
    langs = [declared_language(cell, known) if cell else None for cell in texts.langs]
    present = [(row, text) for row, text in enumerate(texts.texts) if text]
    if unnamed := [(row, text) for row, text in present if not langs[row]]:
        found = detected_languages([text for _, text in unnamed], known)
        for (row, _), (lang, _) in zip(unnamed, found, strict=True):
            langs[row] = lang
    for lang in known:
        if own := [(row, text) for row, text in present if langs[row] == lang]:
            rows, strings = zip(*own, strict=True)
            yield Counted(lang, np.array(rows), *_counts(model, strings, lang))


def mixtures_of(model: Encoder, texts: Texts) -> np.ndarray:
    """(texts, topics). A text without a word that the model knows gets zeros."""
    mixtures = np.zeros((len(texts.texts), len(model.topic_ids)))
    for own in counted(model, texts):
        mixtures[own.rows] = _encoded(model, own)
    return mixtures


@dataclass(frozen=True)
class Assigner:
    """All that a worker needs to give rows their topics."""

    model: MixtureEncoder
    labels: pa.Array  # by column
    is_shown: np.ndarray
    _usual: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, presentation: Presentation) -> Self:
        model = require_mixtures(presentation.model, "transform")
        return cls(model, pa.array(presentation.main_labels, pa.string()), presentation.is_shown)

    def assign(self, texts: Texts) -> tuple[pa.RecordBatch, np.ndarray]:
        """Rows of `schemas.ASSIGNMENTS`, and the whole mixtures."""
        model = self.model
        mixtures = np.zeros((len(texts.texts), len(model.topic_ids)))
        known, fits = np.zeros((2, len(mixtures)))
        for own in counted(model, texts):
            mixtures[own.rows] = encoded = _encoded(model, own)
            known[own.rows] = _row_sums(own.counts, own.counts.data)
            fits[own.rows] = self._explained(own, encoded) / np.maximum(own.lengths, 1)
        starts, columns, weights = shown_topics(
            model, mixtures, known, self.is_shown, _MIXTURE_MASS
        )
        top = np.append(weights, 0)[starts[:-1]]
        is_faint = top < np.minimum(_LEAST_BESIDE_HIDDEN, mixtures.max(axis=1) / 2)
        firsts = pa.array(starts[:-1], mask=(np.diff(starts) == 0) | is_faint)
        ids = pa.array(model.topic_ids[columns], pa.int32())
        shares = pa.array(weights, pa.float64())
        is_blank = np.array([not text or text.isspace() for text in texts.texts], bool)
        tops = (ids.take(firsts), self.labels.take(columns).take(firsts), shares.take(firsts))
        lists = (pa.ListArray.from_arrays(starts, x) for x in (ids, shares))
        cells = [*tops, pa.array(fits, mask=is_blank), *lists]
        return pa.RecordBatch.from_arrays(cells, schema=schemas.ASSIGNMENTS), mixtures

    def _explained(self, own: Counted, mixtures: np.ndarray) -> np.ndarray:
        """Each text's tokens, each by the share of its probability that its topics add.

        A word that is as likely in any text counts 0, and one that they make far likelier 1.
        """
        if own.lang not in self._usual:
            words = csr_array(np.ones((1, own.counts.shape[1])))
            overall = self.model.topic_shares[None]
            self._usual[own.lang] = self.model.token_probabilities(own.lang, words, overall)
        chances = self.model.token_probabilities(own.lang, own.counts, mixtures)
        added = 1 - self._usual[own.lang][own.counts.indices] / np.maximum(chances, 1e-300)
        return _row_sums(own.counts, own.counts.data * np.maximum(added, 0))


def _counts(model: Encoder, texts: Sequence[str], lang: str) -> tuple[csr_array, np.ndarray]:
    if len(texts) >= _FEW_TEXTS:
        encoded = pa.array([text.encode(errors="replace") for text in texts], pa.string())
        tokenized = model.tokenizer.tokenize_batch(encoded, lang)
        return model.vocabulary.counts(lang, tokenized.words), tokenized.lengths
    ids = model.vocabulary.ids_of(lang)
    split = [model.tokenizer.tokenize(text, lang)[0] for text in texts]
    tokens = (np.array([ids[x] for x in words if x in ids], np.int32) for words in split)
    words, counts = zip(*(np.unique(own, return_counts=True) for own in tokens), strict=True)
    starts = np.cumsum([0, *map(len, words)], dtype=np.int32)
    cells = (np.concatenate(counts), np.concatenate(words), starts)
    return csr_array(cells, shape=(len(texts), len(ids))), np.array(list(map(len, split)))


def _encoded(model: Encoder, own: Counted) -> np.ndarray:
    weights = model.encode(own.lang, own.counts).astype(np.float64)
    weights[np.diff(own.counts.indptr) == 0] = 0
    if isinstance(model, MixtureEncoder):
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return weights


def _row_sums(counts: csr_array, by_cell: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return np.bincount(rows, by_cell, counts.shape[0])
