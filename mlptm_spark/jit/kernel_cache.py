"""The folder that holds the kernels' machine code: one for each state of the package's source."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

import llvmlite
import numba
import numpy as np

_MIN_FOLDERS_KEPT = 5  # of a few MB each
# A folder that was used this recently is never pruned, since a job may still be running.
_MIN_AGE_SECONDS = 24 * 3600
_PRUNED = ".pruned"
_FOLDER_NAME = re.compile(rf"[0-9a-f]{{16}}({re.escape(_PRUNED)})?")


@cache
def cache_folder() -> Path | None:
    """The cache's folder, under the first writable location that this user owns, or None.

    It holds code that is run, so no other user's folder will do.
    """
    if (key := _key()) is None:
        return None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for place in filter(None, (os.environ.get("NUMBA_CACHE_DIR"), home, tempfile.gettempdir())):
        with suppress(OSError):
            root = Path(place, f"mlptm-spark-{os.getuid()}")
            root.mkdir(0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid == os.getuid() and os.access(root, os.W_OK):
                folder = root / key
                folder.mkdir(exist_ok=True)
                os.utime(folder)  # its time says when it was last used
                prune(root)
                return folder
    return None


def prune(root: Path) -> None:
    """A process that loses its folder keeps the kernels that it has, and compiles the others."""
    last_used = {}
    for folder in root.iterdir():
        if _FOLDER_NAME.fullmatch(folder.name):
            with suppress(OSError):  # other processes prune too
                last_used[folder] = folder.stat().st_mtime
    newest_first = sorted(last_used, key=last_used.__getitem__, reverse=True)
    for folder in newest_first[_MIN_FOLDERS_KEPT:]:
        if time.time() - last_used[folder] > _MIN_AGE_SECONDS:
            with suppress(OSError):
                # Renamed first, so that no one pairs a new index with the old code files.
                shutil.rmtree(folder.rename(folder.with_suffix(_PRUNED)))


def _key() -> str | None:
    """A kernel takes in helpers, constants and types from any module, so every module counts."""
    sources = list(_sources(resources.files("mlptm_spark")))
    if not sources:  # installed as bytecode alone
        return None
    versions = (numba.__version__, llvmlite.__version__, np.__version__)
    return hashlib.sha256(repr((versions, sources)).encode()).hexdigest()[:16]


def _sources(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Each module's path and digest, also where the package is a zip file."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and entry.is_file():
            yield prefix + entry.name, hashlib.sha256(entry.read_bytes()).digest()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry, f"{prefix}{entry.name}/")
