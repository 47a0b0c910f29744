"""The time, memory and traffic to expect of a run. docs/sizing.md explains the terms.

The speeds are those of the machine that docs/performance.md describes.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log1p
from typing import NamedTuple

import numpy as np

from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.sampling.by_word.word_sweeps import prefers_words
from mlptm_spark.sampling.counting import prefers_lists
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.training.gibbs.averaging import CELL_BUDGET
from mlptm_spark.training.planning.plan import fits_in_process
from mlptm_spark.training.planning.schedule import (
    ALPHA_SUM_AFTER_PILOT,
    Division,
    HistoryPoint,
    Schedule,
)

_SETTLED_EXPONENT = 0.68  # a word of f tokens ends up in about f ** this topics, if there are many
_SETTLING_SWEEPS = 7.0  # the counts lose all but 1/e of their excess cells in this many sweeps
_THINNED_LENGTH = 300  # tokens of a side, at most
_USUAL_SEARCH_SWEEPS = 150
_USUAL_ALPHA = 0.05  # of a topic, over a run in which it falls

# Nanoseconds of one core.
_DENSE_DRAW = 22.0
_DENSE_DRAW_PER_TOPIC = 0.2
_LIST_DRAW = 55.0
_LIST_DRAW_PER_TOPIC = 0.6
_WORD_DRAW = 25.0
_WORD_DRAW_PER_TOPIC = 1.1  # of the token's group
_DRAW_PER_SLICE = 3.5
_COUNTING_PER_TOKEN = 25.0  # in each round
_HANDLING_PER_CELL = 25.0  # of the counts, for each replica and round
_LOADING_PER_TOKEN = 110.0  # on one core of the executor
_MOVING_PER_TOKEN = 12.0  # between the JVM and Python, in each round, on one core
_MOVING_PER_TOKEN_OF_LARGE_BLOCK = 60.0  # each copy of such a block lands in fresh memory
_LARGE_BLOCK_TOKENS = 50e6
_SAVING_PER_CELL = 400.0
_PILOT_FACTOR = 1.7  # of a draw word by word: a pilot's many short groups outgrow the cache
_FLAGS_FACTOR = 1.2  # the cost of a sweep with flags, beside BiLDA's

_START_SECONDS = 2.0
_SPARK_START_SECONDS = 14.0
_ROUND_SECONDS = 0.3  # Spark's, for each round
_WAVE_SECONDS = 0.25  # and for each replica that an executor runs in turn
_NETWORK_BYTES_PER_SECOND = 10e9 / 8

_BYTES_PER_CELL = 2.0  # packed, and compressed by Spark's shuffle
_PROCESS_BYTES = 250e6  # Python, with numba and Arrow
_TASK_BYTES = 350e6  # the same with the kernels loaded
_DRIVER_BYTES_PER_WORD = 250
_JAVA_BYTES = 700e6  # before any data
_PYTHON_BYTES_PER_TOKEN = 24  # while a block is made, which is the most
_WORD_ORDER_BYTES_PER_TOKEN = 14  # while sweeping word by word
_PYTHON_BYTES_PER_CELL = 22  # of the counts: received, unpacked, and counted anew
_MERGING_BYTES_PER_PAIR = 32  # of topics, for each thread


class Estimate(NamedTuple):
    seconds: float
    sampling_seconds: float  # in the kernels
    exchange_seconds: float  # counting, sending and adding up counts, and Spark's part in a round
    sweeps: int
    driver_bytes: float  # the driver's Python
    result_bytes: float  # the most that the driver gets from one job
    task_bytes: float  # the Python process of one replica
    python_bytes: float  # all Python processes of an executor
    least_heap_bytes: float  # an executor's JVM needs this, and spills the rest to its disk
    heap_bytes: float  # with this it spills nothing
    cells: float  # of the counts, at the most
    counts_bytes: float  # what a replica gets in a round, at the most
    own_counts_bytes: float  # what it sends
    network_bytes: float  # what an executor sends to others and gets from them, over the run


class _RoundCost(NamedTuple):
    sampling_seconds: float
    exchange_seconds: float
    network_bytes: float
    cells: float
    own_cells: float


@dataclass(frozen=True)
class CostModel:
    kind: str
    frequencies: np.ndarray  # each word's tokens
    size: CorpusSize
    topic_count: int  # the most that the run may reach
    schedule: Schedule
    cluster: Cluster

    def estimate(self) -> Estimate:
        planned = list(self._planned_rounds())
        rounds = [self._round_cost(*each) for each in planned]
        sampling, exchange, network, _, _ = np.sum(rounds, axis=0).tolist()
        cells = max(each.cells for each in rounds)
        division = planned[-1][0]
        replica_tokens = self._tokens / division.replicas
        at_once = min(
            self._waves(division), max(1, self.cluster.cores // division.partitions_of(0))
        )
        shards = min(self.cluster.executors, division.replicas)
        model_cells = min(cells, rounds[-1].cells + max(CELL_BUDGET, rounds[-1].cells / 2))
        loading = _LOADING_PER_TOKEN * replica_tokens * self._waves(division) / at_once
        saving = _SAVING_PER_CELL * model_cells / shards
        start = _START_SECONDS + _SPARK_START_SECONDS * (not self._in_process)
        task = self._task_bytes(replica_tokens, cells, division)
        driver = _PROCESS_BYTES + _DRIVER_BYTES_PER_WORD * len(self.frequencies)
        # A replica's task has a second process that gathers its messages, and reading has more.
        idle_workers = 2 * self.cluster.cores - at_once
        kept_per_token = 4 + 2 * 2 * (2 if SAMPLERS[self.kind].pivots else 1)
        least_heap = _JAVA_BYTES + at_once * (12 * replica_tokens + 6 * _BYTES_PER_CELL * cells)
        return Estimate(
            seconds=start + (loading + saving) / 1e9 + sampling + exchange,
            sampling_seconds=sampling,
            exchange_seconds=exchange,
            sweeps=planned[-1][1].stop - 1,
            driver_bytes=driver + (task - _TASK_BYTES) * self._in_process,
            result_bytes=1e5 + 200.0 * self.topic_count,
            task_bytes=task,
            python_bytes=0 if self._in_process else at_once * task + idle_workers * _PROCESS_BYTES,
            least_heap_bytes=0 if self._in_process else least_heap,
            heap_bytes=least_heap + kept_per_token * replica_tokens * self._waves(division),
            cells=cells,
            counts_bytes=_BYTES_PER_CELL * cells,
            own_counts_bytes=_BYTES_PER_CELL * max(each.own_cells for each in rounds),
            network_bytes=network,
        )

    @property
    def _tokens(self) -> int:
        return self.size.tokens

    @cached_property
    def _in_process(self) -> bool:
        return fits_in_process(self.schedule, self._tokens, self.cluster)

    @cached_property
    def _words_by_frequency(self) -> tuple[np.ndarray, np.ndarray]:
        frequencies, words = np.unique(self.frequencies, return_counts=True)
        return frequencies, words

    @cached_property
    def _finished_schedule(self) -> Schedule:
        """The schedule as it ends if the run converges at the first chance, as most do."""
        schedule = deepcopy(self.schedule)
        history: list[HistoryPoint] = []
        done = 0
        while sweeps := schedule.next_round(done):
            done = sweeps[-1]
            if done >= min(_USUAL_SEARCH_SWEEPS, schedule.burn_in):
                schedule.end_search(done)
            history.append({"sweep": done, "log_likelihood": -1.0, "topics": 0})
            schedule.check_convergence(history)
        return schedule

    def _planned_rounds(self) -> Iterator[tuple[Division, range, float]]:
        """Each round's division, sweeps and share of the tokens."""
        schedule = self._finished_schedule
        done = 0
        while sweeps := schedule.next_round(done):
            scope = schedule.scope(sweeps[0])
            division = schedule.division(scope)
            length = division.max_length or _THINNED_LENGTH
            kept = min(1, length * self.size.sides / self._tokens) if scope.thinned else 1
            yield division, sweeps, division.share * kept
            done = sweeps[-1]

    def _round_cost(self, division: Division, sweeps: range, share: float) -> _RoundCost:
        schedule = self._finished_schedule
        frequencies, words = self._words_by_frequency
        topics = self._topics_of_words(frequencies * share, sweeps[0])
        cells = float(topics @ words)
        own_share = share / division.replicas
        own_cells = float(self._topics_of_words(frequencies * own_share, sweeps[0]) @ words)
        tokens = self._tokens * own_share
        slices = division.partitions_of(0)
        has_word_kernel = bool(SAMPLERS[self.kind].by_words) or schedule.in_burn_in(sweeps[0])
        size = (tokens, len(self.frequencies), slices, cells, self.topic_count)
        if not prefers_lists(len(self.frequencies), self.topic_count):
            draw = _DENSE_DRAW + _DENSE_DRAW_PER_TOPIC * self.topic_count
        elif has_word_kernel and prefers_words(*size):
            draw = _WORD_DRAW + _WORD_DRAW_PER_TOPIC * self._topics_of_group(division)
            draw *= _PILOT_FACTOR if division.max_length else 1
        else:
            weighed = np.minimum(topics, self.topic_count / 4) @ (frequencies * words)
            draw = _LIST_DRAW + _LIST_DRAW_PER_TOPIC * weighed / self._tokens
        draw += _DRAW_PER_SLICE * (slices - 1)
        if SAMPLERS[self.kind].pivots and not schedule.in_burn_in(sweeps[0]):
            draw *= _FLAGS_FACTOR
        # The rounds that place, extend or split count as part of the next one.
        is_first = sweeps[0] == 1 or schedule.scope(sweeps[0]) != schedule.scope(sweeps[0] - 1)
        is_placed = is_first and not schedule.scope(sweeps[0]).in_pilot
        passes = len(sweeps) + schedule.placing * is_placed
        rounds = 1 + is_first + any(sweep in sweeps for sweep in schedule.rebalancing)
        waves = self._waves(division)
        cores = min(self.cluster.cores, slices * waves)
        is_large = tokens > _LARGE_BLOCK_TOKENS
        moving = _MOVING_PER_TOKEN_OF_LARGE_BLOCK if is_large else _MOVING_PER_TOKEN
        serial = _HANDLING_PER_CELL * cells + moving * tokens * (not self._in_process)
        work = waves * (_COUNTING_PER_TOKEN * tokens + serial * min(cores, slices)) / cores / 1e9
        executors = min(self.cluster.executors, division.replicas)
        # An executor has one shard's share of the counts, and sends as much as it gets.
        network_per_cell = 2 * waves * (1 - 1 / executors) * _BYTES_PER_CELL
        # The random start and the splits need no counts, but send their own.
        receiving = 1 + (is_first and sweeps[0] > 1)
        network = network_per_cell * (receiving * cells + rounds * own_cells)
        overhead = 0 if self._in_process else _ROUND_SECONDS + _WAVE_SECONDS * waves
        exchange = rounds * (work + overhead) + network / 2 / _NETWORK_BYTES_PER_SECOND
        sampling = waves * passes * tokens * draw / cores / 1e9
        return _RoundCost(sampling, exchange, network, cells, own_cells)

    def _topics_of_words(self, tokens: np.ndarray, sweep: int) -> np.ndarray:
        """How many topics words of so many tokens have. At random it is `K (1 - exp(-f / K))`."""
        settled = np.minimum(tokens, tokens**_SETTLED_EXPONENT)
        at_random, at_last = (
            -self.topic_count * np.expm1(-each / self.topic_count) for each in (tokens, settled)
        )
        excess = np.exp(-(sweep - 1) / _SETTLING_SWEEPS) if self.schedule.burn_in else 0
        return np.asarray(at_last + excess * (at_random - at_last))

    def _topics_of_group(self, division: Division) -> float:
        """How many topics a group has: `a log(1 + tokens / a)`, where a is the sum of alpha."""
        alpha_sum = max(ALPHA_SUM_AFTER_PILOT, _USUAL_ALPHA * self.topic_count)
        tokens = self._tokens / self.size.groups
        if division.max_length:  # only a pilot has one
            tokens = min(tokens, division.max_length * self.size.sides / self.size.groups)
        elif self.schedule.pilot:
            alpha_sum = ALPHA_SUM_AFTER_PILOT
        return min(self.topic_count, alpha_sum * log1p(tokens / alpha_sum))

    def _waves(self, division: Division) -> int:
        """How many replicas each executor runs."""
        return ceil(division.replicas / self.cluster.executors)

    def _task_bytes(self, tokens: float, cells: float, division: Division) -> float:
        words = len(self.frequencies)
        rows = 4.0 * words * self.topic_count
        if prefers_lists(words, self.topic_count):
            rows = 4 * float(np.minimum(self.frequencies, self.topic_count).sum()) + 64 * words
            if prefers_words(tokens, words, division.partitions_of(0), cells, self.topic_count):
                rows += _WORD_ORDER_BYTES_PER_TOKEN * tokens
        merging = 0
        if SAMPLERS[self.kind].learns_topics:
            threads = min(self.cluster.cores, division.partitions_of(0))
            merging = _MERGING_BYTES_PER_PAIR * self.topic_count**2 * threads
        sampling = _PYTHON_BYTES_PER_TOKEN / 2 * tokens + _PYTHON_BYTES_PER_CELL * cells
        sampling += rows + merging
        return _TASK_BYTES + max(_PYTHON_BYTES_PER_TOKEN * tokens, sampling)
