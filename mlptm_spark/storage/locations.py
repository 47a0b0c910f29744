"""A file or folder on any file system that Spark reads. `paths.locate` chooses the class."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mlptm_spark.errors import InputError

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/")
_LOCAL_SCHEME = re.compile(r"^file:(?://(?=/))?")
# USER:PASSWORD@, but not HOST:PORT/ and a later @. Amazon's secret keys may have slashes.
_PASSWORD = re.compile(r"(?<=://)[^/:@\s]+:(?!\d*/)[^@\s]+@")
# The stores that may rename by copying, and show a new file only when it is whole.
_OBJECT_STORES = set(
    "s3 s3a s3n gs abfs abfss wasb wasbs dbfs oss obs cos cosn tos oci r2 swift swift2d".split()
)


class Stat(NamedTuple):
    size: int
    modified_ms: int


class Location(ABC):
    """`str()` gives the absolute path, as messages and manifests show it."""

    is_read_only = False

    @abstractmethod
    def __str__(self) -> str: ...
    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...
    @property
    @abstractmethod
    def parent(self) -> Location: ...
    @property
    @abstractmethod
    def uri(self) -> str:
        """The path for Spark's writers."""

    @abstractmethod
    def exists(self) -> bool: ...
    @abstractmethod
    def is_folder(self) -> bool: ...
    @abstractmethod
    def children(self, prefix: str = "") -> list[Location]:
        """Those whose names start so, in order of name; none unless this is a folder."""

    @abstractmethod
    def stat(self) -> Stat: ...
    @abstractmethod
    def read(self, limit: int | None = None, start: int = 0) -> bytes: ...
    @abstractmethod
    def digest(self, algorithm: str) -> str:
        """The whole file's md5, sha1, sha256 or sha512, in hexadecimal."""

    @abstractmethod
    def write(self, content: bytes) -> None: ...
    @abstractmethod
    def move_to(self, target: Location) -> None:
        """Move a file, replacing the target."""

    @abstractmethod
    def move_from_local(self, file: Path) -> None:
        """Move a local file here."""

    @abstractmethod
    def delete(self) -> None:
        """Delete a file or a whole folder, if it exists."""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def as_glob(self) -> str:
        """The path for Spark's readers, which take every path as a glob."""
        return re.sub(r"([\\\[\]{}*?])", r"\\\1", self.uri)

    @property
    def hidden(self) -> bool:
        """Whether Spark passes over a file of this name."""
        return self.name.startswith((".", "_"))

    @property
    def spark_opens(self) -> bool:
        """Spark's readers also fail on a name with a colon."""
        return not (self.hidden or ":" in self.name)

    @property
    def is_on_object_store(self) -> bool:
        return self.uri.partition(":")[0].lower() in _OBJECT_STORES

    def write_whole(self, content: bytes, by_way_of: Location) -> None:
        """Write so that no reader finds a part of the content, if need be by renaming a file."""
        if self.is_on_object_store:
            self.write(content)
        else:
            by_way_of.write(content)
            by_way_of.move_to(self)

    def broken_link(self) -> Location | None:
        """This path or a folder above it, if that is a symbolic link to nothing."""
        return None

    def contains(self, other: Location) -> bool:
        """Whether the other path is this one, or lies below it."""
        return f"{other}/".startswith(f"{self}/")

    def files(self) -> Iterator[Location]:
        """This file, or the visible files below this folder."""
        if not self.is_folder():
            yield self
        for child in self.children():
            if not child.hidden:
                yield from child.files()


class LocalPath(Location):
    def __init__(self, path: str | Path) -> None:
        self._path = Path(os.path.abspath(os.path.expanduser(path)))

    def __str__(self) -> str:
        return self._path.as_posix()

    def __truediv__(self, name: str) -> Location:
        return LocalPath(self._path / name)

    @property
    def parent(self) -> Location:
        return LocalPath(self._path.parent)

    @property
    def uri(self) -> str:
        return f"file:{self}"

    def exists(self) -> bool:
        return self._path.exists()

    def is_folder(self) -> bool:
        return self._path.is_dir()

    def children(self, prefix: str = "") -> list[Location]:
        paths = sorted(self._path.iterdir()) if self.is_folder() else []
        return [LocalPath(path) for path in paths if path.name.startswith(prefix)]

    def stat(self) -> Stat:
        status = self._path.stat()
        return Stat(status.st_size, status.st_mtime_ns // 1_000_000)

    def read(self, limit: int | None = None, start: int = 0) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(limit)

    def digest(self, algorithm: str) -> str:
        with self._path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()

    def broken_link(self) -> Location | None:
        paths = (self._path, *self._path.parents)
        return next((LocalPath(x) for x in paths if x.is_symlink() and not x.exists()), None)

    def contains(self, other: Location) -> bool:
        if super().contains(other):
            return True
        real_path = Path(os.path.realpath(str(other)))
        return isinstance(other, LocalPath) and real_path.is_relative_to(
            os.path.realpath(self._path)
        )

    def write(self, content: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(content)

    def move_to(self, target: Location) -> None:
        Path(str(target.parent)).mkdir(parents=True, exist_ok=True)
        shutil.move(self._path, str(target))

    def move_from_local(self, file: Path) -> None:
        LocalPath(file).move_to(self)

    def delete(self) -> None:
        if self.is_folder() and not self._path.is_symlink():
            shutil.rmtree(self._path)
        else:
            self._path.unlink(missing_ok=True)


def has_scheme(path: str) -> bool:
    return bool(_SCHEME.match(path))


def is_local(path: str) -> bool:
    """Whether the path can be read without Spark."""
    scheme = _SCHEME.match(path)
    return scheme is None or scheme[1] == "file"


def without_passwords(text: str) -> str:
    return _PASSWORD.sub("***@", text)


def refuse_password(path: str) -> None:
    if (shown := without_passwords(path)) != path:
        raise InputError(
            f"{shown} holds a password, which manifests and logs would record. Give credentials "
            "in Spark's settings or in the environment."
        )


def local_path(path: str) -> Location:
    return LocalPath(_LOCAL_SCHEME.sub("", path))
