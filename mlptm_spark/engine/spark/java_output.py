"""Where the JVM prints, and with it the Python workers. They inherit our streams as they start."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_STREAMS = (1, 2)
_READ_BYTES = 1 << 20


class JavaOutput:
    """Standard error if `verbose`. Otherwise a scratch file, since they print traces unasked."""

    def __init__(self, verbose: bool) -> None:
        self._file: IO[bytes] | None = None
        if not verbose:
            with suppress(OSError):  # the job will report a full disk
                self._file = tempfile.TemporaryFile("a+b")  # noqa: SIM115

    @contextmanager
    def redirecting(self) -> Iterator[None]:
        """Redirect stdout and stderr while a JVM starts, so that it inherits the redirection.

        Anything that it printed on standard output would spoil `--json`.
        """
        own = {stream: os.dup(stream) for stream in _STREAMS}
        try:
            for stream in _STREAMS:
                os.dup2(self._file.fileno() if self._file else 2, stream)
            yield
        finally:
            for stream, saved in own.items():
                os.dup2(saved, stream)
                os.close(saved)

    def text(self) -> str:
        """The end of what they have printed. It may hold a cause that an exception lacks."""
        if self._file is None:
            return ""
        size = os.fstat(self._file.fileno()).st_size
        content = os.pread(self._file.fileno(), _READ_BYTES, max(0, size - _READ_BYTES))
        return content.decode(errors="replace")

    def close(self) -> None:
        if self._file:
            self._file.close()
