"""The `prepare` job: read, align, count, encode."""

import logging
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.accounts import language_counts
from mlptm_spark.corpus.accounts import summary as summary
from mlptm_spark.corpus.alignment import Alignment
from mlptm_spark.corpus.chance_pairs import require_related_pairs
from mlptm_spark.corpus.excerpts import with_wording, write_excerpts
from mlptm_spark.corpus.general_words import general_words
from mlptm_spark.corpus.input_languages import with_found_languages
from mlptm_spark.corpus.reading import read_and_align
from mlptm_spark.corpus.selection import (
    CountsByLanguage,
    article_fates,
    count_fates,
    require_groups,
    with_copies_marked,
)
from mlptm_spark.corpus.withholding import KEY_COLUMNS, TEST, TRAIN, withhold_tokens
from mlptm_spark.corpus.word_counts import KEPT, count_words, judge_words, max_df_by_language
from mlptm_spark.errors import InputError
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.user_words import read_stopwords
from mlptm_spark.settings.base import split_language
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.frames import TEXT_BATCH_BYTES, JobScope, map_batches
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import read_parts
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text import analysers
from mlptm_spark.text.languages import written_language
from mlptm_spark.text.stopwords import default_stopwords
from mlptm_spark.text.tokenizer import RULES, Tokenizer

log = logging.getLogger(__name__)


def prepare(spark: SparkSession, settings: PrepareSettings) -> Manifest:
    """Write a corpus, and return its manifest."""
    given = settings
    settings = with_found_languages(spark, given)
    tokenizer = _tokenizer(spark, settings)
    max_df = max_df_by_language(settings, tokenizer)
    with job_output(spark, given, "corpus") as draft, JobScope() as scope:
        articles, alignment, tokenizer = read_and_align(
            spark, given.input, settings, tokenizer, draft, scope
        )
        with draft.timing("select"):
            if tokenizer.judges_passages and not settings.keep_boilerplate:
                alignment = with_copies_marked(alignment, articles)
            fate_frame = scope.persist(article_fates(alignment, articles.from_wiki, settings))
            fates, groups = count_fates(fate_frame)
            require_groups(fates, articles, alignment, settings)
        kept = fate_frame.where(F.col("fate").isin(TRAIN, TEST)).selectExpr(
            "lang", "id", "group_id", "fate AS split"
        )
        if alignment.method == "id" and settings.align == "auto":
            with draft.timing("compare"):
                require_related_pairs(articles.frame, kept)
        documents = withhold_tokens(articles.frame.join(kept, ["lang", "id"]), settings.test_tokens)
        with draft.timing("vocabulary"):
            log.info("Counting words")
            sizes = {lang: found[TRAIN] for lang, found in fates.items()}
            training = documents.where(F.col("split") == TRAIN)
            word_counts = count_words(training, tokenizer)
            general = []
            if tokenizer.judges_passages and not (settings.max_df or "none" in settings.stopwords):
                lengths = fate_frame.where(F.col("fate") == TRAIN)
                general = general_words(scope.persist(word_counts), lengths, sizes)
            words = scope.persist(judge_words(word_counts, sizes, max_df, general, settings))
            verdicts = _count_verdicts(words, sizes, max_df, settings)
            word_table = _write_vocabulary(words, draft)
            vocabulary = Vocabulary.from_table(word_table, sorted(settings.input))
        with draft.timing("write"), ThreadPoolExecutor(1) as beside:
            log.info("Writing the corpus")
            with_forms = tokenizer.with_known_forms(vocabulary.words_of)
            shared = scope.broadcast(spark, (vocabulary, with_forms))
            # Phrases take one task a language, which would leave most cores idle.
            writing = beside.submit(_write_documents, documents, shared, draft)
            if tokenizer.judges_passages:
                excerpts = write_excerpts(articles.frame, kept, groups[TRAIN], draft)
                word_table = with_wording(word_table, excerpts, shared, draft)
                (draft.folder / "vocabulary").delete()
                draft.write_table("vocabulary", word_table)
            written, digest = writing.result()
        counts = {
            "groups": groups,
            "links": dict(alignment.link_counts),
            "languages": {
                lang: language_counts(read, fates[lang], verdicts[lang], written[lang])
                for lang, read in articles.counts.items()
            },
            **_notes(spark, articles, alignment, given),
        }
        return draft.finish(
            {
                "fingerprint": fingerprint(
                    digest, vocabulary.words.to_pylist(), tokenizer.record()
                ),
                "languages": list(vocabulary.languages),
                "aligned_by": alignment.method,
                "counts": counts,
                "tokenizer": tokenizer.record(),
            }
        )


def _tokenizer(spark: SparkSession, settings: PrepareSettings) -> Tokenizer:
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
    if (rules := settings.tokenizer_rules or RULES) > RULES:
        raise InputError(f"--tokenizer-rules {rules}: this release knows the rules 1 to {RULES}.")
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
    spark: SparkSession, articles: Articles, alignment: Alignment, settings: PrepareSettings
) -> dict[str, Any]:
    """One folder may serve several options, and a file is skipped only if none of them reads it."""
    notes = dict(articles.notes)
    notes["incomplete"] = notes["incomplete"] + alignment.notes.incomplete
    skipped = Counter(notes["skipped_files"] + alignment.notes.skipped_files)
    options = [*settings.input.values(), [split_language(entry)[1] for entry in settings.links]]
    offered = Counter(
        name
        for paths in (options if skipped else [])
        for name in {str(file) for path in paths for file in find_files(spark, path)}
    )
    return notes | {"skipped_files": [name for name, n in skipped.items() if n >= offered[name]]}


def _count_verdicts(
    words: DataFrame, sizes: dict[str, int], max_df: dict[str, float], settings: PrepareSettings
) -> CountsByLanguage:
    verdicts: CountsByLanguage = defaultdict(Counter)
    for lang, verdict, count in words.groupBy("lang", "verdict").count().collect():
        verdicts[lang][verdict] = count
    for lang, documents in sorted(sizes.items()):
        if not (found := verdicts[lang])[KEPT]:
            raise InputError(
                f"No {lang} word is left. In {documents:,} articles, "
                f"{found['below_min_df']:,} words are below --min-df {settings.min_df} and "
                f"{found['above_max_df']:,} above --max-df {max_df[lang]}. "
                "For a small corpus try --min-df 1 --max-df 1.0."
            )
    return verdicts


def _write_vocabulary(words: DataFrame, draft: Draft) -> pa.Table:
    kept = words.where(F.col("verdict") == KEPT).select(*schemas.VOCABULARY.names)
    draft.write_frame("vocabulary", kept.coalesce(1).sortWithinPartitions("lang", "word_id"))
    return read_parts(list((draft.folder / "vocabulary").files()))


def _write_documents(
    documents: DataFrame, shared: Broadcast[tuple[Vocabulary, Tokenizer]], draft: Draft
) -> tuple[CountsByLanguage, list[Any]]:
    """Returns what was written, and a digest that does not depend on the order of the rows."""
    encoded = map_batches(documents, partial(_encode, shared), schemas.DOCUMENTS, TEXT_BATCH_BYTES)
    table = draft.write_frame("documents", encoded)
    # Under earlier rules, the same text must give the fingerprint that it gave without lines.
    digested = table.columns if shared.value[1].rules > 3 else table.drop("line_lengths").columns
    sums = table.groupBy("lang", "split").agg(
        F.sum(F.size("tokens")),
        F.sum(F.size("test_tokens")),
        F.count(F.when(F.size("tokens") == 0, 1)),
        F.bit_xor(F.xxhash64(*digested)),
    )
    rows = sorted(map(tuple, sums.collect()))
    written: CountsByLanguage = defaultdict(Counter)
    for lang, split, tokens, withheld, empty, _ in rows:
        written[lang].update({split: tokens, "withheld": withheld, "empty": empty})
    return written, rows


def _encode(
    shared: Broadcast[tuple[Vocabulary, Tokenizer]], batch: pa.RecordBatch
) -> pa.RecordBatch:
    vocabulary, tokenizer = shared.value
    langs, words, line_lengths = batch.select(["lang", "words", "line_lengths"]).columns
    tokens, line_lengths = vocabulary.to_word_ids_in_lines(langs, words, line_lengths, tokenizer)
    withheld = vocabulary.to_word_ids(langs, batch["test_words"], tokenizer)
    columns = [*batch.select(KEY_COLUMNS).columns, tokens, withheld, line_lengths]
    return pa.record_batch(columns, schema=schemas.DOCUMENTS)
