"""Remembering a slow function from strings to strings, for all threads of a process."""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from mlptm_spark.strings.keys import KeyNumbers, string_keys
from mlptm_spark.strings.spans import Spans, read_only

# It starts afresh beyond either. It then holds about 200 MB.
_MOST_STRINGS = 2_000_000
_MOST_BYTES = 64 << 20


class Memo:
    def __init__(self, function: Callable[[pa.Array], pa.Array]) -> None:
        """The function must give a result for each string, which depends on no other."""
        self._function = function
        self._lock = threading.Lock()
        self._results = _Results()

    def __call__(self, distinct: pa.Array) -> pa.Array:
        keys = string_keys(*Spans.of(distinct))
        with self._lock:
            if self._results.is_full:
                self._results = _Results()
            results = self._results
            numbers = results.numbers.find(keys)
        is_new = numbers < 0
        if is_new.any():  # outside the lock: at worst two threads do the same work
            found = self._function(distinct.filter(is_new))
            with self._lock:
                numbers[is_new] = results.add(keys[is_new], found)
        return results.take(numbers)


class _Results:
    """It only grows, so what a number stands for can be read without the lock."""

    def __init__(self) -> None:
        self.numbers = KeyNumbers()
        self._content = np.zeros(0, np.uint8)
        self._borders = np.zeros(1, np.int32)

    @property
    def is_full(self) -> bool:
        return self.numbers.size > _MOST_STRINGS or len(self._content) > _MOST_BYTES

    def add(self, keys: np.ndarray, results: pa.Array) -> np.ndarray:
        is_new = self.numbers.find(keys) < 0
        content, _, ends = Spans.of(Spans.of(results).take(is_new).strings())
        count = self.numbers.size
        size = self._borders[count]
        self._content = _extended(self._content, size, content)
        self._borders = _extended(self._borders, count + 1, size + ends)
        return self.numbers.add(keys)

    def take(self, numbers: np.ndarray) -> pa.Array:
        borders = self._borders
        return Spans(read_only(self._content), borders[numbers], borders[numbers + 1]).strings()


def _extended(array: np.ndarray, used: int, more: np.ndarray) -> np.ndarray:
    if used + len(more) > len(array):
        array = np.r_[array[:used], np.empty(used // 2 + len(more), array.dtype)]
    array[used : used + len(more)] = more
    return array
