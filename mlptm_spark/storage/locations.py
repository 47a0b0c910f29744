"""A file or folder on any file system that Spark reads."""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from py4j.protocol import Py4JError, Py4JJavaError

from mlptm_spark.errors import InputError, NeedsSpark

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/")
_LOCAL_SCHEME = re.compile(r"^file:(?://(?=/))?")
_ERROR_NUMBERS = {
    "FileNotFoundException": errno.ENOENT,
    "AccessControlException": errno.EACCES,
    "AccessDeniedException": errno.EACCES,
    "ParentNotDirectoryException": errno.ENOTDIR,
}

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Stat(NamedTuple):
    size: int
    modified_ms: int


class Location(ABC):
    """`str()` gives the absolute path, as messages and manifests show it."""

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


class _Local(Location):
    def __init__(self, path: str | Path) -> None:
        self._path = Path(os.path.abspath(os.path.expanduser(path)))

    def __str__(self) -> str:
        return self._path.as_posix()

    def __truediv__(self, name: str) -> Location:
        return _Local(self._path / name)

    @property
    def parent(self) -> Location:
        return _Local(self._path.parent)

    @property
    def uri(self) -> str:
        return f"file:{self}"

    def exists(self) -> bool:
        return self._path.exists()

    def is_folder(self) -> bool:
        return self._path.is_dir()

    def children(self, prefix: str = "") -> list[Location]:
        paths = sorted(self._path.iterdir()) if self.is_folder() else []
        return [_Local(path) for path in paths if path.name.startswith(prefix)]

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
        return next((_Local(x) for x in paths if x.is_symlink() and not x.exists()), None)

    def contains(self, other: Location) -> bool:
        if super().contains(other):
            return True
        real_path = Path(os.path.realpath(str(other)))
        return isinstance(other, _Local) and real_path.is_relative_to(os.path.realpath(self._path))

    def write(self, content: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(content)

    def move_to(self, target: Location) -> None:
        Path(str(target.parent)).mkdir(parents=True, exist_ok=True)
        shutil.move(self._path, str(target))

    def move_from_local(self, file: Path) -> None:
        _Local(file).move_to(self)

    def delete(self) -> None:
        if self.is_folder() and not self._path.is_symlink():
            shutil.rmtree(self._path)
        else:
            self._path.unlink(missing_ok=True)


def _with_os_errors(method: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """So that callers treat every file system alike."""

    @wraps(method)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        try:
            return method(*arguments, **named)
        except Py4JJavaError as error:
            cause = error.java_exception
            number = _ERROR_NUMBERS.get(cause.getClass().getSimpleName(), errno.EIO)
            raise OSError(number, cause.getMessage(), str(arguments[0])) from error

    return call


class _Hadoop(Location):
    def __init__(self, java: Any, path_class: Any, system: Any, path: Any) -> None:
        self._java = java
        self._path_class = path_class
        self._system = system
        self._path = path
        self._text: str = path.toString()

    def _at(self, path: Any) -> Location:
        return _Hadoop(self._java, self._path_class, self._system, path)

    def __str__(self) -> str:
        return self._text

    def __truediv__(self, name: str) -> Location:
        return self._at(self._path_class(f"{self._text.rstrip('/')}/{name}"))

    @property
    def parent(self) -> Location:
        return self._at(self._path.getParent() or self._path)

    @property
    def uri(self) -> str:
        return self._text

    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    def is_folder(self) -> bool:
        return bool(self._system.isDirectory(self._path))

    def children(self, prefix: str = "") -> list[Location]:
        listing = self._system.listStatus(self._path) if self.is_folder() else []
        found = (self._at(status.getPath()) for status in listing)
        return sorted((child for child in found if child.name.startswith(prefix)), key=str)

    @_with_os_errors
    def stat(self) -> Stat:
        status = self._system.getFileStatus(self._path)
        return Stat(status.getLen(), status.getModificationTime())

    @_with_os_errors
    def read(self, limit: int | None = None, start: int = 0) -> bytes:
        if limit is not None:
            stream = self._system.open(self._path)
            try:
                stream.seek(start)
                return bytes(stream.readNBytes(limit))
            finally:
                stream.close()
        # Whole files go by way of the local disk: py4j is slow with large byte strings.
        with tempfile.TemporaryDirectory() as folder:
            copy = _Local(folder) / "copy"
            self._system.copyToLocalFile(self._path, self._path_class(copy.uri))
            return copy.read(start=start)

    @_with_os_errors
    def digest(self, algorithm: str) -> str:
        digests = self._java.org.apache.commons.codec.digest.DigestUtils
        stream = self._system.open(self._path)
        try:
            return str(getattr(digests, f"{algorithm}Hex")(stream))
        finally:
            stream.close()

    def write(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "copy")).write_bytes(content)
            self.move_from_local(copy)

    @_with_os_errors
    def move_from_local(self, file: Path) -> None:
        self._system.copyFromLocalFile(self._path_class(_Local(file).uri), self._path)
        file.unlink()

    @_with_os_errors
    def move_to(self, target: Location) -> None:
        destination = self._path_class(target.uri)
        self._system.mkdirs(destination.getParent())
        target.delete()
        if not self._system.rename(self._path, destination):
            raise OSError(f"{self} could not be moved to {target}")

    def delete(self) -> None:
        if self.exists():
            self._system.delete(self._path, True)


def has_scheme(path: str) -> bool:
    return bool(_SCHEME.match(path))


def is_local(path: str) -> bool:
    """Whether the path can be read without Spark."""
    scheme = _SCHEME.match(path)
    return scheme is None or scheme[1] == "file"


def locate(spark: SparkSession | None, path: str) -> Location:
    """A path without a scheme is on Spark's default file system, or local without a session."""
    if spark is None:
        if not is_local(path):
            raise NeedsSpark(f"{path} is not a local path, so reading it needs a SparkSession.")
        return _Local(_LOCAL_SCHEME.sub("", path))
    # PySpark has no public way to Hadoop's file systems.
    java: Any = spark.sparkContext._jvm
    configuration = spark._jsparkSession.sessionState().newHadoopConf()
    default = configuration.get("fs.defaultFS")
    if is_local(path if has_scheme(path) else default):
        return locate(None, path)
    path_class = java.org.apache.hadoop.fs.Path
    try:
        system = path_class(path).getFileSystem(configuration)
    except Py4JError as error:
        cause = getattr(error, "java_exception", None)
        raise InputError(
            f"{path}: Spark cannot use this file system ({cause and cause.getMessage()}). "
            "Check the address, and that its connector is on the class path."
        ) from None
    return _Hadoop(java, path_class, system, system.makeQualified(path_class(path)))
