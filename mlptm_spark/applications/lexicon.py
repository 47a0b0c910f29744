"""The `lexicon` job."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import SparkSession

from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.pairing import ScoringBlock, Tiles, best_answers
from mlptm_spark.applications.summaries import counts_and_metrics
from mlptm_spark.applications.word_vectors import (
    id_blocks,
    occurrence_vectors,
    only,
    topic_vectors,
)
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_pairs
from mlptm_spark.evaluation.grading import check_overlap
from mlptm_spark.evaluation.metrics import first_hit_figures
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.readers.word_lists import WORD_COLUMNS, read_word_rows
from mlptm_spark.settings.applications import LexiconSettings
from mlptm_spark.similarity.lexicon import (
    SHORTLIST,
    Candidates,
    Pairs,
    likeness,
    rescore_by_csls,
    translations,
    weight_of_rank,
)
from mlptm_spark.similarity.sparse_vectors import SparseVectors, places, products
from mlptm_spark.similarity.word_measures import Words, topic_tiles
from mlptm_spark.similarity.words import WordFrequencies
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import Cache
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text.columns import as_words

log = logging.getLogger(__name__)


def lexicon(spark: SparkSession, settings: LexiconSettings) -> Manifest:
    """Write each word's ranked translations, and return the manifest."""
    languages = (settings.source, settings.target)
    model_set = ModelSet.open(spark, [settings.model], languages)
    model = model_set.models[0]
    if not settings.corpus or settings.method not in ("auto", "basecos"):
        require_mixtures(
            model, f"--method {settings.method}" + " without --corpus" * (not settings.corpus)
        )
    asked, counts = _asked(spark, model, settings)
    gold_files = [file for path in settings.gold for file in find_files(spark, path)]
    gold = [pair for file in gold_files for pair in read_pairs(file, *languages)]
    with job_output(spark, settings, "lexicon") as draft, Cache() as cache:
        shared = cache.share(spark, model)
        with draft.timing("rank"):
            if settings.method == "auto":
                pairs = weighed = _induce(model_set, shared, settings, cache)
            else:
                pairs = _by_the_paper(spark, shared, asked, settings)
                weighed, ranks = pairs.best(settings.top)
                weighed = weighed._replace(scores=weight_of_rank(ranks))
        found, ranks = pairs.where(np.isin(pairs.sources, asked)).best(settings.top)
        if not len(ranks):
            raise InputError("No word has a translation: the languages share no group or topic.")
        table = pa.table(
            [*_named(model, languages, found), ranks, found.scores], schemas.LEXICON.names
        )
        draft.write_table("lexicon", table.cast(schemas.LEXICON))
        meanings = [
            pa.table([*_named(model, pair, kept), kept.scores], schemas.TRANSLATIONS.names)
            for pair, kept in zip((languages, languages[::-1]), translations(weighed), strict=True)
        ]
        draft.write_table("translations", pa.concat_tables(meanings).cast(schemas.TRANSLATIONS))
        words = [table[name].to_pylist() for name in ("source_word", "target_word")]
        lines = (f"{source}\t{target}\n" for source, target in zip(*words, strict=True))
        (draft.folder / "lexicon.tsv").write("".join(lines).encode())
        figures = _figures(
            model, settings, gold, dict(zip(zip(*words, strict=True), ranks, strict=True))
        )
        inputs = [
            entry["fingerprint"] for entries in draft.origin["inputs"].values() for entry in entries
        ]
        return draft.finish(
            {
                "models": model_set.fingerprints,
                "fingerprint": fingerprint(draft.origin["settings"], inputs),
                "languages": languages,
                "counts": counts | {"translated": int((ranks == 1).sum()), "pairs": len(ranks)},
                "metrics": figures,
            }
        )


def _asked(
    spark: SparkSession, model: Encoder, settings: LexiconSettings
) -> tuple[np.ndarray, dict[str, Any]]:
    """The ids of the words to translate."""
    vocabulary = model.vocabulary.of(settings.source)
    if not settings.words:
        return np.arange(len(vocabulary)), {"words": len(vocabulary), "unknown_words": 0}
    files = find_files(spark, settings.words)
    typed = sorted({word for file in files for word in _listed_words(file, model, settings)})
    ids = places(pa.array(typed), vocabulary)
    unknown = [word for word, found in zip(typed, ids, strict=True) if found < 0]
    if len(unknown) == len(typed):
        raise InputError(
            f"{settings.words}: the model knows none of its words, such as {unknown[0]!r}, "
            f"in {settings.source}. Check --source."
        )
    if unknown:
        log.warning(
            "%s of %s words, such as %r, are not in the model's vocabulary",
            *(f"{len(unknown):,}", f"{len(typed):,}", unknown[0]),
        )
    return np.sort(ids[ids >= 0]), {"words": len(typed), "unknown_words": len(unknown)}


def _listed_words(file: Location, model: Encoder, settings: LexiconSettings) -> list[str]:
    """A row's further cells may be more words, or the first one's translation or count.

    The model tells which: a word of the source language is commoner there than in the target's.
    """
    rows = read_word_rows(file, settings.source)

    def ranks(words: list[str], lang: str) -> np.ndarray:
        spelled = pa.array([model.tokenizer.spelling(word, lang) for word in words], pa.string())
        ids = places(spelled, model.vocabulary.of(lang))
        return np.where(ids < 0, np.inf, ids)

    words = [row[0] for row in rows]
    if (
        len(rows) > 1
        and words[0].lower() in WORD_COLUMNS
        and np.isinf(ranks(words[:1], settings.source)[0])
    ):
        del words[0]  # a header
    if further := [word for row in rows for word in row[1:]]:
        in_source = ranks(further, settings.source)
        in_target = ranks(further, settings.target)
        lean = np.count_nonzero(in_source < in_target) - np.count_nonzero(in_target < in_source)
        if lean > 0 or (lean == 0 and len(rows) == 1):
            words += further
        else:
            log.warning("%s: only the first field of each row is translated", file)
    return [model.tokenizer.spelling(word, settings.source) for word in words]


def _induce(
    model_set: ModelSet, model: Broadcast[Encoder], settings: LexiconSettings, cache: Cache
) -> Pairs:
    """The whole vocabulary, since a pair is judged against its rivals on both sides."""
    spark = model_set.spark
    languages = (settings.source, settings.target)
    if settings.corpus:
        vectors = occurrence_vectors(spark, settings.corpus, model, languages, damped=True)
    else:
        log.warning("without --corpus only topics link words, which is much less accurate")
        vectors = [topic_vectors(spark, model, lang) for lang in languages]
    source, target = (
        cache.keep(
            blocks.mapValues(partial(_candidates, cache.share(spark, model_set.tally(lang))))
        )
        for lang, blocks in zip(languages, vectors, strict=True)
    )
    forward, backward = (
        _collect(*sides, likeness, max(SHORTLIST, settings.top))
        for sides in ((source, target), (target, source))
    )
    return rescore_by_csls(forward, backward)


def _candidates(tally: Broadcast[WordFrequencies], block: ScoringBlock) -> ScoringBlock:
    return ScoringBlock(block.ids, Candidates.of(block.content, np.asarray(block.ids), tally.value))


def _by_the_paper(
    spark: SparkSession, model: Broadcast[Encoder], asked: np.ndarray, settings: LexiconSettings
) -> Pairs:
    languages = (settings.source, settings.target)
    if settings.method == "basecos":
        source, target = occurrence_vectors(
            spark, str(settings.corpus), model, languages, damped=False
        )
        return _collect(source.flatMapValues(partial(only, asked)), target, _cosines, settings.top)
    candidates = np.arange(len(model.value.vocabulary.of(settings.target)))
    source, target = (
        id_blocks(spark, model, *side) for side in zip(languages, (asked, candidates), strict=True)
    )
    return _collect(source, target, partial(_topic_tiles, model, settings), settings.top)


def _topic_tiles(
    model: Broadcast[Encoder], settings: LexiconSettings, sources: Words, targets: Words
) -> Iterator[np.ndarray]:
    encoder = require_mixtures(model.value, f"--method {settings.method}")
    return topic_tiles(encoder, settings.method, settings.prune, settings.top, sources, targets)


def _cosines(left: SparseVectors, right: SparseVectors) -> Iterator[np.ndarray]:
    return (np.where(tile > 0, tile, -np.inf) for _, tile in products(left, right))


def _collect(
    left: RDD[tuple[int, ScoringBlock]],
    right: RDD[tuple[int, ScoringBlock]],
    tiles: Tiles,
    top: int,
) -> Pairs:
    """The result grows with the vocabulary, not with the corpus."""
    parts = [Pairs(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for ids, ranking in best_answers(left, right, tiles, top).collect():
        rows, targets, _, scores = ranking.cells()
        parts.append(Pairs(np.asarray(ids)[rows], np.asarray(targets), scores))
    return Pairs.joined(*parts)


def _named(model: Encoder, languages: tuple[str, str], pairs: Pairs) -> list[pa.Array]:
    return [
        column
        for lang, ids in zip(languages, pairs, strict=False)
        for column in (pa.repeat(lang, len(ids)), model.vocabulary.of(lang).take(ids))
    ]


def _figures(
    model: Encoder,
    settings: LexiconSettings,
    gold: list[tuple[str, str]],
    ranks: dict[tuple[str, str], int],
) -> dict[str, float]:
    """A gold word without a result counts as wrong."""
    hits: dict[str, list[int]] = {}
    for source, target in gold:
        spell = model.tokenizer.spelling
        pair = (spell(source, settings.source), spell(target, settings.target))
        hits.setdefault(pair[0], []).extend([ranks[pair]] if pair in ranks else [])
    if not gold:
        return {}
    check_overlap(len(hits.keys() & {source for source, _ in ranks}), len(hits), settings.gold)
    return first_hit_figures(list(hits.values()))


def summary(result: Manifest) -> str:
    return counts_and_metrics(
        {as_words(name): count for name, count in result["counts"].items()}, result
    )
