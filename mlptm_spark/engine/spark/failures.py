"""From Spark's report of a failed task to the error that the same task gives in this process."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from mlptm_spark.errors import DamagedFileError, InputError
from mlptm_spark.storage.outputs import damaged_part

SPARK_ERRORS = (Py4JJavaError, PySparkException)

_CARRIED = {each.__name__: each for each in (InputError, DamagedFileError, FileNotFoundError)}
_MARKED = re.compile(r"^\s*RuntimeError: mlptm (\w+) ([0-9a-f]+)$", re.MULTILINE)
_UNREADABLE_PART = re.compile(r"(?:reading|read) file:? (\S+/part-\S+\.parquet)")
_DAMAGE = re.compile(r"CRC checksum|ChecksumException|ParquetDecoding|not a Parquet|can not read")
_UNSEEN_FILE = re.compile(r"FileNotFoundException: File file:(?://)?(/.*?) does not exist")


@contextmanager
def carried_to_driver() -> Iterator[None]:
    """In a task. Spark hands the driver only an error's text, so that must hold all of it."""
    try:
        yield
    except tuple(_CARRIED.values()) as error:
        name = next(name for name, own in _CARRIED.items() if isinstance(error, own))
        is_file = isinstance(error, FileNotFoundError)
        arguments = [*error.args, *([getattr(error, "filename", None)] if is_file else [])]
        raise RuntimeError(f"mlptm {name} {json.dumps(arguments).encode().hex()}") from error


@contextmanager
def raised_from_tasks() -> Iterator[None]:
    """On the driver."""
    try:
        yield
    except SPARK_ERRORS as error:
        trace = str(error)
        if marked := _MARKED.search(trace):
            own = _CARRIED[marked[1]](*json.loads(bytes.fromhex(marked[2])))
            _refuse_unseen(getattr(own, "filename", None))
            raise own from error
        if (part := _UNREADABLE_PART.search(trace)) and _DAMAGE.search(trace):
            cause = "it fails its checksum or is no Parquet"
            raise damaged_part(file_name(part[1]), cause) from error
        if unseen := _UNSEEN_FILE.search(trace):
            _refuse_unseen(unquote(unseen[1]))
        raise


def file_name(uri: str) -> str:
    """From Spark's name for a file to that of `str(Location)`."""
    return re.sub(r"^file:(?://)?", "", unquote(uri))


def _refuse_unseen(file: str | None) -> None:
    if file and os.path.exists(file):
        raise InputError(
            f"An executor does not see {file}, which is on the driver's disk.",
            "Copy it to a file system that all share, such as hdfs:// or s3a://.",
        )
