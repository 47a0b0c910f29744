"""BiTAM-1 (Zhao and Xing 2006), by variational EM. `model/translation_tables.py` has the model.

The tables start as IBM model 1's, and the groups' mixtures as pLSA's.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack
from scipy.special import digamma

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.sentence_pairs import MOST_WORDS, SentencePairs, Sentences, Sides
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.model.topic_tables import write_topic_model
from mlptm_spark.model.translation_tables import TranslationTables, infer_topics
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.settings.baselines import BitamSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.training.baselines import plsa
from mlptm_spark.training.baselines.partitions import (
    Partitions,
    Sums,
    partitioned,
    require_counterparts,
    require_room,
    require_two_languages,
)
from mlptm_spark.training.baselines.tables import counted_model, mixture_rows
from mlptm_spark.training.planning.schedule import INITIAL_BETA

log = logging.getLogger(__name__)

_SWEEPS = 3  # with topics, without --sweeps
_MOST_TOKENS = 30_000_000  # the first table has a few word pairs for each
_PLSA_SWEEPS = 40
_IBM_SWEEPS = 3
_LEAST_COUNT = 0.02  # of a word pair after IBM model 1; most pairs merely met in a sentence
_LEAST_STORED_COUNT = 1e-3
_INITIAL_ALPHA = 0.5
_LEAST_ALPHA = 1e-3
_PART_PAIRS = 200_000


class _State(NamedTuple):
    group_ids: pa.Array
    pairs: SentencePairs
    posteriors: np.ndarray  # (pairs, topics)
    pairs_in_topics: np.ndarray  # (groups, topics)


def train(corpus: TrainingCorpus, settings: BitamSettings, draft: Draft) -> Manifest:
    direction = _direction(corpus, settings)
    vocabulary = corpus.vocabulary
    words = (vocabulary.words_of(direction[0]), vocabulary.words_of(direction[1]))
    alpha = np.full(settings.topic_count, settings.alpha or _INITIAL_ALPHA)
    sweeps = settings.sweeps or _SWEEPS
    with partitioned(corpus, settings, with_lines=True) as partitions:
        tables, used = _ibm_model_1(partitions, corpus, settings, direction)
        require_room(settings.kind, len(tables.counts), settings.topic_count, "--sample")
        tables = replace(tables, counts=np.repeat(tables.counts, settings.topic_count, axis=1))
        for sweep in range(sweeps):
            counts, numerators, denominator = partitions.advance(_em_step, (tables, alpha, sweep))
            tables = replace(tables, counts=counts * (counts >= _LEAST_STORED_COUNT))
            if settings.alpha is None:  # a step of Minka's fixed-point iteration
                alpha = np.maximum(alpha * numerators / denominator, _LEAST_ALPHA)
        by_language = dict(zip(direction, partitions.advance(_word_counts, words), strict=True))
        counts = np.vstack([by_language[lang] for lang in vocabulary.languages])
        model = counted_model(corpus, settings, counts, alpha, INITIAL_BETA)
        mixing = (model, settings.mixture_mass)
        partitions.write(draft.folder / "doc_topics", _mixtures, mixing, schemas.GROUP_TOPICS)
        aligning = (tables, words, model.topic_ids)
        partitions.write(
            draft.folder / "alignments", _alignments, aligning, schemas.WORD_ALIGNMENTS
        )
    tables.write(words, model.topic_ids, draft)
    record = write_topic_model(model, draft)
    return record | {
        "fingerprint": fingerprint(record["fingerprint"], direction, tables.counts.data),
        "direction": direction,
        "sentence_pairs": used,
        "training": {"end": sweeps},
    }


def _direction(corpus: TrainingCorpus, settings: BitamSettings) -> list[str]:
    """The source language and the target. Raises if the corpus does not suit."""
    require_two_languages(settings.kind, corpus)
    require_counterparts(settings.kind, corpus)
    require_room(settings.kind, len(corpus.vocabulary), settings.topic_count)
    folder = corpus.output.folder
    if corpus.token_total > _MOST_TOKENS:
        raise InputError(
            f"bitam takes {_MOST_TOKENS:,} tokens, and {folder} has {corpus.token_total:,}. "
            "Prepare it with --sample."
        )
    if not corpus.has_lines:
        raise InputError(
            f"bitam needs the documents' lines, which {folder} lacks. Prepare it again, without "
            "--test-tokens."
        )
    languages = corpus.vocabulary.languages
    if settings.source not in (None, *languages):
        raise InputError(f"--source {settings.source}: {folder} has {' and '.join(languages)}.")
    return sorted(languages, key=lambda lang: lang != settings.source)


def _ibm_model_1(
    partitions: Partitions, corpus: TrainingCorpus, settings: BitamSettings, direction: list[str]
) -> tuple[TranslationTables, dict[str, Counter[str]]]:
    """Its table, and what became of the groups and lines. The partitions get their `_State`."""
    topics = plsa.random_topics(corpus.frequencies, settings.topic_count, settings.seed)
    for _ in range(_PLSA_SWEEPS if settings.topic_count > 1 else 1):
        topics = plsa.normalized(partitions.advance(plsa.em_step, topics)[0])
    together, groups, lines = partitions.advance(_paired, (corpus.vocabulary, direction))
    remedy = "Each line of a side must translate the same line of the other."
    if not lines["used"]:
        raise InputError(
            f"No group of {corpus.output.folder} has sides with equally many lines, of up to "
            f"{MOST_WORDS} words. {remedy}"
        )
    if 2 * groups["used"] < groups.total():
        log.warning("only %s groups have sides with equally many lines. %s", groups["used"], remedy)
    require_room(settings.kind, together.nnz, 1, "--sample")
    frequencies = corpus.frequencies[corpus.vocabulary.span(direction[1])]
    cells = (together.indptr.astype(np.int64), together.indices.astype(np.int32))
    tables = TranslationTables(*cells, together.data[:, None], frequencies / frequencies.sum())
    for _ in range(_IBM_SWEEPS):
        tables = replace(tables, counts=partitions.advance(_ibm_step, tables)[0])
    return tables.without_cells_below(_LEAST_COUNT), {"groups": groups, "lines": lines}


def _paired(parameters: tuple[Vocabulary, list[str]], state: plsa.PlsaState) -> tuple[_State, Sums]:
    """Returns how often words meet in a pair, as (source words and null, target words)."""
    vocabulary, direction = parameters
    groups = state.groups
    assert groups.line_lengths is not None
    is_whole = np.bincount(groups.group_of_side) == 2
    offsets = np.repeat(vocabulary.starts[groups.languages], np.diff(groups.side_starts))
    tokens = pa.ListArray.from_arrays(groups.side_starts, (groups.words - offsets).astype(np.int32))
    sides = []
    for lang in direction:
        is_own = groups.languages == vocabulary.languages.index(lang)
        is_own &= is_whole[groups.group_of_side]
        sides.append(Sides(tokens.filter(is_own), groups.line_lengths.filter(is_own)))
    pairs, counts = SentencePairs.of(*sides)
    pairs = pairs._replace(groups=np.flatnonzero(is_whole)[pairs.groups])
    counts["groups"]["without_counterpart"] = int(np.sum(~is_whole))
    source, target = (
        _word_matrix(sentences, len(vocabulary.words_of(lang)))
        for sentences, lang in zip(pairs[:2], direction, strict=True)
    )
    together = csr_array(vstack([source.T @ target, csr_array(target.sum(axis=0)[None])], "csr"))
    together.sort_indices()
    mixtures = state.tokens / np.maximum(state.tokens.sum(axis=1, keepdims=True), 1e-30)
    pairs_in_topics = mixtures * np.bincount(pairs.groups, minlength=len(mixtures))[:, None]
    started = _State(groups.ids, pairs, mixtures[pairs.groups].astype(float), pairs_in_topics)
    return started, (together, counts["groups"], counts["lines"])


def _word_matrix(sentences: Sentences, word_count: int) -> csr_array:
    cells = (np.ones(len(sentences.words), np.float32), sentences.words, sentences.starts)
    return csr_array(cells, shape=(len(sentences.starts) - 1, word_count), copy=True)


def _ibm_step(tables: TranslationTables, state: _State) -> tuple[_State, Sums]:
    return state, (tables.expected_counts(state.pairs, np.ones((len(state.posteriors), 1))),)


def _em_step(
    parameters: tuple[TranslationTables, np.ndarray, int], state: _State
) -> tuple[_State, Sums]:
    """In the first sweep all topics have one table, so the pairs keep pLSA's mixtures."""
    tables, alpha, sweep = parameters
    pairs = state.pairs
    if sweep:
        likelihoods = tables.log_likelihoods(pairs)
        inferred = infer_topics(likelihoods, pairs.groups, state.pairs_in_topics, alpha)
        state = _State(state.group_ids, pairs, *inferred)
    sizes = state.pairs_in_topics
    numerators = (digamma(sizes + alpha) - digamma(alpha)).sum(axis=0)
    denominator = (digamma(sizes.sum(axis=1) + alpha.sum()) - digamma(alpha.sum())).sum()
    return state, (tables.expected_counts(pairs, state.posteriors), numerators, denominator)


def _word_counts(words: tuple[pa.Array, pa.Array], state: _State) -> tuple[_State, Sums]:
    """(word ids, topics) for the source language and the target."""
    sides = zip(state.pairs[:2], words, strict=True)
    return state, tuple(_word_matrix(x, len(own)).T @ state.posteriors for x, own in sides)


def _mixtures(mixing: tuple[TopicModel, float], state: _State) -> Iterator[pa.Table]:
    used = np.unique(state.pairs.groups)
    return mixture_rows(state.group_ids.take(used), state.pairs_in_topics[used], *mixing)


def _alignments(
    parameters: tuple[TranslationTables, tuple[pa.Array, pa.Array], np.ndarray], state: _State
) -> Iterator[pa.Table]:
    tables, words, topic_ids = parameters
    pairs = state.pairs
    lists = (
        pa.ListArray.from_arrays(sentences.starts, own.take(sentences.words))
        for sentences, own in zip(pairs[:2], words, strict=True)
    )
    columns = [
        state.group_ids.take(pairs.groups),
        pairs.lines + 1,
        topic_ids[state.posteriors.argmax(axis=1)],
        *lists,
        pa.ListArray.from_arrays(pairs.target.starts, tables.best_links(pairs, state.posteriors)),
    ]
    table = pa.table(columns, schemas.WORD_ALIGNMENTS.names)
    return (table.slice(first, _PART_PAIRS) for first in range(0, len(table), _PART_PAIRS))
