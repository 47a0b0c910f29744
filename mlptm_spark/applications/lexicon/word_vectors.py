"""A language's words in blocks, as vectors over aligned groups or over topics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.common.block_ranking import ScoringBlock, ScoringBlocks
from mlptm_spark.applications.common.collection import BLOCK_TOKENS
from mlptm_spark.applications.lexicon import context_sampling
from mlptm_spark.applications.lexicon.induction import damped_occurrences, occurrences
from mlptm_spark.applications.lexicon.word_measures import BLOCK_WORDS, word_id_blocks
from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.batches import by_key, hashes, only, places_for, with_columns
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.storage import schemas
from mlptm_spark.vectors.sparse_vectors import SparseVectors, index_in

_SIDES = pa.schema(map(schemas.DOCUMENTS.field, ("group_id", "lang", "tokens")))
Cells = tuple[np.ndarray, pa.DictionaryArray, np.ndarray]  # each cell's word id, context, weight


class WordVectors(NamedTuple):
    """Those of one language."""

    blocks: ScoringBlocks
    rates: np.ndarray  # by the model's word id: the share of its groups that the word's vector has


def occurrence_vectors(
    runner: Runner,
    path: str,
    model: Shared[Encoder],
    languages: tuple[str, str],
    damped: bool,
) -> list[WordVectors]:
    """For each language, blocks of unit vectors of (words, contexts), under the model's word ids.

    A context is a training group, of the corpus at `path`, that has both languages. If `damped`,
    each group's lead is a further context (see `damped_occurrences`), and a large corpus is
    sampled (see `context_sampling`).
    """
    corpus = TrainingCorpus.open(runner, path)
    if missing := set(languages).difference(corpus.vocabulary.languages):
        raise InputError(f"The corpus {path} has no language {', '.join(sorted(missing))}.")
    counts = corpus.output.manifest["counts"]["languages"]
    parts = {lang: ceil(counts[lang]["kept"]["tokens"] / BLOCK_TOKENS) for lang in languages}
    of_both = corpus.sides().map(lambda x: x.filter(pc.is_in(x["lang"], pa.array(languages))))
    groups = by_key(of_both, _SIDES, ["group_id"], max(parts.values())).keep()
    vectors = []
    for lang, other in (languages, languages[::-1]):
        own_words = corpus.vocabulary.words_of(lang)
        known = model.value.vocabulary.words_of(lang)
        group_counts = np.asarray(corpus.word_table["doc_count"])[corpus.vocabulary.span(lang)]
        rates = np.ones(len(group_counts))
        if damped and group_counts.sum() > context_sampling.MAX_CELLS:
            paired = shared_groups(corpus, languages).total()
            articles = counts[lang]["kept"]["articles"] - counts[lang]["kept"]["test_articles"]
            rates = context_sampling.sampling_rates(group_counts * paired / articles)
        sampled_parts = int(parts[lang] * np.average(rates, weights=group_counts))
        blocks = max(sampled_parts // 4, ceil(len(known) / BLOCK_WORDS))
        # Transpose from (groups, words) to (words, groups).
        split = partial(_split_by_word, index_in(own_words, known), rates, blocks, damped)
        sides = groups.map(partial(_with_counterparts, lang, other))
        by_word = sides.send(split, blocks).flat_map(_join_pieces)
        vectors.append(WordVectors(by_word, rates[index_in(known, own_words)]))
    return vectors


def shared_groups(corpus: TrainingCorpus, languages: Sequence[str]) -> Counter[tuple[str, str]]:
    """How many training groups have both languages of a pair, which is in their order."""

    def pairs(sides: pa.RecordBatch) -> Counter[tuple[str, str]]:
        ids = {lang: only(sides, lang=lang)["group_id"] for lang in languages}
        return Counter(
            {(a, b): pc.is_in(ids[a], ids[b]).true_count for a, b in combinations(ids, 2)}
        )

    keys = _SIDES.remove(_SIDES.get_field_index("tokens"))
    places = places_for(corpus.runner, corpus.size.sides)
    return sum(by_key(corpus.sides(), keys, ["group_id"], places).map(pairs).collect(), Counter())


def id_blocks(
    runner: Runner, model: Shared[Encoder], lang: str, words: np.ndarray
) -> ScoringBlocks:
    """Blocks that hold only the language and word ids.

    A task looks their topics up in the model.
    """
    blocks = [
        ScoringBlock(pa.array(ids), (lang, ids)) for ids in word_id_blocks(model.value, words)
    ]
    return runner.distribute(list(enumerate(blocks)))


def topic_vectors(runner: Runner, model: Shared[Encoder], lang: str) -> WordVectors:
    """Blocks of unit vectors of (words, topics): the square roots of each word's topic counts."""
    words = np.arange(len(model.value.vocabulary.words_of(lang)))
    blocks = id_blocks(runner, model, lang, words).map(partial(_topic_vectors, model))
    return WordVectors(blocks, np.ones(len(words)))


def select_words(
    words: np.ndarray, numbered: tuple[int, ScoringBlock]
) -> Iterator[tuple[int, ScoringBlock]]:
    """The block with only these word ids, or nothing if it has none of them."""
    number, block = numbered
    if len(rows := np.flatnonzero(np.isin(block.row_keys, words))):
        yield number, ScoringBlock(block.row_keys.take(rows), block.content.take(rows))


def _topic_vectors(
    model: Shared[Encoder], numbered: tuple[int, ScoringBlock]
) -> tuple[int, ScoringBlock]:
    number, block = numbered
    encoder = require_mixtures(model.value, "lexicon without --corpus")
    counts = SparseVectors(pa.array(encoder.topic_ids), encoder.topic_counts(*block.content))
    roots = counts.with_values(np.sqrt(counts.matrix.data))
    return number, block._replace(content=roots.normalized())


def _with_counterparts(lang: str, other: str, groups: pa.RecordBatch) -> pa.RecordBatch:
    """The sides of this language that have tokens in the other too, and how many."""
    filled = groups.filter(np.asarray(groups["tokens"].value_lengths()) > 0)
    sides, others = (only(filled, lang=x) for x in (lang, other))
    places = pc.index_in(sides["group_id"], others["group_id"])
    sides = with_columns(sides, counterpart_length=others["tokens"].value_lengths().take(places))
    return sides.filter(places.is_valid()).sort_by("group_id")


def _split_by_word(
    model_ids: np.ndarray,
    rates: np.ndarray,
    blocks: int,
    damped: bool,
    sides: pa.RecordBatch,
) -> Iterator[tuple[int, Cells]]:
    """Count one place's sides. For each block of words, yield its number and its cells.

    `model_ids` maps the corpus's word ids to the model's, or to -1, and `rates` to their sampling
    rates. A word's block is its id modulo `blocks`.
    """
    if not len(sides):
        return
    draws = hashes(sides, "group_id") % 2**32 / 2**32  # for `context_sampling`
    tokens = sides["tokens"]
    others = np.asarray(sides["counterpart_length"])
    counts = damped_occurrences(tokens, others) if damped else occurrences(tokens)
    names = pa.concat_arrays(
        [pc.binary_join_element_wise(part, sides["group_id"], " ") for part in ("all", "opening")]
    )
    contexts = counts.row_of_cell
    corpus_ids = np.asarray(counts.name_of_cell)
    is_sampled = draws[contexts % len(sides)] < rates[corpus_ids]
    words = np.where(is_sampled, model_ids[corpus_ids], -1)
    weights = counts.matrix.data
    block_of_cell = np.where(words < 0, -1, words % blocks)
    for block in np.unique(block_of_cell[block_of_cell >= 0]).tolist():
        cells = np.flatnonzero(block_of_cell == block)
        named = pa.DictionaryArray.from_arrays(contexts[cells], names)
        yield block, (words[cells], named, weights[cells].astype(np.float32))


def _join_pieces(received: tuple[int, list[Cells]]) -> Iterator[tuple[int, ScoringBlock]]:
    """One block's vectors from all places' cells."""
    if not received[1]:
        return
    words, contexts, weights = zip(*received[1], strict=True)
    ids, rows = np.unique(np.concatenate(words), return_inverse=True)
    names = pa.concat_arrays(list(contexts))
    vectors = SparseVectors.of(len(ids), rows, names, np.concatenate(weights))
    yield received[0], ScoringBlock(pa.array(ids), vectors.normalized())
