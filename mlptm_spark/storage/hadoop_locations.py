"""Files that Spark's JVM reads and writes for us. PySpark has no public way to them."""

from __future__ import annotations

import errno
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from py4j.protocol import Py4JError, Py4JJavaError

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location, Stat, local_path

_MAX_DIRECT_BYTES = 1 << 16  # py4j is slow with more, which go by way of the local disk
_ERROR_NUMBERS = {
    "FileNotFoundException": errno.ENOENT,
    "RemoteFileChangedException": errno.ENOENT,  # S3A: it was replaced while it was read
    "AccessControlException": errno.EACCES,
    "AccessDeniedException": errno.EACCES,
    "ParentNotDirectoryException": errno.ENOTDIR,
}

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def hadoop_location(java: Any, configuration: Any, path: str) -> Location:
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

    @_with_os_errors
    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    @_with_os_errors
    def is_folder(self) -> bool:
        return bool(self._system.isDirectory(self._path))

    @_with_os_errors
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
        with tempfile.TemporaryDirectory() as folder:
            copy = local_path(folder) / "copy"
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

    @_with_os_errors
    def write(self, content: bytes) -> None:
        if len(content) <= _MAX_DIRECT_BYTES:
            stream = self._system.create(self._path, True)
            try:
                stream.write(content)
            finally:
                stream.close()
            return
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "copy")).write_bytes(content)
            self.move_from_local(copy)

    @_with_os_errors
    def move_from_local(self, file: Path) -> None:
        self._system.copyFromLocalFile(self._path_class(local_path(str(file)).uri), self._path)
        file.unlink()

    @_with_os_errors
    def move_to(self, target: Location) -> None:
        destination = self._path_class(target.uri)
        self._system.mkdirs(destination.getParent())
        if self._system.getClass().getSimpleName() == "DistributedFileSystem":
            self._system.rename(self._path, destination, self._overwriting())  # in one step
            return
        target.delete()
        if not self._system.rename(self._path, destination):
            raise OSError(f"{self} could not be moved to {target}")

    def _overwriting(self) -> Any:
        option = getattr(self._java.org.apache.hadoop.fs, "Options$Rename")
        options = self._java.java.lang.reflect.Array.newInstance(option.OVERWRITE.getClass(), 1)
        options[0] = option.OVERWRITE
        return options

    @_with_os_errors
    def delete(self) -> None:
        if self.exists():
            self._system.delete(self._path, True)
