"""Checking input files against the checksum files that lie beside them."""

import logging
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from mlptm_spark.readers.files import InputFile
from mlptm_spark.storage.locations import Location

log = logging.getLogger(__name__)

_NAME = re.compile(
    r"(?:(?:md5|sha\d*|check)[-_]?sums?(?:\.txt)?|(?:^|\.)(?:md5|sha\d+)(?:\.txt)?)$", re.IGNORECASE
)
_LARGEST_LISTING = 64 << 20
_DIGEST = r"(?P<digest>[0-9a-fA-F]{32,128})"
_LINES = (
    re.compile(rf"{_DIGEST}(?:\s+\*?(?P<path>.+))?"),  # as sha256sum writes
    re.compile(rf"[\w-]+ ?\((?P<path>.+)\) ?= {_DIGEST}"),  # as BSD and OpenSSL write
)
_FILE_NAME = re.compile(r"[\w .+-]{1,60}\.\w+")
_ALGORITHMS = {40: "sha1", 64: "sha256", 128: "sha512", 32: "md5"}  # by digits; the quickest first
_DATE = re.compile(r"-\d{8}-")
_THREADS = 8


class _Check(NamedTuple):
    file: Location
    sum_file: Location
    digest: str


def is_checksum_file(file: InputFile) -> bool:
    """By its name, or else by naming a file beside it: a table's ids may be hashes too."""
    if _NAME.search(file.plain_name):
        return True
    entry = _LINES[0].fullmatch(
        file.head.decode(errors="replace").strip().partition("\n")[0].strip()
    )
    if not entry or not _FILE_NAME.fullmatch(name := (entry["path"] or "").rpartition("/")[2]):
        return False
    return (file.location.parent / name).exists()


def listed_checksums(sum_file: Location) -> dict[str, str]:
    """Each path's digest. A digest alone is that of the file that the listing is named after."""
    found = {}
    for line in sum_file.read(_LARGEST_LISTING).decode("utf-8-sig", "replace").splitlines():
        entry = next(filter(None, (form.fullmatch(line.strip()) for form in _LINES)), None)
        if entry and len(entry["digest"]) in _ALGORITHMS:
            path = entry["path"] or sum_file.name.rpartition(".")[0]
            found[path.replace("\\", "/").removeprefix("./")] = entry["digest"].lower()
    return found


def checksum_faults(files: Sequence[InputFile]) -> list[str]:
    """What is wrong, in words, with the files that a checksum file in their folder lists."""
    checks = {str(check.file): check for check in sorted(_checks(files), key=_slowest_first)}
    if not checks:
        return []
    sum_files = sorted({check.sum_file.name for check in checks.values()})
    log.info("Verifying %s files against %s", f"{len(checks):,}", ", ".join(sum_files[:3]))
    with ThreadPoolExecutor(_THREADS) as pool:
        return sorted(filter(None, pool.map(_fault, checks.values())))


def _checks(files: Sequence[InputFile]) -> Iterator[_Check]:
    by_folder: dict[str, dict[str, Location]] = {}
    for file in files:
        by_folder.setdefault(str(file.location.parent), {})[file.location.name] = file.location
    for by_name in by_folder.values():
        beside = []
        with suppress(PermissionError):  # a file may be shared without its folder
            beside = next(iter(by_name.values())).parent.children()
        for sum_file in beside:
            if _NAME.search(sum_file.name) and not sum_file.hidden and not sum_file.is_folder():
                yield from _checks_in(sum_file, by_name)


def _checks_in(sum_file: Location, by_name: dict[str, Location]) -> Iterator[_Check]:
    if not (checksums := listed_checksums(sum_file)):
        log.warning("%s has no line of a checksum and a name in UTF-8, and is not used", sum_file)
    for path, digest in checksums.items():
        folder, _, name = path.rpartition("/")
        if "-latest-" in sum_file.name and name not in by_name:
            name = _DATE.sub("-latest-", name)  # Wikimedia's listing has the dated names
        if name in by_name and f"/{sum_file.parent}".endswith(f"/{folder}" if folder else ""):
            yield _Check(by_name[name], sum_file, digest)


def _slowest_first(check: _Check) -> int:
    return -list(_ALGORITHMS).index(len(check.digest))


def _fault(check: _Check) -> str | None:
    algorithm = _ALGORITHMS[len(check.digest)]
    if (found := check.file.digest(algorithm)) == check.digest:
        return None
    return (
        f"{check.file} is damaged or has changed: its {algorithm} checksum is {found}, "
        f"and {check.sum_file} lists {check.digest}"
    )
