"""A warm start (`--start-from`): carrying an earlier model's counts, priors and topic ids over."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.kinds import KINDS
from mlptm_spark.kinds.opening import open_topic_model
from mlptm_spark.model.curation import has_asked_topics
from mlptm_spark.model.model_folder import read_tokenizer_and_vocabulary
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.model.word_rows import WordRows
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.training.gibbs.chain_state import NO_ID, ChainState, ModelOptions
from mlptm_spark.training.gibbs.pieces import ByPiece, Cells, Pieces, read_by_piece
from mlptm_spark.training.planning.schedule import Schedule
from mlptm_spark.training.topic_count.search import TopicCountSearch

# A kind that learns its topics adds this share of empty ones, for subjects that are new.
_SPARE_SHARE = 0.1
_MIN_SPARE = 4  # so that a small model gets some too
# The earlier counts are multiplied by this. At 1, one new article can take over a small topic.
_PRIOR_WEIGHT = 3.0
_CELLS = pa.schema(map(schemas.TOPIC_WORDS.field, ("lang", "word_id", "topic", "count")))


@dataclass(frozen=True)
class EarlierModel:
    """The model that a run starts from, with its words matched to the new corpus's.

    Only tasks read its counts.
    """

    output: Output
    topics: pa.Table  # its table `topics`, by id
    old_vocabulary: Vocabulary
    vocabulary: Vocabulary  # the new corpus's
    old_index: np.ndarray  # (new words,): each one's index in the earlier model, or -1

    @classmethod
    def open(
        cls, path: str, corpus: TrainingCorpus, options: ModelOptions, asked: list[int]
    ) -> Self:
        """Open the model, and check that it suits the run. `asked` is `--topics`, if given."""
        output = open_output(locate(corpus.runner.spark, path), "model")
        kind = KINDS.get(output.manifest["kind"])
        if not (kind and kind.has_topic_counts and "file_digests" in output.manifest):
            open_topic_model(corpus.runner.spark, path, "--start-from")  # raises if it cannot serve
        old_topics = output.table("topics").sort_by("topic")
        earlier_topics = len(old_topics)
        if earlier_topics > options.max_topics and options.learns_topics:
            raise InputError(f"{output.folder} has {earlier_topics:,} topics. Raise --max-topics.")
        if not (options.learns_topics or has_asked_topics(output.manifest, asked)):
            raise InputError(
                f"--topics is {' '.join(f'{x:,}' for x in asked)}, and {output.folder} has "
                f"{earlier_topics:,}. "
                "A model that starts from it has as many."
            )
        old_tokenizer, old_vocabulary = read_tokenizer_and_vocabulary(output)
        indices = [
            _old_indices(old_vocabulary, old_tokenizer, lang, corpus)
            for lang in corpus.vocabulary.languages
        ]
        if all((each < 0).all() for each in indices):
            raise InputError(f"{output.folder} knows no word of {corpus.output.folder}.")
        return cls(output, old_topics, old_vocabulary, corpus.vocabulary, np.concatenate(indices))

    @property
    def topic_ids(self) -> np.ndarray:
        return np.asarray(self.topics["topic"].to_numpy())

    @property
    def next_id(self) -> int:
        """The first topic id that neither this model nor any that it started from has used."""
        return int(self.output.manifest.get("next_topic", self.topic_ids.max() + 1))

    def counts(self, runner: Runner, pieces: Pieces, scope: ExitStack) -> Dataset[ByPiece]:
        """The earlier counts by the new corpus's words. Their columns are the earlier topics."""
        known = np.flatnonzero(self.old_index >= 0).astype(np.int32)
        links = (np.ones(len(known), bool), (self.old_index[known].astype(np.int32), known))
        new_words = csr_array(links, shape=(len(self.old_vocabulary), len(self.vocabulary)))
        cells_of = partial(_new_cells, runner.share(new_words, scope), self._old_cells)
        tables = runner.read(self.output, "topic_words", _CELLS)
        return read_by_piece(tables, cells_of, pieces, len(self.topics), scope)

    def prior(self, runner: Runner, pieces: Pieces, scope: ExitStack) -> Dataset[ByPiece]:
        """The `counts` as pseudo-counts."""
        return self.counts(runner, pieces, scope).map(_weighted)

    def norms(self, runner: Runner) -> np.ndarray:
        """The Euclidean norm of each topic's counts, in the languages that the new corpus has."""
        squares = partial(_squares, self.vocabulary.languages, self.topic_ids)
        sums = runner.read(self.output, "topic_words", _CELLS).map(squares).combine(sum)
        return np.asarray(np.sqrt(sums))

    @property
    def _old_cells(self) -> Callable[[pa.Table], Cells]:
        old = self.old_vocabulary
        return partial(_cells, old.languages, old.starts, self.topic_ids)

    def initial_state(
        self, options: ModelOptions, schedule: Schedule, word_rows: WordRows
    ) -> ChainState:
        """The state before the first sweep. Priors that are not given start as the model's."""
        alpha = np.array(self.topics["alpha"])
        state = ChainState.initial(options, len(alpha), schedule, len(word_rows.sizes))
        spare = 0
        if state.search:
            spare = max(_MIN_SPARE, round(_SPARE_SHARE * len(alpha)))
            spare = min(spare, options.max_topics - len(alpha))
            state.search = TopicCountSearch(options.max_topics, stopped_by="inherited")
        state.inherited = self.topic_ids.tolist() + [NO_ID] * spare
        state.alpha = np.r_[alpha, np.full(spare, np.median(alpha))]
        if options.alpha:
            state.alpha = options.initial_alpha(len(state.alpha))
        for number, lang in enumerate(self.vocabulary.languages):
            v = word_rows.vocabulary_of_language[number]
            state.beta[v] = options.beta or self.output.manifest["beta"].get(lang, state.beta[v])
        learned = self.output.manifest.get("concentrations", {})
        state.sigma = options.sigma or learned.get("sigma", state.sigma)
        state.gamma = options.gamma or learned.get("gamma", state.gamma)
        return state


def _weighted(shard: ByPiece) -> ByPiece:
    return {piece: counts * _PRIOR_WEIGHT for piece, counts in shard.items()}


def _cells(
    languages: tuple[str, ...], starts: np.ndarray, topic_ids: np.ndarray, table: pa.Table
) -> Cells:
    numbers = np.asarray(pc.index_in(table["lang"], pa.array(languages)))
    words = starts[numbers] + table["word_id"].to_numpy()
    return words, np.searchsorted(topic_ids, table["topic"].to_numpy()), table["count"].to_numpy()


def _new_cells(
    new_words: Shared[csr_array], old_cells: Callable[[pa.Table], Cells], table: pa.Table
) -> Cells:
    """`new_words` (old words, new words) links each old word to none, one or several."""
    words, topics, counts = old_cells(table)
    links = new_words.value[words]
    copies = np.diff(links.indptr)
    return links.indices, np.repeat(topics, copies), np.repeat(counts, copies)


def _squares(languages: tuple[str, ...], topic_ids: np.ndarray, table: pa.Table) -> np.ndarray:
    table = table.filter(pc.is_in(table["lang"], pa.array(languages)))
    topics = np.searchsorted(topic_ids, table["topic"].to_numpy())
    return np.bincount(topics, table["count"].to_numpy() ** 2, len(topic_ids))


def _old_indices(
    old_vocabulary: Vocabulary, old_tokenizer: Tokenizer, lang: str, corpus: TrainingCorpus
) -> np.ndarray:
    """For each of the corpus's words of a language, its index in the earlier model, or -1.

    A stemmed language is matched by stems, since a stem is stored as its commonest form, which may
    have changed.
    """
    words = corpus.vocabulary.words_of(lang)
    if lang not in old_vocabulary.languages:
        return np.full(len(words), -1)
    old = old_vocabulary.words_of(lang)
    if lang in corpus.tokenizer.stemmed or lang in old_tokenizer.stemmed:
        stemming = corpus.tokenizer if lang in corpus.tokenizer.stemmed else old_tokenizer
        words, old = (pa.array(stemming.stems(x.to_pylist(), lang)) for x in (words, old))
    ids = np.asarray(pc.index_in(words, old).fill_null(-1))
    return np.where(ids < 0, -1, ids + old_vocabulary.span(lang).start)
