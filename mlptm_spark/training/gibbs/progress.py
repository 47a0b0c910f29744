"""How far a run is: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import sys
import time
from collections import deque

import numpy as np
from tqdm import tqdm

from mlptm_spark.training.gibbs.chain_state import ChainState

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5
_RECENT_ROUNDS = 10


class Progress:
    """Shows the progress, and keeps each round's timings in `rounds` for the manifest."""

    def __init__(self, first_sweep: int, tokens: int) -> None:
        self._tokens = tokens  # of the whole corpus
        self._sampled = 0
        self.rounds: list[dict[str, float]] = []
        self._started = time.monotonic()
        self._next_line = 0.0
        self._recent = deque([(self._started, first_sweep, 0)], maxlen=_RECENT_ROUNDS)
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(total=1, bar_format="{bar:20} {desc}", disable=not shown, leave=False)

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
        if schedule.pilot and done == schedule.burn_in:  # the full sweeps have their own pace
            self._recent = deque([self._recent[-1]], maxlen=_RECENT_ROUNDS)
        speed = (self._sampled - sampled_then) / (now - then)
        end = schedule.expected_end(done)
        left = (end - done) * (now - then) / (done - sweeps_then)
        at_least = "at least " if schedule.end is None else ""
        # Sweeps get longer when burn-in ends.
        time_qualifier = "at least " if at_least or schedule.in_burn_in(done) else ""
        in_pilot = schedule.scope(done).in_pilot
        if in_pilot:
            full_sweeps = schedule.cooling + schedule.averaged
            left += full_sweeps * (self._tokens - state.sampled_tokens) / speed
            time_qualifier = at_least or "about "
        topics = f"{len(state.alpha):,} topics, " if state.search else ""
        pilot = " on a pilot" if in_pilot else ""
        line = (
            f"Sweep {done} of {at_least}{end} ({schedule.phase(done)}{pilot}), {topics}"
            f"log-likelihood {state.history[-1]['log_likelihood']:.3f}, "
            f"{tqdm.format_sizeof(speed)} tokens/s, "
            f"{time_qualifier}{tqdm.format_interval(left)} left"
        )
        if not self._bar.disable:
            self._bar.n = done
            self._bar.total = end
            self._bar.set_description_str(line)
        elif now >= self._next_line or done == end:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            log.info("%s", line)

    def close(self) -> None:
        self._bar.close()
