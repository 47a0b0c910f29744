"""The `download` job. A file gets its own name only once its checksum is right."""

from __future__ import annotations

import hashlib
import logging
import shlex
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import psutil
from tqdm import tqdm

from mlptm_spark.errors import InputError
from mlptm_spark.settings.operating import DownloadSettings
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.manifests import MANIFEST, Manifest, read_manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import fingerprint, provenance
from mlptm_spark.wikimedia.catalogue import DumpFile, find_dumps
from mlptm_spark.wikimedia.site import Site

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30


def download(spark: Session, settings: DownloadSettings) -> Manifest:
    """Fetch into `OUTPUT/DATE`. The result's `input` and `links` are those for `prepare`.

    A local output needs no session.
    """
    root = locate(spark, settings.output)
    with Site(settings.mirror, settings.contact) as site:
        date, files = find_dumps(site, settings.languages, settings.date)
        if settings.date == "latest" and (newer := _newer_download(root, date, settings.languages)):
            log.warning("the site's newest finished dumps are of %s; %s stays", date, newer["date"])
            return newer
        folder = root / date
        total = sum(file.size for file in files)
        lacking = _lacking(files, folder)
        needed = sum(file.size for file in lacking)
        log.info(
            "%s: %s files, %s in all, %s to fetch", date, len(files), *map(_size, (total, needed))
        )
        result = provenance(spark, settings) | {
            "date": date,
            "input": {x: _paths(folder, files, "articles", x) for x in settings.languages},
            "links": _paths(folder, files, "links"),
            "counts": {"files": len(files), "bytes": total, "bytes_lacking": needed},
            "checksums": {file.name: f"{file.algorithm}:{file.digest}" for file in files},
        }
        if settings.dry_run:
            return result
        with claimed(folder) as claim:
            _fetch_all(site, _lacking(files, folder), folder)
            return Draft(folder, "download", claim).finish(result)


def _newer_download(root: Location, date: str, languages: list[str]) -> Manifest | None:
    """A mirror may lag, or a finished dump be opened again. Neither may turn the clock back."""
    for folder in reversed(root.children()):
        found = read_manifest(folder / MANIFEST) if folder.name > date else None
        if found and "date" in found and found["input"].keys() == set(languages):
            if faults := Output(folder, found).faults():
                raise InputError(
                    f"{faults[0]}, and the site has only older dumps, of {date}. Wait, or give "
                    f"--date {date}."
                )
            return found | {
                "input": {lang: _in(folder, own) for lang, own in found["input"].items()},
                "links": _in(folder, found["links"]),
                "counts": found["counts"] | {"bytes_lacking": 0},
            }
    return None


def _in(folder: Location, uris: list[str]) -> list[str]:
    return [(folder / uri.rpartition("/")[2]).uri for uri in uris]


def _size(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))


def _paths(
    folder: Location, files: list[DumpFile], role: str, lang: str | None = None
) -> list[str]:
    return [(folder / x.name).uri for x in files if x.role == role and lang in (None, x.lang)]


def _lacking(files: list[DumpFile], folder: Location) -> list[DumpFile]:
    return [
        x for x in files if not ((own := folder / x.name).exists() and own.stat().size == x.size)
    ]


def _fetch_all(site: Site, files: list[DumpFile], folder: Location) -> None:
    """For another file system, the files pass one by one through the temporary folder."""
    local = is_local(folder.uri)
    staging = Path(str(folder)) if local else Path(tempfile.gettempdir(), fingerprint(folder.uri))
    staging.mkdir(parents=True, exist_ok=True)
    parts = [staging / f"_{file.name}.part" for file in files]
    sizes = [
        x.size - (p.stat().st_size if p.exists() else 0) for x, p in zip(files, parts, strict=True)
    ]
    needed = sum(sizes) if local else max(sizes, default=0)
    free = psutil.disk_usage(str(staging)).free
    if needed > free:
        raise InputError(f"{staging} has {_size(free)} free, and the dumps need {_size(needed)}.")
    with closing(_Progress(sum(file.size for file in files))) as progress:
        for file, part in zip(files, parts, strict=True):
            _fetch(site, file, part, progress)
            if folder.is_on_object_store:
                (folder / file.name).move_from_local(part)
            else:
                if not local:
                    (folder / part.name).move_from_local(part)
                (folder / part.name).move_to(folder / file.name)
            progress.finished += file.size
    if not local:
        staging.rmdir()


def _fetch(site: Site, file: DumpFile, part: Path, progress: _Progress) -> None:
    """A part that was left by an earlier run may be spoiled, so a second attempt starts anew."""
    for last in (False, True):
        site.fetch(file.path, file.size, part, progress.show)
        with part.open("rb") as content:
            found = hashlib.file_digest(content, file.algorithm).hexdigest()
        if found == file.digest:
            return
        part.unlink()
        if not last:
            log.warning("%s has a wrong checksum; fetching it again", file.name)
    raise InputError(
        f"{site.address}/{file.path} twice had the {file.algorithm} {found}, where {file.digest} "
        "is published. It was not kept. Try later, or another --mirror."
    )


class _Progress:
    """A bar on a terminal, and otherwise a line in the log now and then."""

    def __init__(self, total: int) -> None:
        self.finished = 0
        self._total = total
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
        shown = total and sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(total=total, unit="B", unit_scale=True, disable=not shown, leave=False)

    def show(self, of_file: int) -> None:
        done = self.finished + of_file
        if not self._bar.disable:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._next_line or done == self._total:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            log.info("Fetched %s of %s", _size(done), _size(self._total))

    def close(self) -> None:
        self._bar.close()


def summary(result: Manifest) -> str:
    counts = result["counts"]
    fetched = "files" in result
    sizes = (f"{counts[name] / 1e6:,.1f} MB" for name in ("bytes", "bytes_lacking"))
    state = "were fetched and checked" if fetched else "would be fetched"
    line = "The dumps of {}: {:,} files and {}, of which {} {}."
    lines = [line.format(result["date"], counts["files"], *sizes, state)]
    if fetched:
        options = [f"--input {x}={_shared_glob(paths)}" for x, paths in result["input"].items()]
        options += [f"--links {_shared_glob([path])}" for path in result["links"]]
        lines.append(" \\\n  ".join(["mlptm prepare --output corpus", *options]))
    return "\n".join(lines)


def _shared_glob(paths: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*paths, strict=False))
    glob = "".join(letters[0] for letters in shared) + "*" * (len(paths) > 1)
    return shlex.quote(glob.removeprefix("file:"))
