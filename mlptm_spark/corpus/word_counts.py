"""Counting words, and choosing each language's vocabulary."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from math import inf
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.general_words import COMMON_SHARE, is_general
from mlptm_spark.corpus.selection import CountsByLanguage
from mlptm_spark.engine.batches import (
    Batches,
    joined,
    only,
    regrouped,
    with_columns,
)
from mlptm_spark.errors import InputError
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage import schemas
from mlptm_spark.strings.keys import KeyNumbers, first_places, string_keys
from mlptm_spark.strings.spans import Spans
from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.text.masking import masked_words
from mlptm_spark.text.words.tokenizer import Tokenizer

KEPT = "kept"
_TOO_COMMON = ("above_max_df", "too_general")
_NAMED_WORDS = 1000  # of those, in a manifest
_COUNTS = pa.schema(
    [(name, pa.string()) for name in ("lang", "word", "stem")]
    + [(name, pa.int64()) for name in ("count", "doc_count")]
)
_COMMONEST_FIRST = [("count", "descending"), ("word", "ascending")]
_TOKENS_PER_PLACE = 5_000_000
_LARGE_PRIME = 2**31 - 1  # so that all of a key's bytes decide its place


class WordLimits(NamedTuple):
    min_df: int
    max_df: dict[str, float]  # by language
    max_words: int | None
    drops_general: bool

    @classmethod
    def of(cls, settings: PrepareSettings, tokenizer: Tokenizer) -> Self:
        """Where there are no stop words, `--max-df` must do their work."""
        max_df = {
            lang: settings.max_df or (0.8 if tokenizer.stopwords.get(lang) else 0.5)
            for lang in settings.input
        }
        is_asked = settings.max_df or "none" in settings.stopwords
        drops_general = tokenizer.judges_passages and not is_asked
        return cls(settings.min_df, max_df, settings.max_words, drops_general)


def choose_words(
    training: Batches, lengths: dict[str, Counter[int]], tokenizer: Tokenizer, limits: WordLimits
) -> tuple[pa.Table, CountsByLanguage, dict[str, str]]:
    """The table `vocabulary`, how many words got each verdict, and those that were too common.

    `lengths` says, by language, how many of the `training` documents have each length.
    """
    tokens = sum(length * count for own in lengths.values() for length, count in own.items())
    sizes = {lang: own.total() for lang, own in lengths.items()}
    counts = training.map(partial(_count, tokenizer))
    places = max(training.runner.slots, tokens // _TOKENS_PER_PLACE)
    by_stem = regrouped(counts, _COUNTS, partial(_place_of_stem, places), places)
    found = by_stem.flat_map(partial(_candidates, sizes, limits, tokenizer.stemmed)).collect()
    candidates = joined((own for own, _ in found), _COUNTS)
    verdicts: CountsByLanguage = defaultdict(Counter)
    for (lang, verdict), count in sum((x for _, x in found), Counter[tuple[str, str]]()).items():
        verdicts[lang][verdict] = count
    kept = []
    common = {}
    for lang in sorted(sizes):
        words = only(candidates, lang=lang).sort_by(_COMMONEST_FIRST)
        own = _verdicts(words, lengths[lang], limits.max_df[lang], limits)
        verdicts[lang].update(own.tolist())
        if not (found_here := verdicts[lang])[KEPT]:
            raise InputError(
                f"No {lang} word is left. In {sizes[lang]:,} articles, "
                f"{found_here['below_min_df']:,} words are below --min-df {limits.min_df} and "
                f"{found_here['above_max_df']:,} above --max-df {limits.max_df[lang]}. "
                "For a small corpus try --min-df 1 --max-df 1.0."
            )
        kept.append(with_columns(words.filter(own == KEPT), word_id=np.arange(found_here[KEPT])))
        too_common = words["word"].filter(np.isin(own, _TOO_COMMON))[:_NAMED_WORDS]
        common[lang] = " ".join(masked_words(too_common).to_pylist())
    return pa.Table.from_batches([joined(kept, schemas.VOCABULARY)]), verdicts, common


def _place_of_stem(places: int, counts: pa.RecordBatch) -> np.ndarray:
    return np.asarray(string_keys(*Spans.of(counts["stem"])) % _LARGE_PRIME % places, np.int32)


def _candidates(
    sizes: dict[str, int], limits: WordLimits, stemmed: frozenset[str], counts: pa.RecordBatch
) -> Iterator[tuple[pa.RecordBatch, Counter[tuple[str, str]]]]:
    """Each language's words that the driver must judge, and the others' numbers by verdict.

    A stem is shown as its commonest word.
    """
    for lang, size in sizes.items():
        words = _summed(only(counts, lang=lang), "word")
        if lang in stemmed:
            words = _summed(words.sort_by(_COMMONEST_FIRST), "stem")
        often = words.filter(np.asarray(words["doc_count"]) >= limits.min_df).sort_by(
            _COMMONEST_FIRST
        )
        # Such a word is kept if there is room, so the driver needs no more of them than would fit.
        is_plain = (
            np.asarray(often["doc_count"]) < min(COMMON_SHARE, limits.max_df[lang]) * size - 1
        )
        is_beyond = is_plain & (np.cumsum(is_plain) > (limits.max_words or inf))
        dropped = {
            "below_min_df": len(words) - len(often),
            "beyond_max_words": int(is_beyond.sum()),
        }
        yield often.filter(~is_beyond), Counter({(lang, x): count for x, count in dropped.items()})


def _summed(counts: pa.RecordBatch, key: str) -> pa.RecordBatch:
    """Each key's first row, with the sums of all its rows."""
    numbers = KeyNumbers()
    own = numbers.add(string_keys(*Spans.of(counts[key])))
    sums = {x: np.bincount(own, counts[x]).astype(np.int64) for x in ("count", "doc_count")}
    return with_columns(counts.take(first_places(own, numbers.size)), **sums)


def _verdicts(
    words: pa.RecordBatch, lengths: Counter[int], max_df: float, limits: WordLimits
) -> np.ndarray:
    """Of one language's words, the commonest first."""
    documents = np.asarray(words["doc_count"])
    is_above = documents / lengths.total() > max_df
    general = is_general(np.asarray(words["count"]), documents, lengths) & limits.drops_general
    is_beyond = np.cumsum(~is_above & ~general) > (limits.max_words or inf)
    reasons = [*_TOO_COMMON, "beyond_max_words"]
    return np.select([is_above, general, is_beyond], reasons, KEPT)


def _count(tokenizer: Tokenizer, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Count each word's tokens and documents in one batch.

    With stemming, a stem's document count goes to just one of its words, so that the sum over its
    words is right.
    """
    batches = []
    for lang in batch["lang"].unique().to_pylist():
        tokens = Tokens.split(only(batch.select(["lang", "words"]), lang=lang)["words"])
        size = len(tokens.words)
        stems = tokens.words
        by_stem = tokens
        if lang in tokenizer.stemmed:
            stems = pa.array(tokenizer.stems(tokens.words.to_pylist(), lang), pa.string())
            by_stem = tokens.renumbered(np.asarray(pc.index_in(stems, stems)), stems)
        counts = (np.bincount(x, minlength=size) for x in (tokens.codes, by_stem.counts().indices))
        columns = [pa.repeat(lang, size), tokens.words, stems, *counts]
        batches.append(pa.record_batch(columns, schema=_COUNTS))
    return joined(batches, _COUNTS)
