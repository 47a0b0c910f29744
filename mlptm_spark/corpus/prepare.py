"""The `prepare` job: read, align, tokenize, select, choose the words, write."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pyarrow as pa

from mlptm_spark.corpus.accounts import language_counts
from mlptm_spark.corpus.accounts import summary as summary
from mlptm_spark.corpus.alignment import Alignment, align, require_java_for_links
from mlptm_spark.corpus.chance_pairs import require_related_pairs
from mlptm_spark.corpus.clean_articles import clean_articles
from mlptm_spark.corpus.documents import write_documents
from mlptm_spark.corpus.excerpts import excerpts_of, with_wording
from mlptm_spark.corpus.input_languages import with_found_languages
from mlptm_spark.corpus.selection import (
    CountsByLanguage,
    Selection,
    article_fates,
    promising_articles,
    require_groups,
)
from mlptm_spark.corpus.withholding import TRAIN, withhold_tokens
from mlptm_spark.corpus.word_counts import WordLimits, choose_words
from mlptm_spark.engine.batches import Batches, only, write_batches
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import Articles, read_texts, tokenize_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.user_words import read_stopwords
from mlptm_spark.settings.base import split_language
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.settings.tables import is_table
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text.languages.codes import written_language
from mlptm_spark.text.languages.stopwords import default_stopwords
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION, STUB
from mlptm_spark.text.words import analysers
from mlptm_spark.text.words.tokenizer import OLDEST_RULES, RULES, Tokenizer

log = logging.getLogger(__name__)


def prepare(runner: Runner, settings: PrepareSettings) -> Manifest:
    """Write a corpus, and return its manifest."""
    given = settings
    settings = with_found_languages(runner, given)
    tokenizer = _tokenizer(runner.spark, settings)
    limits = WordLimits.of(settings, tokenizer)
    with job_output(runner.spark, given, "corpus") as draft:
        if len(settings.input) > 1 or settings.skip_disambiguation:
            require_java_for_links(runner, settings.links)
        with draft.timing("read"):
            log.info("Reading %s", ", ".join(settings.input))
            articles = read_texts(runner, given.input, tokenizer, _read_options(settings))
        with draft.timing("align"):
            log.info("Forming groups")
            alignment = align(articles, settings.align, settings.links)
        selection = Selection.of(settings, articles.from_wiki, tokenizer.judges_passages)
        with draft.timing("tokenize"):
            log.info("Finding the words")
            articles, sizes = promising_articles(articles, alignment.members, selection)
            articles, tokenizer = _tokenized(articles, sizes, tokenizer, settings)
        with draft.timing("select"):
            fates = article_fates(articles, alignment.members, selection)
            require_groups(fates.counts, alignment, selection)
        if alignment.method == "id" and settings.align == "auto":
            with draft.timing("compare"):
                require_related_pairs(fates.documents, fates.members)
        documents = fates.documents.map(partial(withhold_tokens, settings.test_tokens))
        with draft.timing("vocabulary"):
            log.info("Counting words")
            training = documents.map(
                lambda x: only(x.select(["lang", "split", "words"]), split=TRAIN)
            )
            words, verdicts, common = choose_words(training, fates.lengths, tokenizer, limits)
        with draft.timing("write"):
            log.info("Writing the corpus")
            written, digest = _write(draft, documents, fates.groups[TRAIN], words, tokenizer)
        counts = {
            "groups": fates.groups,
            "links": dict(alignment.link_counts),
            "languages": {
                lang: language_counts(read, fates.counts[lang], verdicts[lang], written[lang])
                for lang, read in articles.counts.items()
            },
            "too_common": common,
            **_notes(runner.spark, articles, alignment, given),
        }
        return draft.finish(
            {
                "fingerprint": fingerprint(digest, words["word"].to_pylist(), tokenizer.record()),
                "languages": sorted(settings.input),
                "aligned_by": alignment.method,
                "has_lines": not settings.test_tokens,
                "counts": counts,
                "tokenizer": tokenizer.record(),
            }
        )


def _read_options(settings: PrepareSettings) -> ReadOptions:
    """Where many articles may be dropped, only the others lose their markup."""
    skips = {DISAMBIGUATION: settings.skip_disambiguation, STUB: settings.skip_stubs}
    marks = tuple(mark for mark, skip in skips.items() if skip)
    keeps_most = settings.sample == 1 and not settings.links
    return ReadOptions.of(settings, marks=marks, strips_at_once=keeps_most)


def _tokenized(
    articles: Articles, sizes: dict[str, int], tokenizer: Tokenizer, settings: PrepareSettings
) -> tuple[Articles, Tokenizer]:
    """The tokenizer may gain compounds, and stop words except where the user has given a list."""
    if not tokenizer.judges_passages:
        return tokenize_articles(articles, tokenizer), tokenizer
    listed = {split_language(entry)[0] for entry in settings.stopwords}
    open_lists = set() if "none" in settings.stopwords else sizes.keys() - listed
    keeps = (settings.keep_foreign, settings.keep_boilerplate)
    return clean_articles(
        articles, sizes, tokenizer, open_lists, *keeps, tokenizer.learns_compounds
    )


def _write(
    draft: Draft, documents: Batches, groups: int, words: pa.Table, tokenizer: Tokenizer
) -> tuple[CountsByLanguage, list[Any]]:
    """All tables. `groups` counts those for training. Returns what `write_documents` does."""
    vocabulary = Vocabulary.from_table(words, tokenizer.languages)
    shared = documents.runner.share((vocabulary, tokenizer.with_known_forms(vocabulary.words_of)))
    with ThreadPoolExecutor(1) as beside:
        # Phrases take one task a language, which would leave most cores idle.
        writing = beside.submit(write_documents, draft, documents, shared)
        if tokenizer.judges_passages:
            excerpts = excerpts_of(documents, groups)
            write_batches(draft, "excerpts", excerpts, schemas.EXCERPTS)
            words, phrases = with_wording(words, excerpts, shared)
            draft.write_table("phrases", phrases)
        draft.write_table("vocabulary", words)
        return writing.result()


def _tokenizer(spark: Session, settings: PrepareSettings) -> Tokenizer:
    own: dict[str, list[str]] = {}
    for lang, path in map(split_language, settings.stopwords):
        if lang is None:
            continue
        for file in find_files(spark, path):
            own.setdefault(lang, []).extend(read_stopwords(file))
    bundled = "none" not in settings.stopwords
    lists = {lang: default_stopwords(lang) if bundled else [] for lang in settings.input} | own
    if bundled and (unlisted := [lang for lang, words in lists.items() if not words]):
        log.info("No stop words are bundled for %s: the corpus must show them", ", ".join(unlisted))
    if (rules := settings.tokenizer_rules or RULES) not in range(OLDEST_RULES, RULES + 1):
        raise InputError(
            f"--tokenizer-rules {rules}: this release knows the rules {OLDEST_RULES} to {RULES}."
        )
    analysed = _analysed(settings) if settings.tokenizer == "auto" and rules > 3 else frozenset()
    tokenizer = Tokenizer.create(settings.tokenizer, lists, settings.stem, rules, analysed)
    if settings.stem and (unstemmed := sorted(settings.input.keys() - tokenizer.stemmed)):
        log.warning("there is no stemmer for %s, whose words stay whole", ", ".join(unstemmed))
    return tokenizer


def _analysed(settings: PrepareSettings) -> frozenset[str]:
    """The languages that an analyser is to read."""
    analysable = (lang for lang in settings.input if written_language(lang) in analysers.LANGUAGES)
    return frozenset(() if settings.analyser == "icu" else analysable)


def _notes(
    spark: Session, articles: Articles, alignment: Alignment, settings: PrepareSettings
) -> dict[str, Any]:
    """One folder may serve several options, and a file is skipped only if none of them reads it."""
    notes = dict(articles.notes)
    notes["incomplete"] = notes["incomplete"] + alignment.notes.incomplete
    skipped = Counter(notes["skipped_files"] + alignment.notes.skipped_files)
    options = [*settings.input.values(), [split_language(entry)[1] for entry in settings.links]]
    offered = Counter(
        name
        for paths in (options if skipped else [])
        for name in {str(file) for x in paths if not is_table(x) for file in find_files(spark, x)}
    )
    return notes | {"skipped_files": [name for name, n in skipped.items() if n >= offered[name]]}
