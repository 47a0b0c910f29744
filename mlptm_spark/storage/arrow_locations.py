"""Remote files that pyarrow reads, for programs that have no JVM."""

from __future__ import annotations

import errno
import hashlib
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import pyarrow as pa
from pyarrow import fs

from mlptm_spark.errors import InputError
from mlptm_spark.storage.driver import session_with_jvm
from mlptm_spark.storage.locations import Location, Stat, is_local, refuse_password
from mlptm_spark.storage.paths import locate

_ARROW_SCHEME = {"s3a": "s3", "s3n": "s3"}


def locate_for_reading(path: str) -> Location:
    """A path without a scheme is local. Spark reads the others if its JVM is running anyway."""
    if is_local(path):
        return locate(None, path)
    if spark := session_with_jvm():
        return locate(spark, path)
    refuse_password(path)
    scheme, _, rest = path.partition("://")
    authority, _, name = rest.partition("/")
    try:
        system, top = fs.FileSystem.from_uri(f"{_ARROW_SCHEME.get(scheme, scheme)}://{authority}/")
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path}: pyarrow cannot use this file system ({error}).",
            "Start a SparkSession that has its connector first, or copy the folder here.",
        ) from None
    return _Arrow(system, f"{scheme}://{authority}", top.rstrip("/"), f"/{name}".rstrip("/"))


@dataclass(frozen=True)
class _Arrow(Location):
    _system: fs.FileSystem
    _origin: str  # SCHEME://AUTHORITY
    _top: str  # pyarrow's path for the origin, such as the bucket's name
    _path: str  # empty, or from a slash

    is_read_only = True

    def __str__(self) -> str:
        return self._origin + self._path

    def __truediv__(self, name: str) -> Location:
        return replace(self, _path=f"{self._path}/{name}")

    @property
    def parent(self) -> Location:
        return replace(self, _path=posixpath.dirname(self._path).rstrip("/"))

    @property
    def uri(self) -> str:
        return str(self)

    def exists(self) -> bool:
        return bool(self._info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == fs.FileType.Directory)

    def children(self, prefix: str = "") -> list[Location]:
        selector = fs.FileSelector(self._top + self._path)
        listing = self._system.get_file_info(selector) if self.is_folder() else []
        names = sorted(each.base_name for each in listing)
        return [self / name for name in names if name.startswith(prefix)]

    def stat(self) -> Stat:
        info = self._info()
        if info.type == fs.FileType.NotFound:
            raise FileNotFoundError(errno.ENOENT, "No such file", str(self))
        return Stat(info.size, (info.mtime_ns or 0) // 1_000_000)

    def read(self, limit: int | None = None, start: int = 0) -> bytes:
        with self._system.open_input_file(self._top + self._path) as file:
            file.seek(start)
            return bytes(file.read(limit))

    def digest(self, algorithm: str) -> str:
        return hashlib.new(algorithm, self.read()).hexdigest()

    def write(self, content: bytes) -> None:
        self._refuse_change()

    def move_to(self, target: Location) -> None:
        self._refuse_change()

    def move_from_local(self, file: Path) -> None:
        self._refuse_change()

    def delete(self) -> None:
        self._refuse_change()

    def _info(self) -> fs.FileInfo:
        try:
            return self._system.get_file_info(self._top + self._path)
        except OSError as error:
            raise InputError(
                f"{self} cannot be read: {error}", "Check its address, and your credentials."
            ) from None

    def _refuse_change(self) -> NoReturn:
        raise OSError(errno.EROFS, "Without Spark it is only read", str(self))
