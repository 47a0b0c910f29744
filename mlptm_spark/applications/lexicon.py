"""The `lexicon` job: induce a bilingual lexicon from a model and its corpus."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import SparkSession

from mlptm_spark.applications.block_ranking import (
    Scorer,
    ScoringBlock,
    ScoringBlocks,
    collect_pairs,
    rank_blocks,
)
from mlptm_spark.applications.model_set import ModelSet
from mlptm_spark.applications.summaries import counts_and_metrics
from mlptm_spark.applications.word_vectors import (
    id_blocks,
    occurrence_vectors,
    select_words,
    topic_vectors,
)
from mlptm_spark.errors import InputError
from mlptm_spark.evaluation.gold import read_pairs
from mlptm_spark.evaluation.grading import check_overlap
from mlptm_spark.evaluation.metrics import first_hit_metrics
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.readers.user_words import WORD_COLUMNS, read_word_rows
from mlptm_spark.settings.applications import LexiconSettings
from mlptm_spark.similarity.lexicon import (
    SHORTLIST,
    WordFeatures,
    WordPairs,
    rescore_by_csls,
    score_of_rank,
    translation_weights,
    word_similarities,
)
from mlptm_spark.similarity.sparse_vectors import SparseVectors, dot_products, index_in
from mlptm_spark.similarity.word_measures import Words, topic_tiles
from mlptm_spark.similarity.words import WordFrequencies
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text.terminal_tables import as_label

log = logging.getLogger(__name__)


def lexicon(spark: SparkSession, settings: LexiconSettings) -> Manifest:
    """Write each word's ranked translations, and return the manifest."""
    languages = (settings.source, settings.target)
    model_set = ModelSet.open(spark, [settings.model], languages)
    model = model_set.models[0]
    if not settings.corpus or settings.method not in ("auto", "basecos"):
        purpose = f"--method {settings.method}" + " without --corpus" * (not settings.corpus)
        require_mixtures(model, purpose)
    asked, statistics = _words_to_translate(spark, model, settings.words, *languages)
    gold_files = [file for path in settings.gold for file in find_files(spark, path)]
    gold = [pair for file in gold_files for pair in read_pairs(file, *languages)]
    top = settings.top
    with job_output(spark, settings, "lexicon") as draft, JobScope() as scope:
        shared = scope.broadcast(spark, model)
        with draft.timing("rank"):
            if settings.method == "auto":
                pairs = _by_csls(model_set, shared, languages, settings.corpus, top, scope)
            elif settings.method == "basecos":
                pairs = _by_cosine(spark, shared, languages, asked, str(settings.corpus), top)
            else:
                tiles = partial(_topic_tiles, shared, settings.method, settings.prune, top)
                pairs = _by_topics(spark, shared, languages, asked, tiles, top)

        best, ranks = pairs.where(np.isin(pairs.sources, asked)).top_k(top)
        if not len(ranks):
            raise InputError("No word has a translation: the languages share no group or topic.")
        columns = [*_word_columns(model, languages, best), ranks, best.scores]
        table = pa.table(columns, schemas.LEXICON.names).cast(schemas.LEXICON)
        draft.write_table("lexicon", table)
        if settings.method != "auto":  # only CSLS scores can be turned into weights as they are
            pairs = best._replace(scores=score_of_rank(ranks))
        draft.write_table("translations", _translations_table(model, languages, pairs))
        words = [*zip(*(table[x].to_pylist() for x in ("source_word", "target_word")), strict=True)]
        lines = (f"{source}\t{target}\n" for source, target in words)
        (draft.folder / "lexicon.tsv").write("".join(lines).encode())

        rank_of_pair = dict(zip(words, ranks, strict=True))
        metrics = _metrics(model, languages, rank_of_pair, gold, settings.gold) if gold else {}
        inputs = [x["fingerprint"] for own in draft.provenance["inputs"].values() for x in own]
        return draft.finish(
            {
                "models": model_set.fingerprints,
                "fingerprint": fingerprint(draft.provenance["settings"], inputs),
                "languages": languages,
                "counts": statistics | {"translated": int((ranks == 1).sum()), "pairs": len(ranks)},
                "metrics": metrics,
            }
        )


def _words_to_translate(
    spark: SparkSession, model: Encoder, path: str | None, source: str, target: str
) -> tuple[np.ndarray, dict[str, Any]]:
    """The ids of the words of --words, or of the whole vocabulary, and counts for the manifest."""
    vocabulary = model.vocabulary.words_of(source)
    if not path:
        return np.arange(len(vocabulary)), {"words": len(vocabulary), "unknown_words": 0}
    files = find_files(spark, path)
    listed = sorted({word for file in files for word in _listed_words(file, model, source, target)})
    ids = index_in(pa.array(listed), vocabulary)
    unknown = [word for word, word_id in zip(listed, ids, strict=True) if word_id < 0]
    if len(unknown) == len(listed):
        raise InputError(
            f"{path}: the model knows none of its words, such as {unknown[0]!r}, "
            f"in {source}. Check --source."
        )
    if unknown:
        log.warning(
            "%s of %s words, such as %r, are not in the model's vocabulary",
            *(f"{len(unknown):,}", f"{len(listed):,}", unknown[0]),
        )
    return np.sort(ids[ids >= 0]), {"words": len(listed), "unknown_words": len(unknown)}


def _listed_words(file: Location, model: Encoder, source: str, target: str) -> list[str]:
    """The source words of one file, spelled as the model spells them.

    A row's cells after the first may be more words, or the first one's translation or count. They
    are taken for more words if most of them rank higher in the source's vocabulary than the
    target's.
    """
    rows = read_word_rows(file, source)

    def ranks(words: list[str], lang: str) -> np.ndarray:
        """Word ids follow frequency, so they serve as ranks. An unknown word gets infinity."""
        spelled = pa.array([model.tokenizer.spelling(word, lang) for word in words], pa.string())
        ids = index_in(spelled, model.vocabulary.words_of(lang))
        return np.where(ids < 0, np.inf, ids)

    words = [row[0] for row in rows]
    if len(rows) > 1 and words[0].lower() in WORD_COLUMNS and np.isinf(ranks(words[:1], source)[0]):
        del words[0]  # a header
    if further := [word for row in rows for word in row[1:]]:
        in_source = ranks(further, source)
        in_target = ranks(further, target)
        votes = np.count_nonzero(in_source < in_target) - np.count_nonzero(in_target < in_source)
        if votes > 0 or (votes == 0 and len(rows) == 1):
            words += further
        else:
            log.warning("%s: only the first field of each row is translated", file)
    return [model.tokenizer.spelling(word, source) for word in words]


def _by_csls(
    model_set: ModelSet,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    corpus: str | None,
    top: int,
    scope: JobScope,
) -> WordPairs:
    """`--method auto`. It ranks both whole vocabularies, since CSLS needs both words' hubness."""
    spark = model_set.spark
    if corpus:
        vectors = occurrence_vectors(spark, corpus, model, languages, damped=True)
    else:
        log.warning("without --corpus only topics link words, which is much less accurate")
        vectors = [topic_vectors(spark, model, lang) for lang in languages]
    features = []
    for lang, (blocks, rates) in zip(languages, vectors, strict=True):
        shared = scope.broadcast(spark, (model_set.frequencies(lang), rates))
        features.append(scope.persist(blocks.mapValues(partial(_word_features, shared))))
        if sampled := np.count_nonzero(rates < 1):
            log.info("%s common %s words use a sample of their groups", f"{sampled:,}", lang)
    source, target = features
    forward = _best_pairs(source, target, word_similarities, max(SHORTLIST, top))
    backward = _best_pairs(target, source, word_similarities, max(SHORTLIST, top))
    return rescore_by_csls(forward, backward)


def _word_features(
    shared: Broadcast[tuple[WordFrequencies, np.ndarray]], block: ScoringBlock
) -> ScoringBlock:
    features = WordFeatures.of(block.content, np.asarray(block.row_keys), *shared.value)
    return ScoringBlock(block.row_keys, features)


def _by_cosine(
    spark: SparkSession,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    asked: np.ndarray,
    corpus: str,
    top: int,
) -> WordPairs:
    """`--method basecos`: the paper's baseline, which uses no topics."""
    source, target = occurrence_vectors(spark, corpus, model, languages, damped=False)
    selected = source.blocks.flatMapValues(partial(select_words, asked))
    return _best_pairs(selected, target.blocks, _cosines, top)


def _cosines(left: SparseVectors, right: SparseVectors) -> Iterator[np.ndarray]:
    return (np.where(tile > 0, tile, -np.inf) for _, tile in dot_products(left, right))


def _by_topics(
    spark: SparkSession,
    model: Broadcast[Encoder],
    languages: tuple[str, str],
    asked: np.ndarray,
    tiles: Scorer,
    top: int,
) -> WordPairs:
    """The paper's other methods, which compare the asked words' topics with every target's."""
    candidates = np.arange(len(model.value.vocabulary.words_of(languages[1])))
    source = id_blocks(spark, model, languages[0], asked)
    return _best_pairs(source, id_blocks(spark, model, languages[1], candidates), tiles, top)


def _topic_tiles(
    model: Broadcast[Encoder], method: str, prune: int | None, top: int, left: Words, right: Words
) -> Iterator[np.ndarray]:
    encoder = require_mixtures(model.value, f"--method {method}")
    return topic_tiles(encoder, method, prune, top, left, right)


def _best_pairs(left: ScoringBlocks, right: ScoringBlocks, tiles: Scorer, top: int) -> WordPairs:
    """The driver can hold these: they grow with the vocabulary, not with the corpus."""
    return WordPairs(*collect_pairs(rank_blocks(left, right, tiles, top)))


def _translations_table(model: Encoder, languages: tuple[str, str], pairs: WordPairs) -> pa.Table:
    """The weighted translations that the other jobs read, in both directions."""
    tables = [
        pa.table([*_word_columns(model, langs, own), own.scores], schemas.TRANSLATIONS.names)
        for langs, own in zip((languages, languages[::-1]), translation_weights(pairs), strict=True)
    ]
    return pa.concat_tables(tables).cast(schemas.TRANSLATIONS)


def _word_columns(model: Encoder, languages: tuple[str, str], pairs: WordPairs) -> list[pa.Array]:
    """The source's language and word, then the target's."""
    return [
        column
        for lang, ids in zip(languages, (pairs.sources, pairs.targets), strict=True)
        for column in (pa.repeat(lang, len(ids)), model.vocabulary.words_of(lang).take(ids))
    ]


def _metrics(
    model: Encoder,
    languages: tuple[str, str],
    ranks: dict[tuple[str, str], int],
    gold: list[tuple[str, str]],
    gold_paths: Sequence[str],
) -> dict[str, float]:
    """MRR and accuracy. A gold word without a result counts as wrong."""
    spell = model.tokenizer.spelling
    hits: dict[str, list[int]] = {}
    for source, target in gold:
        pair = (spell(source, languages[0]), spell(target, languages[1]))
        hits.setdefault(pair[0], []).extend([ranks[pair]] if pair in ranks else [])
    check_overlap(len(hits.keys() & {source for source, _ in ranks}), len(hits), gold_paths)
    return first_hit_metrics(list(hits.values()))


def summary(result: Manifest) -> str:
    counts = {as_label(name): count for name, count in result["counts"].items()}
    return counts_and_metrics(counts, result)
