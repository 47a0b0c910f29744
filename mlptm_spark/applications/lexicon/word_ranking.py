"""Scoring the words of one language against those of another, by each method of `lexicon`."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc

from mlptm_spark.applications.common.block_ranking import (
    Scorer,
    ScoringBlock,
    ScoringBlocks,
    collect_pairs,
    rank_blocks,
)
from mlptm_spark.applications.common.model_set import ModelSet
from mlptm_spark.applications.lexicon.induction import (
    SHORTLIST,
    WordFeatures,
    WordPairs,
    rescore_by_csls,
    score_of_odds,
    word_similarities,
)
from mlptm_spark.applications.lexicon.word_measures import Words, topic_tiles
from mlptm_spark.applications.lexicon.word_vectors import (
    id_blocks,
    occurrence_vectors,
    select_words,
    topic_vectors,
)
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.model.dictionary_table import GIVEN, pairs_between
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.settings.applications import LexiconSettings
from mlptm_spark.vectors.sparse_vectors import SparseVectors, dot_products, index_in
from mlptm_spark.vectors.words import WordFrequencies

log = logging.getLogger(__name__)

# Of a translation against none, for a pair of the user's dictionary, and one of similar contexts.
_GIVEN_ODDS = 100.0
_FOUND_ODDS = 1.0


def by_csls(
    runner: Runner,
    model_set: ModelSet,
    model: Shared[Encoder],
    languages: tuple[str, str],
    corpus: str | None,
    top: int,
) -> WordPairs:
    """`--method auto`. It ranks both whole vocabularies, since CSLS needs both words' hubness."""
    if corpus:
        vectors = occurrence_vectors(runner, corpus, model, languages, damped=True)
    else:
        vectors = [topic_vectors(runner, model, lang) for lang in languages]
    features = []
    for lang, (blocks, rates) in zip(languages, vectors, strict=True):
        shared = runner.share((model_set.frequencies(lang), rates))
        features.append(blocks.map(partial(_word_features, shared)).keep())
        if sampled := np.count_nonzero(rates < 1):
            log.info("%s common %s words use a sample of their groups", f"{sampled:,}", lang)
    source, target = features
    forward = _best_pairs(source, target, word_similarities, max(SHORTLIST, top))
    backward = _best_pairs(target, source, word_similarities, max(SHORTLIST, top))
    return _with_dictionary(rescore_by_csls(forward, backward), model_set, languages)


def _with_dictionary(
    found: WordPairs, model_set: ModelSet, languages: tuple[str, str]
) -> WordPairs:
    """Add the pairs that the model was trained with. A pair keeps the higher of its scores."""
    rows = pairs_between(model_set.outputs[0], *languages)
    if not len(rows):
        return found
    words = map(model_set.models[0].vocabulary.words_of, languages)
    sources, targets = map(index_in, (rows["source_word"], rows["target_word"]), words)
    is_given = np.asarray(pc.equal(rows["origin"], GIVEN))
    odds = np.where(is_given, _GIVEN_ODDS, _FOUND_ODDS) * rows["weight"].to_numpy()
    return WordPairs.joined(found, WordPairs(sources, targets, score_of_odds(odds))).distinct()


def _word_features(
    shared: Shared[tuple[WordFrequencies, np.ndarray]], numbered: tuple[int, ScoringBlock]
) -> tuple[int, ScoringBlock]:
    number, block = numbered
    features = WordFeatures.of(block.content, np.asarray(block.row_keys), *shared.value)
    return number, ScoringBlock(block.row_keys, features)


def by_cosine(
    runner: Runner,
    model: Shared[Encoder],
    languages: tuple[str, str],
    asked: np.ndarray,
    corpus: str,
    top: int,
) -> WordPairs:
    """`--method basecos`: the paper's baseline, which uses no topics."""
    source, target = occurrence_vectors(runner, corpus, model, languages, damped=False)
    selected = source.blocks.flat_map(partial(select_words, asked))
    return _best_pairs(selected.keep(), target.blocks.keep(), _cosines, top)


def _cosines(left: SparseVectors, right: SparseVectors) -> Iterator[np.ndarray]:
    return (np.where(tile > 0, tile, -np.inf) for _, tile in dot_products(left, right))


def by_topics(
    runner: Runner,
    model: Shared[Encoder],
    languages: tuple[str, str],
    asked: np.ndarray,
    settings: LexiconSettings,
) -> WordPairs:
    """The paper's other methods, which compare the asked words' topics with every target's."""
    top = settings.top
    tiles = partial(_topic_tiles, model, settings.method, settings.prune, top)
    candidates = np.arange(len(model.value.vocabulary.words_of(languages[1])))
    source = id_blocks(runner, model, languages[0], asked)
    return _best_pairs(source, id_blocks(runner, model, languages[1], candidates), tiles, top)


def _topic_tiles(
    model: Shared[Encoder], method: str, prune: int | None, top: int, left: Words, right: Words
) -> Iterator[np.ndarray]:
    encoder = require_mixtures(model.value, f"--method {method}")
    return topic_tiles(encoder, method, prune, top, left, right)


def _best_pairs(left: ScoringBlocks, right: ScoringBlocks, tiles: Scorer, top: int) -> WordPairs:
    """The driver can hold these: they grow with the vocabulary, not with the corpus."""
    return WordPairs(*collect_pairs(rank_blocks(left, right, tiles, top)))
