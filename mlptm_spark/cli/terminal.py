"""What reaches the terminal. Users' text may hold characters that a terminal would obey."""

import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_PACKAGE = "mlptm_spark"
# The joiners U+200C and U+200D are not here, since words need them.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f"  # C0 and C1 controls
    r"\u2028\u2029"  # line and paragraph separators
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f"  # the direction of text
    r"\ufeff\ufff9-\ufffb"  # a byte order mark, and annotations that hide text
    r"\ud800-\udfff]"  # bytes of a file name that are not UTF-8
)


def printable(line: str) -> str:
    """One line, with such characters as escapes."""
    return _UNPRINTABLE.sub(lambda mark: mark[0].encode("unicode_escape").decode(), line)


def printable_values(value: Any) -> Any:
    """A result with its strings made printable, so that only its summary's line breaks remain."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, Mapping):
        return {printable_values(key): printable_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [printable_values(item) for item in value]
    return value


def printable_json(value: Any) -> str:
    """One line of JSON, with such characters as JSON's own escapes, which keep the values."""
    only_ascii = (sys.stdout.encoding or "utf-8").lower() != "utf-8"
    text = json.dumps(value, ensure_ascii=only_ascii)
    return _UNPRINTABLE.sub(lambda mark: f"\\u{ord(mark[0]):04x}", text)


def print_result(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Otherwise Python tries again as it exits, and prints a trace.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            raise OSError(error.errno, error.strerror, "standard output") from None


def print_error(lines: Sequence[str]) -> None:
    with suppress(OSError):  # spark-submit, which reads this stream, may have been killed
        print("error:", "\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def print_trace(error: BaseException) -> None:
    with suppress(OSError):
        print(_printable_lines("".join(traceback.format_exception(error))), file=sys.stderr)


@contextmanager
def logging_to_terminal(verbose: bool) -> Iterator[None]:
    """Other libraries are heard only if `verbose`: py4j logs a trace for every broken call."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    if not verbose:
        handler.addFilter(logging.Filter(_PACKAGE))
    logging.getLogger(_PACKAGE).setLevel(logging.INFO)
    root = logging.getLogger()
    if not root.handlers:
        root.addHandler(logging.NullHandler())  # it stays, since py4j also logs as Python exits
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        line = printable(level + record.getMessage())
        if record.exc_info:
            return f"{line}\n{_printable_lines(self.formatException(record.exc_info))}"
        return line


def _printable_lines(trace: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in trace.rstrip().split("\n"))
