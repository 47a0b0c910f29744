"""From a user's files to tokenized articles in groups."""

import logging
from collections.abc import Mapping, Sequence

from pyspark.sql import SparkSession

from mlptm_spark.corpus.alignment import Alignment, align
from mlptm_spark.corpus.clean_articles import clean_articles
from mlptm_spark.corpus.selection import in_kept_groups, with_lengths
from mlptm_spark.readers.articles import Articles, read_articles, tokenize_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.text.page_marks import DISAMBIGUATION, STUB
from mlptm_spark.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def read_and_align(
    spark: SparkSession,
    inputs: Mapping[str, Sequence[str]],
    settings: PrepareSettings,
    tokenizer: Tokenizer,
    draft: Draft,
    scope: JobScope,
) -> tuple[Articles, Alignment, Tokenizer]:
    """With `--sample`, groups are formed first, so that only the sample is tokenized.

    The tokenizer may gain stop words.
    """
    skips = {DISAMBIGUATION: settings.skip_disambiguation, STUB: settings.skip_stubs}
    marks = tuple(mark for mark, skip in skips.items() if skip)
    keeps_all = settings.sample == 1
    options = ReadOptions.of(settings, marks=marks, strips_at_once=keeps_all)
    is_one_pass = keeps_all and not tokenizer.judges_passages

    def aligned(articles: Articles) -> Alignment:
        with draft.timing("align"):
            log.info("Forming groups")
            return align(spark, articles, settings.align, settings.links, options, scope)

    with draft.timing("read"):
        log.info("Reading %s", ", ".join(settings.input))
        read_scope = scope if is_one_pass else scope.enter_context(JobScope(on_disk=True))
        articles = read_articles(spark, inputs, tokenizer, read_scope, options, is_one_pass)
    if is_one_pass:
        return articles, aligned(articles), tokenizer
    alignment = None
    if not keeps_all:
        articles, alignment = in_kept_groups(articles, aligned(articles), settings, scope)
    with draft.timing("tokenize"):
        if tokenizer.judges_passages:
            log.info("Cleaning the text")
            articles, tokenizer = clean_articles(articles, tokenizer, settings, scope)
        else:
            articles = tokenize_articles(articles, tokenizer, scope)
    return (
        articles,
        with_lengths(alignment, articles) if alignment else aligned(articles),
        tokenizer,
    )
