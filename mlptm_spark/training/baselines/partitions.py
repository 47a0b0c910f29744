"""A corpus in partitions of whole groups, and rounds of work on them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from math import ceil
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.settings.modelling import CommonTrainSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.locations import Location
from mlptm_spark.training.corpus_sample import id_hashes
from mlptm_spark.training.placement import training_runner

_TOKENS_PER_PARTITION = (5_000_000, 50_000_000)  # by default, the fewest and the most
_MOST_CELLS = 200_000_000  # of the parameters, which the driver holds and Spark sends as one record
_ADDED_AT_ONCE = 4  # partitions' sums, in one task

Sums = tuple[Any, ...]  # of values that can be added
Step = Callable[
    [Any, Any], tuple[Any, Sums]
]  # from parameters and a state, the next state and sums


@dataclass(frozen=True)
class Groups:
    """One partition. Its sides are in the order of their groups and languages."""

    number: int
    ids: pa.Array  # (groups,)
    group_of_side: np.ndarray
    languages: np.ndarray  # (sides,): places among the corpus's
    words: np.ndarray  # int32 (tokens,): word indices
    side_starts: np.ndarray  # (sides + 1,)
    line_lengths: pa.ListArray | None  # (sides,)

    @property
    def group_starts(self) -> np.ndarray:
        """(groups + 1,): offsets into the tokens."""
        return self.side_starts[np.searchsorted(self.group_of_side, np.arange(len(self.ids) + 1))]

    def word_counts(self, starts: np.ndarray, word_count: int) -> csr_array:
        """(runs, word indices), for the runs of tokens between these `starts`."""
        cells = (np.ones(len(self.words), np.float32), self.words.copy(), starts.copy())
        counts = csr_array(cells, shape=(len(starts) - 1, word_count))
        counts.sum_duplicates()
        return counts


class Partitions:
    """Each partition has a state, which is at first its `Groups`."""

    def __init__(self, runner: Runner, states: Dataset[tuple[int, Any]], count: int) -> None:
        self.count = count
        self._runner = runner
        self._states = states
        self._scope = ExitStack()

    def advance(self, step: Step, parameters: Any) -> Sums:
        """Take a step in every partition, and add up what they return, in a fixed order."""
        with ExitStack() as scope:
            shared = self._runner.share(parameters, scope)
            results = self._states.map(partial(_stepped, step, shared)).hold(scope, 1)
            self._states = results.map(lambda result: result[:2])
            sums: Dataset[Any] = results.map(lambda result: result[::2])
            places = self.count
            while places > 1:
                places = ceil(places / _ADDED_AT_ONCE)
                sums = sums.send(lambda x: [(x[0] // _ADDED_AT_ONCE, x[1])], places, scope).map(
                    _sum
                )
            total: Sums = sums.collect()[0][1]
            self._scope.close()
            self._scope = scope.pop_all()
        return total

    def write(
        self,
        table: Location,
        parts: Callable[[Any, Any], Iterable[pa.Table]],
        parameters: Any,
        schema: pa.Schema,
    ) -> None:
        with ExitStack() as scope:
            shared = self._runner.share(parameters, scope)
            self._states.write(table, lambda state: parts(shared.value, state[1]), schema)

    def close(self) -> None:
        self._scope.close()


@contextmanager
def partitioned(
    corpus: TrainingCorpus, settings: CommonTrainSettings, with_lines: bool = False
) -> Iterator[Partitions]:
    """A single partition on one machine needs no Spark."""
    cluster = corpus.runner.cluster
    fewest, most = _TOKENS_PER_PARTITION
    tokens = corpus.size.tokens
    usual = max(min(cluster.executors * cluster.cores, tokens // fewest), ceil(tokens / most), 1)
    count = min(settings.partitions or usual, corpus.groups)
    runner = training_runner(corpus, count == 1 and cluster.is_local)
    names = ["group_id", "split", "lang", "tokens", *["line_lengths"] * with_lines]
    schema = pa.schema(map(schemas.DOCUMENTS.field, names))
    vocabulary = corpus.vocabulary
    with ExitStack() as scope:
        documents = runner.read(corpus.output, "documents", schema)
        received = documents.send(partial(_by_partition, count), count, scope)
        groups = received.map(partial(_groups, schema, vocabulary.languages, vocabulary.starts))
        partitions = Partitions(runner, groups, count)
        scope.callback(partitions.close)
        yield partitions


def require_room(kind: str, rows: int, columns: int, remedy: str = "--max-words") -> None:
    if rows * columns > _MOST_CELLS:
        raise InputError(
            f"{kind} would need a table of {rows:,} by {columns:,} numbers, and one may have "
            f"{_MOST_CELLS:,}. Lower --topics, or prepare the corpus with {remedy}."
        )


def require_counterparts(kind: str, corpus: TrainingCorpus) -> None:
    if len(corpus.vocabulary.languages) > 1 and not corpus.has_counterparts:
        raise InputError(
            f"{kind} learns from counterparts, and no document of {corpus.output.folder} has one. "
            "Train tiedlda, with a --dictionary."
        )


def require_two_languages(kind: str, corpus: TrainingCorpus) -> None:
    if len(languages := corpus.vocabulary.languages) != 2:
        raise InputError(
            f"{kind} is for two languages, and {corpus.output.folder} has {', '.join(languages)}."
        )


def _by_partition(count: int, documents: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    training = documents.filter(pc.field("split") == TRAIN)
    places = id_hashes(training["group_id"]) % count
    for place in np.unique(places).tolist():
        yield place, training.filter(places == place)


def _groups(
    schema: pa.Schema,
    languages: tuple[str, ...],
    language_starts: np.ndarray,
    received: tuple[int, list[pa.Table]],
) -> tuple[int, Groups]:
    number, tables = received
    sides = pa.concat_tables([schema.empty_table(), *(table.cast(schema) for table in tables)])
    sides = sides.sort_by([("group_id", "ascending"), ("lang", "ascending")])
    ids = sides["group_id"].combine_chunks().dictionary_encode()
    own_languages = np.asarray(pc.index_in(sides["lang"], pa.array(languages)), np.int64)
    tokens = sides["tokens"].combine_chunks()
    lengths = np.asarray(tokens.value_lengths(), np.int64)
    words = np.repeat(language_starts[own_languages].astype(np.int32), lengths)
    words += np.asarray(tokens.flatten())
    lines = sides["line_lengths"].combine_chunks() if "line_lengths" in schema.names else None
    starts = np.r_[0, np.cumsum(lengths)]
    sides_of = (np.asarray(ids.indices), own_languages)
    return number, Groups(number, ids.dictionary, *sides_of, words, starts, lines)


def _stepped(step: Step, parameters: Shared[Any], state: tuple[int, Any]) -> tuple[int, Any, Sums]:
    return state[0], *step(parameters.value, state[1])


def _sum(received: tuple[int, list[Sums]]) -> tuple[int, Sums]:
    return received[0], tuple(reduce(add, values) for values in zip(*received[1], strict=True))
