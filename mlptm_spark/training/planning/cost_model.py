"""The time, memory and traffic to expect of a run. docs/sizing.md explains the terms.

The speeds are those of the machine that docs/performance.md describes.
"""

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
from mlptm_spark.training.placement import fits_in_process, is_resident
from mlptm_spark.training.planning.plan import sampled_size
from mlptm_spark.training.planning.schedule import LEAST_ROUNDS, Phase, Schedule, Scope

_SETTLED_EXPONENT = 0.62  # a word of f tokens ends up in about f ** this topics, if there are many
_MODEL_EXPONENT = 0.72  # the same for the model's expected counts
_USUAL_SEARCH_SWEEPS = 250
_USUAL_ALPHA_SUM = 15.0

# Nanoseconds of one core.
_DENSE_DRAW = 19.0
_DENSE_DRAW_PER_TOPIC = 0.14
_LIST_DRAW = 50.0
_LIST_DRAW_PER_TOPIC = 0.4
_WORD_DRAW = 30.0
_WORD_DRAW_PER_TOPIC = 0.3  # of the token's group
_WORD_VISIT_PER_TOPIC = 0.4
_ORDERING_PER_TOKEN = 18.0  # in each round that goes word by word
_DRAW_PER_SLICE = 3.5  # group by group
_COUNTING_PER_TOKEN = 12.0  # in each round
_REBALANCING_PER_TOKEN = 70.0
_HANDLING_PER_CELL = 25.0  # of the counts, for each replica and round
_READING_PER_TOKEN = 15.0
_LOADING_PER_TOKEN = 20.0  # on one core of the executor
_MOVING_PER_TOKEN = 12.0  # between the JVM and Python, in each round, on one core
_MOVING_PER_TOKEN_OF_LARGE_BLOCK = 60.0  # each copy of such a block lands in fresh memory
_LARGE_BLOCK_TOKENS = 50e6
_MAPPING_PER_TOKEN = 4.0  # in place of moving, if the tokens stay in files
_SAVING_PER_CELL = 400.0
_SAVING_PER_WEIGHT = 15.0  # of a topic in a group
_FLAGS_FACTOR = 2.2  # the cost of a sweep with flags, beside BiLDA's
_ESTIMATE_SWEEPS = 2.0  # the cost of the expected counts, in sweeps word by word

_START_SECONDS = 1.5
_SPARK_START_SECONDS = 20.0
_ROUND_SECONDS = 0.4  # Spark's, for each round
_WAVE_SECONDS = 0.25  # and for each replica that an executor runs in turn
_NETWORK_BYTES_PER_SECOND = 10e9 / 8

_BYTES_PER_CELL = 2.0  # packed, and compressed by Spark's shuffle
IDLE_WORKERS = 2  # that Spark is told to keep
_PROCESS_BYTES = 250e6  # Python, with numba and Arrow
_TASK_BYTES = 350e6  # the same with the kernels loaded
_DRIVER_BYTES_PER_WORD = 250
_JAVA_BYTES = 700e6  # before any data
_PYTHON_BYTES_PER_TOKEN = 22  # of the replica that is being loaded or sampled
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


class PhaseCost(NamedTuple):
    phase: Phase  # with the sweeps that it usually takes
    tokens: int
    loading_seconds: float
    sampling_seconds: float
    exchange_seconds: float
    network_bytes: float

    @property
    def seconds(self) -> float:
        return self.loading_seconds + self.sampling_seconds + self.exchange_seconds


@dataclass(frozen=True)
class CostModel:
    kind: str
    frequencies: np.ndarray  # each word's tokens
    size: CorpusSize
    linked: CorpusSize  # see `taken_as_linked`
    topic_count: int  # the most that the run may reach
    schedule: Schedule
    cluster: Cluster

    @cached_property
    def phases(self) -> list[PhaseCost]:
        """Those that have sweeps, and the last, which includes the expected counts."""
        planned = [self._as_usual(phase) for phase in self.schedule.phases]
        planned = [phase for phase in planned[:-1] if phase.sweeps] + planned[-1:]
        earlier = [None, *(phase.scope for phase in planned)]
        return [
            self._phase_cost(phase, before, is_last=phase is planned[-1])
            for phase, before in zip(planned, earlier, strict=False)
        ]

    def estimate(self) -> Estimate:
        whole = self.schedule.whole
        in_process = fits_in_process(self.cluster)
        cells = self._cells(1)
        model_cells = self._cells(1, _MODEL_EXPONENT)
        replica_tokens = self.size.tokens / whole.replicas
        at_once = self._at_once(whole)
        saving = _SAVING_PER_CELL * model_cells
        saving += _SAVING_PER_WEIGHT * self.size.groups * self.topic_count
        saving /= min(self.cluster.executors, whole.replicas) * 1e9
        start = _START_SECONDS + _SPARK_START_SECONDS * (not in_process)
        task = self._task_bytes(replica_tokens, cells)
        driver = _PROCESS_BYTES + _DRIVER_BYTES_PER_WORD * len(self.frequencies)
        kept_per_token = 4 + 2 * 2 * (2 if SAMPLERS[self.kind].pivots else 1)
        kept = kept_per_token * replica_tokens * self._waves(whole)
        if in_process:
            driver += kept + at_once * (task - _TASK_BYTES - kept_per_token * replica_tokens)
        if is_resident(whole, self.size.tokens, self.cluster):
            kept = replica_tokens = 0
        least_heap = _JAVA_BYTES + at_once * (12 * replica_tokens + 6 * _BYTES_PER_CELL * cells)
        # A replica's task has a second process that gathers its messages, and reading has more.
        workers = 2 * self.cluster.cores
        python = at_once * task + min(IDLE_WORKERS, workers - at_once) * _PROCESS_BYTES
        return Estimate(
            seconds=start + saving + sum(each.seconds for each in self.phases),
            sampling_seconds=sum(each.sampling_seconds for each in self.phases),
            exchange_seconds=sum(each.exchange_seconds for each in self.phases),
            sweeps=sum(each.phase.sweeps for each in self.phases),
            driver_bytes=driver,
            result_bytes=1e5 + 200.0 * self.topic_count,
            task_bytes=task,
            python_bytes=0 if in_process else max(python, workers * _PROCESS_BYTES),
            least_heap_bytes=0 if in_process else least_heap,
            heap_bytes=least_heap + kept,
            cells=model_cells,
            counts_bytes=_BYTES_PER_CELL * cells,
            own_counts_bytes=_BYTES_PER_CELL * self._cells(1 / whole.replicas),
            network_bytes=sum(each.network_bytes for each in self.phases),
        )

    def _as_usual(self, phase: Phase) -> Phase:
        """Sampling converges at the first chance, unless its tokens or its flags are new."""
        most = phase.sweeps
        if not self.schedule.stopped_by and phase.name == "search":
            most = _USUAL_SEARCH_SWEEPS
        elif not self.schedule.stopped_by and phase.name == "sampling":
            is_new = SAMPLERS[self.kind].pivots or any(
                x.scope.is_sample for x in self.schedule.phases if x.name == "cooling"
            )
            most = most if is_new else LEAST_ROUNDS * phase.sweeps_per_round
        return phase._replace(sweeps=min(phase.sweeps, most))

    def _phase_cost(self, phase: Phase, before: Scope | None, is_last: bool) -> PhaseCost:
        scope = phase.scope
        size = sampled_size(scope, self.size, self.linked)
        share = size.tokens / self.size.tokens
        tokens = size.tokens / scope.replicas
        waves = self._waves(scope)
        cores = min(self.cluster.cores, scope.partitions_of(0) * waves)
        is_new = scope != before
        rounds = ceil(phase.sweeps / phase.sweeps_per_round)
        passes = is_new * (before is not None) + _ESTIMATE_SWEEPS * is_last
        draw, ordering = self._draw(phase, size)
        per_token = phase.sweeps * draw + rounds * ordering
        per_token += passes * (self._word_draw(scope, size) + _ORDERING_PER_TOKEN)
        per_token += _REBALANCING_PER_TOKEN * len(phase.rebalancing)

        rounds += is_new + is_last + len(phase.rebalancing)
        cells = self._cells(share)
        in_process = fits_in_process(self.cluster)
        is_large = tokens > _LARGE_BLOCK_TOKENS
        moving = _MOVING_PER_TOKEN_OF_LARGE_BLOCK if is_large else _MOVING_PER_TOKEN
        if in_process or is_resident(scope, self.size.tokens, self.cluster):
            moving = _MAPPING_PER_TOKEN * (not in_process)
        serial = _HANDLING_PER_CELL * cells + moving * tokens
        work = waves * (_COUNTING_PER_TOKEN * tokens / cores + serial / self._at_once(scope)) / 1e9
        executors = min(self.cluster.executors, scope.replicas)
        # An executor has one shard's share of the counts, and sends as much as it gets.
        network = 2 * waves * (1 - 1 / executors) * _BYTES_PER_CELL * rounds
        network *= cells + self._cells(share / scope.replicas)
        overhead = 0 if in_process else _ROUND_SECONDS + _WAVE_SECONDS * waves
        exchange = rounds * (work + overhead) + network / 2 / _NETWORK_BYTES_PER_SECOND

        loading = 0.0
        if before is None or before._replace(thinned=False) != scope._replace(thinned=False):
            loaded = size.tokens if scope.is_sample else self.size.tokens
            all_cores = self.cluster.executors * self.cluster.cores
            loading = _READING_PER_TOKEN * self.size.tokens / all_cores
            loading += _LOADING_PER_TOKEN * loaded / scope.replicas * waves / self._at_once(scope)
        sampling = waves * tokens * per_token / cores / 1e9
        return PhaseCost(phase, size.tokens, loading / 1e9, sampling, exchange, network)

    def _draw(self, phase: Phase, size: CorpusSize) -> tuple[float, float]:
        """Nanoseconds for a token: of each sweep, and of each round."""
        scope = phase.scope
        sampler = SAMPLERS["bilda" if phase.is_bilda else self.kind]
        factor = _FLAGS_FACTOR if sampler.pivots else 1
        words = len(self.frequencies)
        slices = scope.partitions_of(0)
        if not prefers_lists(words, self.topic_count):
            draw = _DENSE_DRAW + _DENSE_DRAW_PER_TOPIC * self.topic_count
        elif sampler.by_words and prefers_words(
            size.tokens / scope.replicas, words, slices, self.topic_count
        ):
            return factor * self._word_draw(scope, size), _ORDERING_PER_TOKEN
        else:
            frequencies, counts = self._words_by_frequency
            topics = self._topics_of_words(size.tokens / self.size.tokens, _SETTLED_EXPONENT)
            weighed = np.minimum(topics, self.topic_count / 4) @ (frequencies * counts)
            draw = _LIST_DRAW + _LIST_DRAW_PER_TOPIC * weighed / self.size.tokens
        return factor * (draw + _DRAW_PER_SLICE * (slices - 1)), 0

    def _word_draw(self, scope: Scope, size: CorpusSize) -> float:
        """A group has `a log(1 + tokens / a)` topics, where a is the sum of alpha."""
        of_group = _USUAL_ALPHA_SUM * log1p(size.tokens / size.groups / _USUAL_ALPHA_SUM)
        visits = min(1, len(self.frequencies) * scope.partitions / size.tokens)
        listed = _WORD_DRAW_PER_TOPIC * min(self.topic_count, of_group)
        return _WORD_DRAW + listed + _WORD_VISIT_PER_TOPIC * self.topic_count * visits

    @cached_property
    def _words_by_frequency(self) -> tuple[np.ndarray, np.ndarray]:
        frequencies, words = np.unique(self.frequencies, return_counts=True)
        return frequencies, words

    def _topics_of_words(self, share: float, exponent: float) -> np.ndarray:
        """In a share of the tokens. At random, f tokens would have `K (1 - exp(-f / K))` topics."""
        tokens = self._words_by_frequency[0] * share
        settled = np.minimum(tokens, tokens**exponent)
        return np.asarray(-self.topic_count * np.expm1(-settled / self.topic_count))

    def _cells(self, share: float, exponent: float = _SETTLED_EXPONENT) -> float:
        return float(self._topics_of_words(share, exponent) @ self._words_by_frequency[1])

    def _waves(self, scope: Scope) -> int:
        """How many replicas each executor runs."""
        return ceil(scope.replicas / self.cluster.executors)

    def _at_once(self, scope: Scope) -> int:
        return min(self._waves(scope), max(1, self.cluster.cores // scope.partitions_of(0)))

    def _task_bytes(self, tokens: float, cells: float) -> float:
        words = len(self.frequencies)
        rows = 4.0 * words * self.topic_count
        if prefers_lists(words, self.topic_count):
            rows = 4 * float(np.minimum(self.frequencies, self.topic_count).sum()) + 64 * words
        merging = 0
        if SAMPLERS[self.kind].learns_topics:
            threads = min(self.cluster.cores, self.schedule.whole.partitions_of(0))
            merging = _MERGING_BYTES_PER_PAIR * self.topic_count**2 * threads
        sampling = _PYTHON_BYTES_PER_TOKEN * tokens + _PYTHON_BYTES_PER_CELL * cells
        return _TASK_BYTES + sampling + rows + merging
