"""Counting words, and choosing each language's vocabulary."""

from collections import Counter, defaultdict
from functools import partial
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.corpus.general_words import COMMON_SHARE, is_general
from mlptm_spark.corpus.selection import CountsByLanguage
from mlptm_spark.engine.batches import (
    Batches,
    by_key,
    joined,
    key_numbers,
    only,
    ranked_within,
    summed,
    with_columns,
)
from mlptm_spark.errors import InputError
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage import schemas
from mlptm_spark.strings.tokens import Tokens
from mlptm_spark.text.words.tokenizer import Tokenizer

KEPT = "kept"
_COUNTS = pa.schema(
    [(name, pa.string()) for name in ("lang", "word", "stem")]
    + [(name, pa.int64()) for name in ("count", "doc_count")]
)


_TOKENS_PER_PLACE = 20_000_000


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
) -> tuple[pa.Table, CountsByLanguage]:
    """The table `vocabulary`, and how many words got each verdict.

    `lengths` says, by language, how many of the `training` documents have each length.
    """
    tokens = sum(length * count for own in lengths.values() for length, count in own.items())
    sizes = {lang: own.total() for lang, own in lengths.items()}
    counts = training.map(partial(_count, tokenizer))
    by_stem = by_key(counts, _COUNTS, ["lang", "stem"], 1 + tokens // _TOKENS_PER_PLACE)
    found = by_stem.map(partial(_candidates, sizes, limits)).collect()
    candidates = joined((own for own, _ in found), _COUNTS)
    verdicts: CountsByLanguage = defaultdict(Counter)
    for (lang, verdict), count in sum((dropped for _, dropped in found), Counter()).items():
        verdicts[lang][verdict] = count
    kept = []
    for lang in sorted(sizes):
        words = only(candidates, lang=lang).sort_by(
            [("count", "descending"), ("word", "ascending")]
        )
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
    return pa.Table.from_batches([joined(kept, schemas.VOCABULARY)]), verdicts


def _candidates(
    sizes: dict[str, int], limits: WordLimits, counts: pa.RecordBatch
) -> tuple[pa.RecordBatch, Counter[tuple[Any, ...]]]:
    """The words that the driver must judge, and the others' numbers by language and verdict.

    A stem is shown as its commonest word.
    """
    order = {"count": "descending", "word": "ascending"}
    words = summed(counts, ["lang", "stem", "word"], "count", "doc_count")
    words, ranks = ranked_within(words, ["lang", "stem"], **order)
    stems = key_numbers(words, "lang", "stem")
    sums = {x: np.bincount(stems, words[x]).astype(np.int64) for x in ("count", "doc_count")}
    words, ranks = ranked_within(with_columns(words.filter(ranks == 0), **sums), ["lang"], **order)
    documents = np.asarray(words["doc_count"])
    common = {lang: min(COMMON_SHARE, limits.max_df[lang]) * size for lang, size in sizes.items()}
    is_rare = documents < limits.min_df
    # Such a word is kept if there is room, so the driver needs no more of them than would fit.
    is_plain = ~is_rare & (documents < [common[lang] - 1 for lang in words["lang"].to_pylist()])
    before: np.ndarray = np.cumsum(is_plain) - is_plain
    is_beyond = is_plain & (
        before - before[np.arange(len(words)) - ranks] >= (limits.max_words or inf)
    )
    dropped = Counter[tuple[Any, ...]]()
    for verdict, holds in (("below_min_df", is_rare), ("beyond_max_words", is_beyond)):
        dropped.update((lang, verdict) for lang in words["lang"].filter(holds).to_pylist())
    return words.filter(~is_rare & ~is_beyond), dropped


def _verdicts(
    words: pa.RecordBatch, lengths: Counter[int], max_df: float, limits: WordLimits
) -> np.ndarray:
    """Of one language's words, the commonest first."""
    documents = np.asarray(words["doc_count"])
    is_above = documents / lengths.total() > max_df
    general = is_general(np.asarray(words["count"]), documents, lengths) & limits.drops_general
    is_beyond = np.cumsum(~is_above & ~general) > (limits.max_words or inf)
    reasons = ["above_max_df", "too_general", "beyond_max_words"]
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
