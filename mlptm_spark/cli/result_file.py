"""`--result-file`: a command's outcome for a scheduler, as one JSON object."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from py4j.protocol import Py4JError

from mlptm_spark.cli.outcomes import Outcome
from mlptm_spark.errors import InputError
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location, is_local
from mlptm_spark.storage.paths import locate

_NAMES_IN_OUTPUTS = ("manifest.json", "current.json")
_STREAMS = (1, 2)


class ResultFile:
    def __init__(self, file: Location) -> None:
        self._file = file

    @classmethod
    def cleared(cls, spark: Session, path: str, arguments: Sequence[str]) -> Self:
        """Deletes an earlier command's file. Raises unless a new one can be written.

        `arguments` are the command's other ones.
        """
        if not path:
            raise InputError("--result-file: the path is empty.")
        file = locate(spark, path)
        if is_local(file.uri):
            file = locate(None, os.path.realpath(str(file)))
        try:
            if cause := _objection(file, path, arguments):
                raise InputError(f"--result-file {path} {cause}. Choose another path.")
            file.delete()
            probe = _beside(file)
            probe.write(b"{}")
            probe.delete()
        except (OSError, Py4JError) as error:
            raise _unwritable(file, error) from None
        return cls(file)

    def write(self, outcome: Outcome) -> None:
        """A reader finds the whole file or none."""
        content = {"status": outcome.status, "message": outcome.message, "result": outcome.result}
        unfinished = _beside(self._file)
        try:
            self._file.write_whole(f"{json.dumps(content)}\n".encode(), by_way_of=unfinished)
        except (OSError, Py4JError) as error:
            with suppress(OSError, Py4JError):
                unfinished.delete()
            raise _unwritable(self._file, error) from None


def _objection(file: Location, path: str, arguments: Sequence[str]) -> str | None:
    """Why this is no file to replace."""
    if file.is_folder() or path.endswith("/"):
        return "is a folder"
    if file.name in _NAMES_IN_OUTPUTS:
        return "has a name that outputs use"
    values = {value for each in arguments for value in (each, each.rpartition("=")[2]) if value}
    if path in values or str(file) in map(os.path.realpath, values):
        return "is also an input or output of this command"
    if is_local(file.uri) and _is_device_or_stream(Path(str(locate(None, path)))):
        return "is a device, a pipe or one of the command's own streams"
    return None


def _is_device_or_stream(path: Path) -> bool:
    if not path.exists():
        return False
    streams = map(os.fstat, _STREAMS)
    return not path.is_file() or any(os.path.samestat(path.stat(), each) for each in streams)


def _beside(file: Location) -> Location:
    return file.parent / f".mlptm-result-{secrets.token_hex(4)}"


def _unwritable(file: Location, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or "Spark cannot reach its file system"
    if isinstance(error, FileExistsError):
        cause = f"{error.filename} is not a folder"
    return InputError(f"--result-file {file} cannot be written: {cause}. Choose another path.")
