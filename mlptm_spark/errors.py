"""The exceptions that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Bad usage or bad input. The message names the file, the place, the cause and the remedy.

    Each argument is a line of it. The command line shows a line break within one as an escape.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class NeedsSpark(InputError):
    """What was asked cannot be done in this process alone. A job then starts again on Spark."""


class DamagedFileError(Exception):
    """A task could not decompress a file. The arguments are the file's name and the cause."""


class BusyError(Exception):
    """Another run holds the output."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(typed.lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
