"""Files as batches of *records*: the bytes of one page, line or row each."""

import io
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise
from typing import BinaryIO

from mlptm_spark.engine.files import TASK_BYTES, read_files
from mlptm_spark.engine.local import one_in_each_place
from mlptm_spark.engine.runner import Dataset, Runner, union
from mlptm_spark.engine.runs import in_runs
from mlptm_spark.errors import DamagedFileError
from mlptm_spark.readers import splitting
from mlptm_spark.readers.compression import DECOMPRESSION_ERRORS, decompressed, decompressing
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.multistream import records_of_streams, stream_starts
from mlptm_spark.readers.splitting import split_records, too_large
from mlptm_spark.storage.driver import has_jvm
from mlptm_spark.storage.locations import Location, is_local

Record = tuple[str, int, bytes]  # its file's name, the line on which it starts or 0, its content
Records = Dataset[list[Record]]
Numbered = Iterable[tuple[int, bytes]]  # one file's records, without its name
Assembler = Callable[[str, Iterator[bytes]], Numbered]  # from a file's name and its pieces in order
Unpacker = Callable[[str, BinaryIO], Numbered]  # from a file's name and its content

# Hadoop holds a line whole however long it is, and a small compressed file can hide gigabytes in
# one. So our tasks decompress the files up to these sizes, which Spark would not split anyway.
_LARGEST_UNPACKED_BY_US = {None: TASK_BYTES, "gz": 64 << 20, "bz2": 256 << 10}
_PROBES = 64  # places of a large remote file at which a record's end is sought
_PROBE_BYTES = 64 << 10
_COMPRESSED_PROBE_BYTES = 4 << 20
_SHARES = 16  # of a batch that is shared out


def read_records(
    runner: Runner, files: Sequence[InputFile], separator: str | None = None
) -> Records:
    """Split the files at the separator, or else into lines. An oversized record stops the job."""
    found = []
    whole = []
    hadoops = []
    splits_bzip2 = has_jvm(runner.spark)
    for file in files:
        is_here = is_local(file.location.uri)
        if is_here and not file.compression and file.size > TASK_BYTES:
            ends = [0, *_record_ends(file, separator, TASK_BYTES), file.size]
            read = partial(_records_between, file.location, separator)
            found.append(runner.distribute(list(pairwise(ends))).map(read))
        elif is_here and separator and (starts := stream_starts(file)):
            spans = runner.distribute(list(pairwise([*starts, file.size])))
            found.append(spans.flat_map(partial(_records_of_streams, file.location, separator)))
        elif _suits_hadoop(file) and (not is_here or (splits_bzip2 and file.compression == "bz2")):
            hadoops.append(file)
        else:
            whole.append(file)
    if whole:
        found.append(_by_our_tasks(runner, whole, separator, _as_they_are))
    return union(found + _by_hadoop(runner, hadoops, separator, _as_they_are, TASK_BYTES))


def assemble_records(
    runner: Runner, files: Sequence[InputFile], separator: str, assemble: Assembler
) -> Records:
    """For formats that must be read from their start: each file streams through one task."""
    remote = [x for x in files if not is_local(x.location.uri) and _suits_hadoop(x)]
    found = _by_hadoop(runner, remote, separator, assemble, max(file.size for file in files))
    names = set(map(str, remote))
    if others := [file for file in files if str(file) not in names]:
        found.append(_by_our_tasks(runner, others, separator, assemble))
    return union(found)


def unpack_files(runner: Runner, files: Sequence[InputFile], unpack: Unpacker) -> Records:
    """Hand each file's content to a task."""

    def read(contents: Iterator[tuple[str, BinaryIO]]) -> Iterator[list[Record]]:
        return in_batches((name, *x) for name, own in contents for x in unpack(name, own))

    return read_files(runner, [file.location for file in files], read)


def in_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    return in_runs(records, lambda record: len(record[0]) + len(record[2]), TASK_BYTES)


def shared_out(records: Records, size: int) -> Records:
    """For all executors to parse what few tasks had to read. `size` is that of the records."""
    if not has_jvm(records.runner.spark):
        return one_in_each_place(records)
    if size <= 2 * TASK_BYTES:
        return records
    places = max(records.runner.slots, size // TASK_BYTES)
    shares = min(places, _SHARES)

    def route(batch: list[Record]) -> Iterator[tuple[int, list[Record]]]:
        first = zlib.crc32(batch[0][2]) if batch else 0
        return (((first + n) % places, batch[n::shares]) for n in range(shares))

    return records.send(route, places).map(lambda got: list(chain.from_iterable(got[1])))


def _as_they_are(_: str, pieces: Iterator[bytes]) -> Numbered:
    return ((0, piece) for piece in pieces)


def _records_between(file: Location, separator: str | None, span: tuple[int, int]) -> list[Record]:
    name = str(file)
    content = io.BytesIO(file.read(span[1] - span[0], start=span[0]))
    return [(name, 0, record) for record in split_records(name, content, separator)]


def _records_of_streams(
    file: Location, separator: str, span: tuple[int, int]
) -> Iterator[list[Record]]:
    name = str(file)
    try:
        yield from in_batches((name, 0, x) for x in records_of_streams(file, separator, *span))
    except DECOMPRESSION_ERRORS as error:
        raise DamagedFileError(name, str(error)) from None


def _by_our_tasks(
    runner: Runner, files: Sequence[InputFile], separator: str | None, assemble: Assembler
) -> Records:
    damaged = {str(file) for file in files if file.is_damaged}

    def pieces(name: str, content: BinaryIO) -> Iterator[bytes]:
        try:
            yield from split_records(name, decompressing(name, content), separator)
        except DECOMPRESSION_ERRORS as error:
            if name not in damaged:
                raise DamagedFileError(name, str(error)) from None

    return unpack_files(runner, files, lambda name, content: assemble(name, pieces(name, content)))


def _suits_hadoop(file: InputFile) -> bool:
    """Its older versions know the endings of compressed files in lower case only."""
    can_read = not file.compression or file.location.name.endswith((".gz", ".bz2"))
    is_large = file.size > _LARGEST_UNPACKED_BY_US[file.compression]
    return is_large and can_read and file.location.spark_opens


def _by_hadoop(
    runner: Runner,
    files: Sequence[InputFile],
    separator: str | None,
    assemble: Assembler,
    task_bytes: int,
) -> list[Records]:
    if not files:
        return []
    from mlptm_spark.engine.spark.hadoop_files import read_pieces  # it loads Spark

    def checked(name: str, piece: bytes) -> bytes:
        if len(piece) > splitting.LARGEST_RECORD:
            raise too_large(name, piece)
        return piece

    def read(name: str, pieces: Iterator[bytes]) -> Iterator[list[Record]]:
        return in_batches((name, *x) for x in assemble(name, map(partial(checked, name), pieces)))

    found = []
    for is_damaged in sorted({file.is_damaged for file in files}):
        alike = [file for file in files if file.is_damaged == is_damaged]
        for file in alike:
            _probe_for_endless_record(file, separator)
        locations = [file.location for file in alike]
        found.append(read_pieces(runner, locations, separator, read, task_bytes, is_damaged))
    return found


def _probe_for_endless_record(file: InputFile, separator: str | None) -> None:
    """A record of gigabytes would fill the Java heap before a task could measure it.

    A plain file is probed throughout, and a compressed one at its start.
    """
    if not file.compression:
        deque(_record_ends(file, separator, max(TASK_BYTES, file.size // _PROBES)), 0)
    elif file.compression == "gz" or (separator or "\n").encode() not in file.head:
        start = file.location.read(_COMPRESSED_PROBE_BYTES)
        with suppress(*DECOMPRESSION_ERRORS):  # the probe cuts the stream
            deque(split_records(str(file), decompressed(str(file), start), separator), 0)


def _record_ends(file: InputFile, separator: str | None, step: int) -> Iterator[int]:
    """Offsets of a plain file that follow a separator, at least `step` apart."""
    limit = splitting.LARGEST_RECORD
    ending = re.compile(re.escape(separator.encode()) if separator else rb"\n|\r(?=[^\n])")
    offset = 0
    while (offset := offset + step) < file.size:
        for length in (_PROBE_BYTES, limit // 16, limit + 1):
            if found := ending.search(content := file.location.read(length, start=offset)):
                break
        if not found:
            if len(content) > limit:
                raise too_large(f"{file}, from byte {offset:,}", content)
            return
        offset += found.end()
        yield offset
