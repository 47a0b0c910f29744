"""Remote files that pyarrow reads and writes, for programs that have no JVM."""

from __future__ import annotations

import errno
import hashlib
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location, Stat

_ARROW_SCHEME = {"s3a": "s3", "s3n": "s3"}


def arrow_location(path: str, is_read_only: bool) -> Location:
    scheme, _, rest = path.partition("://")
    authority, _, name = rest.partition("/")
    try:
        system, top = fs.FileSystem.from_uri(f"{_ARROW_SCHEME.get(scheme, scheme)}://{authority}/")
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path}: pyarrow cannot use this file system ({error}).",
            "Start a SparkSession that has its connector first, or copy the folder here.",
        ) from None
    names = (f"{scheme}://{authority}", top.rstrip("/"), f"/{name}".rstrip("/"))
    return _Arrow(system, *names, is_read_only)


@dataclass(frozen=True)
class _Arrow(Location):
    _system: fs.FileSystem
    _origin: str  # SCHEME://AUTHORITY
    _top: str  # pyarrow's path for the origin, such as the bucket's name
    _path: str  # empty, or from a slash
    is_read_only: bool = True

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
        with self._system.open_output_stream(self._writable(), compression=None) as file:
            file.write(content)

    def move_to(self, target: Location) -> None:
        assert isinstance(target, _Arrow)
        self._system.move(self._top + self._path, target._writable())

    def move_from_local(self, file: Path) -> None:
        fs.copy_files(str(file), self._writable(), destination_filesystem=self._system)
        file.unlink()

    def delete(self) -> None:
        self._require_writable()
        if self.is_folder():
            self._system.delete_dir(self._top + self._path)
        elif self.exists():
            self._system.delete_file(self._top + self._path)

    def _writable(self) -> str:
        """pyarrow's path, in a folder that exists."""
        self._require_writable()
        if not self.is_on_object_store:
            self._system.create_dir(posixpath.dirname(self._top + self._path))
        return self._top + self._path

    def _info(self) -> fs.FileInfo:
        try:
            return self._system.get_file_info(self._top + self._path)
        except OSError as error:
            raise InputError(
                f"{self} cannot be read: {error}", "Check its address, and your credentials."
            ) from None

    def _require_writable(self) -> None:
        if self.is_read_only:
            raise OSError(errno.EROFS, "Without Spark it is only read", str(self))
