"""A dumps site, asked one thing at a time and with patience, as Wikimedia's rules require."""

import logging
import time
from collections.abc import Callable
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import TypeVar

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from mlptm_spark.errors import InputError

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_ATTEMPTS = 6
_FIRST_PAUSE = 1.0  # seconds, doubled after each attempt
_LONGEST_PAUSE = 3600  # seconds; if the site asks for more, we give up
_TIMEOUT = 60
_LARGEST_PAGE = 32 << 20
_CHUNK = 1 << 16
_BUSY = (408, 429, 500, 502, 503, 504)
_CONNECTION_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)


class _RetryLater(Exception):
    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Site(requests.Session):
    def __init__(self, address: str, contact: str | None) -> None:
        super().__init__()
        self.address = address.rstrip("/")
        who = f" ({contact})" if contact else ""
        self.headers["User-Agent"] = (
            f"mlptm-spark/{metadata.version('mlptm-spark')}{who} {self.headers['User-Agent']!s}"
        )
        self.headers["Accept-Encoding"] = "identity"  # or a .gz might arrive unpacked

    def get_text(self, path: str) -> str | None:
        """A listing or status file, or None if there is none."""

        def read() -> str | None:
            with self._ask("GET", path) as response:
                if response.status_code == requests.codes.not_found:
                    return None
                content = bytearray()
                for chunk in response.iter_content(_CHUNK):
                    content += chunk
                    if len(content) > _LARGEST_PAGE:
                        raise InputError(f"{response.url} is over {_LARGEST_PAGE >> 20} MB.")
                return content.decode(errors="replace")

        return self._patiently(path, read)

    def size(self, path: str) -> int | None:
        """None if there is no such file."""
        with self._patiently(path, lambda: self._ask("HEAD", path)) as response:
            length = response.headers.get("Content-Length", "")
            return int(length) if response.ok and length.isdecimal() else None

    def fetch(self, path: str, size: int, file: Path, progress: Callable[[int], None]) -> None:
        """Add to the file what it lacks of `size` bytes. `progress` hears how many it has."""

        def go_on() -> None:
            have = file.stat().st_size
            with self._ask("GET", path, {"Range": f"bytes={have}-"} if have else {}) as response:
                if not response.ok:
                    raise InputError(
                        f"{response.url} is not there as listed. Try another --mirror."
                    )
                resumed = response.status_code == requests.codes.partial_content
                with file.open("ab" if resumed else "wb") as target:
                    for chunk in response.iter_content(_CHUNK):
                        target.write(chunk)
                        progress(min(target.tell(), size))
                        if target.tell() > size:
                            return
            if file.stat().st_size < size:
                raise _RetryLater("the transfer ended early")

        file.touch()
        if file.stat().st_size < size:
            self._patiently(path, go_on, lambda: file.stat().st_size)

    def _ask(
        self, verb: str, path: str, headers: dict[str, str] | None = None
    ) -> requests.Response:
        url = f"{self.address}/{path}"
        response = self.request(verb, url, headers=headers, stream=True, timeout=_TIMEOUT)
        if response.ok or response.status_code in (404, 416):
            return response
        response.close()
        answer = f"{response.status_code} {response.reason}"
        if response.status_code not in _BUSY:
            raise InputError(f"{url}: {answer}. Check --mirror and --contact.")
        try:
            seconds = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
            raise _RetryLater(answer, seconds)
        except InvalidHeader:
            raise _RetryLater(answer) from None

    def _patiently(
        self, path: str, attempt: Callable[[], Value], bytes_so_far: Callable[[], int] = int
    ) -> Value:
        """Retry with growing pauses. An attempt that gets further than before resets the count."""
        failures = count()
        furthest = bytes_so_far()
        while True:
            try:
                return attempt()
            except (_RetryLater, *_CONNECTION_ERRORS) as error:
                if bytes_so_far() > furthest:
                    failures = count()
                    furthest = bytes_so_far()
                failed = next(failures)
                cause = "the connection failed"
                pause = _FIRST_PAUSE * 2**failed
                if isinstance(error, _RetryLater):
                    pause = max(pause, error.seconds)
                    cause = str(error)
                if failed + 1 == _ATTEMPTS or pause > _LONGEST_PAUSE:
                    raise ConnectionError(
                        f"{self.address}/{path}: {cause}. Repeat the command later to resume."
                    ) from error
            log.warning("%s: %s; trying again in %.0f s", path, cause, pause)
            time.sleep(pause)
