"""How far a run is: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import sys
import time

from tqdm import tqdm

from mlptm_spark.training.chain import Estimate

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5


class Progress:
    def __init__(self, tokens: int, first_sweep: int) -> None:
        self._tokens, self._first_sweep = tokens, first_sweep
        self._started, self._next_line = time.monotonic(), 0.0
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(total=1, bar_format="{bar:20} {desc}", disable=not shown, leave=False)

    def tokens_per_second(self, estimate: Estimate) -> float:
        sweeps = estimate.sweeps - self._first_sweep
        return self._tokens * sweeps / (time.monotonic() - self._started)

    def show(self, estimate: Estimate) -> None:
        schedule, done = estimate.schedule, estimate.sweeps
        end, speed = schedule.expected_end(done), self.tokens_per_second(estimate)
        at_least = "at least " if schedule.end is None else ""
        line = (
            f"Sweep {done} of {at_least}{end} ({schedule.phase(done)}), "
            f"log-likelihood {estimate.history[-1]['log_likelihood']:.3f}, "
            f"{tqdm.format_sizeof(speed)} tokens/s, "
            f"{at_least}{tqdm.format_interval((end - done) * self._tokens / speed)} left"
        )
        if not self._bar.disable:
            self._bar.n, self._bar.total = done, end
            self._bar.set_description_str(line)
        elif time.monotonic() >= self._next_line or done == end:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            log.info("%s", line)

    def close(self) -> None:
        self._bar.close()
