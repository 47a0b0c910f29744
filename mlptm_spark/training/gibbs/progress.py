"""How far a run is: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from tqdm import tqdm

from mlptm_spark.training.gibbs.chain_state import ChainState

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5
_RECENT_ROUNDS = 10
_QUIET_SECONDS = 2.0  # a shorter call shows no bar

_callers_bar = ContextVar[Any]("bar", default=None)


def _new_bar(**options: Any) -> Any:
    return tqdm(total=1, bar_format="{bar:20} {desc}", leave=False, miniters=0, **options)


@contextmanager
def bar_for_a_call() -> Iterator[None]:
    """In a notebook or on a terminal, for jobs that end in training."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    bar = _new_bar(desc="Fitting", delay=_QUIET_SECONDS, disable=not is_watched)
    token = _callers_bar.set(bar)
    (first_sight := threading.Timer(_QUIET_SECONDS + 0.1, bar.update, [0])).start()
    try:
        yield
    finally:
        first_sight.cancel()
        _callers_bar.reset(token)
        bar.close()


class Progress:
    """Shows the progress, and keeps each round's timings in `rounds` for the manifest."""

    def __init__(self, first_sweep: int) -> None:
        self._sampled = 0
        self.rounds: list[dict[str, float]] = []
        self._started = time.monotonic()
        self._next_line = 0.0
        self._recent = deque([(self._started, first_sweep, 0)], maxlen=_RECENT_ROUNDS)
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = _callers_bar.get() or _new_bar(disable=not shown)

    def tokens_per_second(self) -> float:
        """The mean speed of the whole run, Spark's overhead included."""
        return self._sampled / (time.monotonic() - self._started)

    def show(self, state: ChainState, seconds: np.ndarray) -> None:
        """Record a finished round and display it. `seconds` is `Review.seconds`."""
        now = time.monotonic()
        schedule = state.schedule
        done = state.sweeps
        durations = {"seconds": now - self._recent[-1][0]}
        durations |= zip(("kernel_seconds", "task_seconds"), seconds.tolist(), strict=True)
        self.rounds.append({"sweep": done, **{key: round(x, 3) for key, x in durations.items()}})
        self._sampled += (done - self._recent[-1][1]) * state.sampled_tokens
        then, sweeps_then, sampled_then = self._recent[0]
        self._recent.append((now, done, self._sampled))
        speed = (self._sampled - sampled_then) / (now - then)
        end = schedule.least_end(done)
        # The later phases have more tokens, and a sweep of those takes longer.
        left = (end - done) * (now - then) / (done - sweeps_then)
        phase = schedule.phase(done)
        at_least = "" if schedule.stopped_by else "at least "
        time_qualifier = at_least if phase.scope == schedule.whole else "at least "
        topics = f"{len(state.alpha):,} topics, " if state.search else ""
        line = (
            f"Sweep {done} of {at_least}{end} ({phase.name}), {topics}"
            f"log-likelihood {state.history[-1]['log_likelihood']:.3f}, "
            f"{tqdm.format_sizeof(speed)} tokens/s, "
            f"{time_qualifier}{tqdm.format_interval(left)} left"
        )
        if schedule.phase(done + 1).scope != phase.scope:  # the next phase has its own pace
            self._recent = deque([self._recent[-1]], maxlen=_RECENT_ROUNDS)
        if not self._bar.disable:
            self._bar.n = done
            self._bar.total = end
            self._bar.set_description_str(line, refresh=False)
            self._bar.update(0)
        elif now >= self._next_line or done == end:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            log.info("%s", line)

    def close(self) -> None:
        self._bar.close()
