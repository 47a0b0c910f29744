"""Patterns of the library `regex`, which knows Unicode's properties, for use in threads."""

from functools import cached_property
from typing import Any

import numpy as np
import regex


class Pattern:
    """It is compiled when first used, and keeps Python's lock while it runs.

    By default `regex` gives the lock up at every match, and then waits for it. Beside another
    thread, a text with many matches takes ten times as long.
    """

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self.pattern = pattern
        self._flags = flags

    @cached_property
    def _compiled(self) -> Any:
        return regex.compile(self.pattern, self._flags)

    def search(self, text: str) -> Any:
        return self._compiled.search(text, concurrent=False)

    def fullmatch(self, text: str) -> Any:
        return self._compiled.fullmatch(text, concurrent=False)

    def findall(self, text: str) -> list[str]:
        return self._compiled.findall(text, concurrent=False)  # type: ignore[no-any-return]

    def finditer(self, text: str) -> Any:
        return self._compiled.finditer(text, concurrent=False)

    def split(self, text: str) -> list[str]:
        return self._compiled.split(text, concurrent=False)  # type: ignore[no-any-return]

    def sub(self, replacement: Any, text: str) -> str:
        return str(self._compiled.sub(replacement, text, concurrent=False))


def alphabet_of(text: str) -> str:
    """Each character of the text once, which tells quickly whether a pattern can match."""
    if len(text) < 1000:
        return text
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    present = np.zeros(codes.max() + 1, bool)
    present[codes] = True
    return "".join(map(chr, np.flatnonzero(present).tolist()))
