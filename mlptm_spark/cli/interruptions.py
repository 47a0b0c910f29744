"""Ctrl-C and SIGTERM: both cancel Spark's jobs and raise KeyboardInterrupt, so cleanup runs."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CANCEL_SECONDS = 10
_REPEAT_SECONDS = 0.05


class Interruptions(ExitStack):
    """The command's signal handlers, while it runs."""

    def __init__(self) -> None:
        super().__init__()
        self.received: signal.Signals | None = None
        self._raising = True
        self._cancel_jobs: Callable[[], object] | None = None
        self._handled: list[signal.Signals] = []
        self._earlier_hook = sys.unraisablehook

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handled = list(_SIGNALS)
            self.callback(setattr, sys, "unraisablehook", self._earlier_hook)
            sys.unraisablehook = self._repeat_if_lost
        for number in self._handled:
            self.callback(signal.signal, number, signal.signal(number, self._handle))
        return self

    def reinstall_handlers(self, cancel_jobs: Callable[[], object]) -> None:
        """Call this once Spark has started, since PySpark installs a handler of its own."""
        self._cancel_jobs = cancel_jobs
        for number in self._handled:
            signal.signal(number, self._handle)

    def defer_signals(self) -> None:
        """From now on a signal is only noted, so that the outcome is reported whole."""
        self._raising = False
        for number in self._handled:
            signal.signal(number, self._handle)

    def _handle(self, number: int, _frame: object) -> None:
        first = self.received is None
        self.received = self.received or signal.Signals(number)
        if not self._raising:
            return
        if first and self._cancel_jobs:
            # A thread has its own connection to Java. This one's may be in the middle of a call.
            cancelling = threading.Thread(target=self._cancel, daemon=True)
            cancelling.start()
            cancelling.join(_CANCEL_SECONDS)
        raise KeyboardInterrupt

    def _cancel(self) -> None:
        assert self._cancel_jobs is not None
        with suppress(Exception):  # the signal may have ended Java too
            self._cancel_jobs()

    def _repeat_if_lost(self, unraisable: Any) -> None:
        """Python drops an exception that is raised in a finalizer or in a callback from C."""
        if self.received is None:
            self._earlier_hook(unraisable)
        elif isinstance(unraisable.exc_value, KeyboardInterrupt):
            target = (threading.main_thread().ident, self.received)
            timer = threading.Timer(_REPEAT_SECONDS, signal.pthread_kill, target)
            self.callback(timer.cancel)
            timer.start()
