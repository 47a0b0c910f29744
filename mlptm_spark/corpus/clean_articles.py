"""Tokenizing a corpus's articles without their boilerplate and their foreign passages."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast

from mlptm_spark.corpus.survey import Survey, expected_languages, survey
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.formats.base import Format
from mlptm_spark.readers.parsing import PAGES, halves_if_large, naming_failures, prose_of
from mlptm_spark.settings.base import split_language
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, JobScope, map_batches
from mlptm_spark.text.cleaning import clean_all
from mlptm_spark.text.foreign_passages import foreign_mask
from mlptm_spark.text.languages import written_language
from mlptm_spark.text.passages import boilerplate_mask, openings, split_passages
from mlptm_spark.text.stopwords import default_stopwords, listed_languages
from mlptm_spark.text.tokenizer import SplitTexts, Tokenizer

log = logging.getLogger(__name__)

PASSAGE_REASONS = ("boilerplate", "foreign")
EXCERPT_CHARACTERS = 3000  # about
_COUNTS = ("passages", *(f"{x}_{y}" for x in PASSAGE_REASONS for y in ("passages", "tokens")))
_CLEANED = pa.schema([*PAGES, *(pa.field(name, pa.int32()) for name in _COUNTS)])


class _Cleaner(NamedTuple):
    tokenizer: Tokenizer
    function_words: Mapping[str, frozenset[str]]  # by written language
    surveys: Mapping[str, Survey]
    keeps_foreign: bool
    keeps_boilerplate: bool


def clean_articles(
    articles: Articles, tokenizer: Tokenizer, settings: PrepareSettings, scope: JobScope
) -> tuple[Articles, Tokenizer]:
    """The articles with their words and, as `text`, their excerpts.

    The tokenizer gains the function words that the corpus shows.
    """
    sizes = {lang: counts["articles"] for lang, counts in articles.counts.items()}
    if settings.sample < 1:
        sizes |= {
            row.lang: row["count"] for row in articles.frame.groupBy("lang").count().collect()
        }
    surveys, lists = _surveys_and_function_words(articles, sizes, tokenizer)
    tokenizer = _with_found_stopwords(tokenizer, surveys, settings)
    cleaner = _Cleaner(tokenizer, lists, surveys, settings.keep_foreign, settings.keep_boilerplate)
    return _tokenized(articles, cleaner, scope), tokenizer


def without_foreign_passages(articles: Articles, tokenizer: Tokenizer, scope: JobScope) -> Articles:
    """Tokenize articles that are not tokenized yet, as a model's `tokenizer` does."""
    sizes = {lang: counts["articles"] for lang, counts in articles.counts.items()}
    surveys, lists = _surveys_and_function_words(articles, sizes, tokenizer)
    cleaner = _Cleaner(tokenizer, lists, surveys, keeps_foreign=False, keeps_boilerplate=True)
    return _tokenized(articles, cleaner, scope)


def _surveys_and_function_words(
    articles: Articles, sizes: Mapping[str, int], tokenizer: Tokenizer
) -> tuple[dict[str, Survey], dict[str, frozenset[str]]]:
    bundled = {language: default_stopwords(language) for language in listed_languages()}
    lists = dict(Tokenizer.create("auto", bundled).stopwords)
    surveys = survey(articles, sizes, tokenizer, lists)
    found = {written_language(lang): each.function_words for lang, each in surveys.items()}
    return surveys, found | lists


def _tokenized(articles: Articles, cleaner: _Cleaner, scope: JobScope) -> Articles:
    clean = partial(
        _cleaned, articles.formats, scope.broadcast(articles.frame.sparkSession, cleaner)
    )
    texts = articles.frame.select(*PAGES.names)
    frame = scope.persist(map_batches(texts, clean, _CLEANED, TEXT_BATCH_BYTES))
    counts = {lang: found.copy() for lang, found in articles.counts.items()}
    sums = frame.groupBy("lang").sum("length", "left_out", *_COUNTS).collect()
    for lang, kept, left_out, *others in sums:
        own = counts[lang]
        own.update(dict(zip(_COUNTS, others, strict=True)), stop_words_and_numbers=left_out)
        own["tokens"] = kept + left_out + sum(own[f"{x}_tokens"] for x in PASSAGE_REASONS)
    return replace(articles, frame=frame, counts=counts)


def _with_found_stopwords(
    tokenizer: Tokenizer, surveys: Mapping[str, Survey], settings: PrepareSettings
) -> Tokenizer:
    """A user's own list stays as it is."""
    if "none" in settings.stopwords:
        return tokenizer
    given = {split_language(entry)[0] for entry in settings.stopwords}
    found = {}
    for lang in sorted(surveys.keys() - given):
        own = surveys[lang]
        if own.function_words:
            log.info("Function words of %s: %s", lang, " ".join(sorted(own.function_words)))
        if words := (own.function_words | own.stray_english) - tokenizer.stopwords[lang]:
            found[lang] = words
    lists = {lang: own | found.get(lang, set()) for lang, own in tokenizer.stopwords.items()}
    return replace(tokenizer, stopwords=lists, found_stopwords=found)


def _cleaned(
    formats: Sequence[Format], shared: Broadcast[_Cleaner], articles: pa.RecordBatch
) -> pa.RecordBatch:
    if halves := halves_if_large(articles):
        return pa.concat_batches([_cleaned(formats, shared, half) for half in halves])
    batches = []
    for lang in articles["lang"].unique().to_pylist():
        own = articles.filter(pc.equal(articles["lang"], lang))
        changed = naming_failures(partial(_cleaned_columns, shared.value, formats, lang), own)
        columns = [changed[name] if name in changed else own[name] for name in _CLEANED.names]
        batches.append(pa.record_batch(columns, _CLEANED.names).cast(_CLEANED))
    return pa.concat_batches(batches)


def _cleaned_columns(
    cleaner: _Cleaner, formats: Sequence[Format], lang: str, articles: pa.RecordBatch
) -> dict[str, object]:
    tokenizer = cleaner.tokenizer
    texts = clean_all(prose_of(formats, articles), tokenizer.rules)
    found = cleaner.surveys[lang]
    passages = split_passages(texts)
    split = tokenizer.split_batch(passages.texts, lang)
    is_boilerplate = boilerplate_mask(passages, found.boilerplate) & (not cleaner.keeps_boilerplate)
    is_foreign = np.zeros_like(is_boilerplate)
    if not (cleaner.keeps_foreign or found.is_mislabelled):
        expected = expected_languages(tokenizer)
        is_foreign = foreign_mask(passages.texts, split, lang, cleaner.function_words, expected)
    dropped = {"boilerplate": is_boilerplate, "foreign": is_foreign & ~is_boilerplate}
    is_kept = ~(is_boilerplate | is_foreign)
    lengths = np.diff(split.starts)

    def by_document(values: np.ndarray) -> np.ndarray:
        return np.bincount(passages.documents, values, len(texts)).astype(np.int32)

    filled = np.flatnonzero(lengths)
    line_openers = filled[np.diff(passages.lines[filled], prepend=-1) > 0]
    kept_before = np.r_[0, np.cumsum(lengths * is_kept)]
    starts = kept_before[np.r_[line_openers, len(lengths)]]
    lines = SplitTexts(split.words, split.codes[np.repeat(is_kept, lengths)], starts)
    first_lines = np.searchsorted(passages.documents[line_openers], np.arange(len(texts) + 1))
    tokenized = tokenizer.kept_words(lines, first_lines, lang)
    columns = {
        "text": openings(passages, is_kept, len(texts), EXCERPT_CHARACTERS),
        "words": tokenized.words,
        "length": tokenized.lengths,
        "left_out": tokenized.left_out,
        "line_lengths": tokenized.line_lengths,
        "passages": by_document(np.ones(len(lengths))),
    }
    for reason, mask in dropped.items():
        columns[f"{reason}_passages"] = by_document(mask)
        columns[f"{reason}_tokens"] = by_document(mask * lengths)
    return columns
