"""The folders that hold the kernels' machine code: one for each module and state of its sources.

A kernel takes in helpers, constants and types from other modules, so a module's sources are itself
and all that it imports from the package, however indirectly.
"""

import hashlib
import os
import pickle
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TypeVar, cast

import llvmlite
import numba
import numpy as np

Value = TypeVar("Value")

_MIN_FOLDERS_KEPT = 150  # of under a MB each, mostly; one state of the package has about 30
# A folder that was used this recently is never pruned, since a job may still be running.
_MIN_AGE_SECONDS = 24 * 3600
_PRUNED = ".pruned"
_FOLDER_NAME = re.compile(rf"[0-9a-f]{{16}}({re.escape(_PRUNED)})?")


_IMPORT = re.compile(rb"^from (mlptm_spark[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def cache_folder(module: str) -> Path | None:
    """None if no location is writable, or the module is no source file of this package."""
    if not _source(module) or (root := _root()) is None:
        return None
    versions = (numba.__version__, llvmlite.__version__, np.__version__)
    sources = b"\0".join(map(_source, sorted(_with_imports(module))))
    folder = root / hashlib.sha256(repr((versions, module)).encode() + sources).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        os.utime(folder)  # its time says when it was last used
    return folder


def kept_on_disk(module: str, name: str, make: Callable[[], Value]) -> Value:
    """A value that is slow to make, and follows from its name and the module's sources."""
    if (folder := cache_folder(module)) is None:
        return make()
    with suppress(OSError, EOFError, pickle.UnpicklingError), (folder / name).open("rb") as file:
        return cast(Value, pickle.load(file))
    value = make()
    with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as unfinished:
        Path(unfinished, name).write_bytes(pickle.dumps(value, 5))
        Path(unfinished, name).replace(folder / name)
    return value


@cache
def _root() -> Path | None:
    """Under the first writable location that this user owns, since it holds code that is run."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for place in filter(None, (os.environ.get("NUMBA_CACHE_DIR"), home, tempfile.gettempdir())):
        with suppress(OSError):
            root = Path(place, f"mlptm-spark-{os.getuid()}")
            root.mkdir(0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid == os.getuid() and os.access(root, os.W_OK):
                prune(root)
                return root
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


def _with_imports(module: str) -> set[str]:
    found = set()
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _imports(name)
    return found


@cache
def _imports(module: str) -> list[str]:
    """Those at its top, where the package always writes `from mlptm_spark... import`."""
    names = []
    for source, members in _IMPORT.findall(_source(module)):
        names += [source, *(b"%s.%s" % (source, x) for x in re.findall(rb"\b[a-z]\w*", members))]
    return [name for name in map(bytes.decode, names) if _source(name)]


@cache
def _source(module: str) -> bytes:
    """Empty if there is no such module. The package may be a zip file."""
    package, *parts = module.split(".")
    if package != "mlptm_spark" or not parts:
        return b""
    folder = resources.files(package).joinpath(*parts[:-1])
    files = (folder / f"{parts[-1]}.py", folder / parts[-1] / "__init__.py")
    return next((file.read_bytes() for file in files if file.is_file()), b"")
