"""Reading and publishing an output: a folder of Parquet tables and a manifest.

A job builds in a sibling folder. Writing the manifest there commits it; the files are then moved
over one at a time, the manifest last. Every step of that swap can be repeated, so whichever command
comes next finishes one that was interrupted. All of it needs the output's claim.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError

from mlptm_spark.errors import BusyError, InputError
from mlptm_spark.storage.claims import Claim, claimed, refuse_broken_link
from mlptm_spark.storage.frames import spark_schema
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import (
    COPY_AGAIN,
    MANIFEST,
    Manifest,
    file_digest,
    heading,
    kind_of,
    read_manifest,
)
from mlptm_spark.storage.schemas import FORMAT_VERSIONS
from mlptm_spark.storage.versions import Versions, current_part

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

WORKPLACE_ENDING = ".mlptm-partial"
_STARTED = "_started"
CHECKPOINTS = "_checkpoints"
_REPLACED = "_replaced.json"
_SWAP_SECONDS = 60  # that a reader waits for another run to move its files
_STRICT_READING = {
    "parquet.page.verify-checksum.enabled": "true",
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
}


@dataclass(frozen=True)
class Output:
    """A finished output."""

    folder: Location
    manifest: Manifest

    @property
    def kind(self) -> str:
        return kind_of(self.manifest)

    def has(self, table: str) -> bool:
        return any(name.startswith(f"{table}/") for name in self.manifest["files"])

    def table(self, name: str) -> pa.Table:
        """A table that is small enough for the driver."""
        return read_parts(self._parts(name))

    def parts(self, name: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The same a file at a time, in the order in which they were written."""
        return (read_parts([part], columns) for part in self._parts(name))

    def frame(self, spark: SparkSession, name: str, schema: pa.Schema) -> DataFrame:
        paths = [part.pattern for part in self._parts(name)]
        return spark.read.options(**_STRICT_READING).schema(spark_schema(schema)).parquet(*paths)

    def faults(self, prefix: str = "") -> list[str]:
        """The listed files that are missing, or are not the ones that were written."""
        names = (name for name in self.manifest["files"] if name.startswith(prefix))
        return list(filter(None, map(self.fault_of, names)))

    def fault_of(self, name: str) -> str | None:
        file = self.folder / name
        size = self.manifest["files"][name]
        if not file.exists() or file.stat().size != size:
            return f"{file} is missing, or is not the size that {MANIFEST} records"
        recorded = self.manifest.get("file_digests", {}).get(name)  # older outputs have none
        if recorded and recorded != file_digest(file, size):
            return f"{file} is damaged, or is another output's: {MANIFEST} records another digest"
        return None

    def _parts(self, table: str) -> list[Location]:
        if faults := self.faults(f"{table}/"):
            raise InputError(f"{faults[0]}. {COPY_AGAIN}")
        if not self.has(table):
            raise InputError(f"{self.folder / MANIFEST} lists no table {table}. {COPY_AGAIN}")
        return [
            self.folder / name for name in self.manifest["files"] if name.startswith(f"{table}/")
        ]


def read_parts(parts: list[Location], columns: list[str] | None = None) -> pa.Table:
    tables = []
    for part in parts:
        try:
            file = pq.ParquetFile(pa.BufferReader(part.read()), page_checksum_verification=True)
            tables.append(file.read(columns))
        except (pa.ArrowException, OSError) as error:
            raise damaged_part(str(part), str(error)) from None
    return pa.concat_tables(tables)


def damaged_part(file: str, cause: str) -> InputError:
    cause = cause.strip().rstrip(".")
    return InputError(f"{file} is damaged: {cause}. {COPY_AGAIN}")


def find_output(folder: Location) -> Output | None:
    """The finished output of ours in this folder, of whatever kind."""
    _await_swap(folder)
    manifest = read_manifest(folder / MANIFEST)
    return None if manifest is None else Output(folder, manifest)


def open_output(folder: Location, kind: str | None = None) -> Output:
    """A refresh folder stands for its current version's output of this kind, or its model."""
    folder = current_part(folder, kind or "model")
    output = find_output(folder)
    if output is None:
        if _workplace(folder).exists():
            raise InputError(f"{folder} is unfinished. Repeat the command that was writing it.")
        if not folder.exists():
            raise InputError(f"{folder}: no such folder.")
        raise InputError(f"{folder} has no readable {MANIFEST} of ours: it is no finished output.")
    found, version = output.kind, output.manifest["format_version"]
    if kind not in (None, found):
        raise InputError(f"{folder} holds a {found}, where a {kind} is needed.")
    if version not in range(1, FORMAT_VERSIONS.get(found, 0) + 1):
        raise InputError(
            f"{folder} has {found} format {version}, which this release cannot read. "
            "Upgrade mlptm-spark."
        )
    return output


class Draft:
    """An output that is being written."""

    def __init__(
        self,
        folder: Location,
        kind: str,
        claim: Claim | None = None,
        destination: Location | None = None,
    ) -> None:
        """`destination` is the folder that the files will move to, if they will."""
        self.folder = folder
        self.claim = claim
        self._kind = kind
        self._destination = destination
        self._timings: dict[str, float] = {}
        self._started = time.monotonic()

    def clear(self) -> None:
        """Delete all but the checkpoints."""
        for leftover in self.folder.children():
            if leftover.name not in (CHECKPOINTS, _STARTED):
                leftover.delete()

    def write_table(self, name: str, table: pa.Table, part: int = 0) -> None:
        content = pa.BufferOutputStream()
        pq.write_table(table, content, write_page_checksum=True)
        (self.folder / name / f"part-{part:05}.parquet").write(content.getvalue().to_pybytes())

    def write_frame(self, name: str, frame: DataFrame) -> DataFrame:
        """Write a table from the tasks, and return it as read back."""
        table = self.folder / name
        frame.write.parquet(table.uri)
        return frame.sparkSession.read.schema(frame.schema).parquet(table.pattern)

    def write_lines(self, name: str, lines: DataFrame) -> None:
        """Write one text file, from a frame with one column and one partition."""
        parts = self.folder / f"_{name}"
        lines.write.text(parts.uri)
        next(parts.files()).move_to(self.folder / name)
        parts.delete()

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._timings[step] = round(time.monotonic() - started, 3)

    def finish(self, contents: Manifest) -> Manifest:
        """Write the manifest, which makes the folder a finished output."""
        prefix = f"{self.folder}/"
        files = self.folder.files() if self.folder.exists() else ()
        sizes = {str(file).removeprefix(prefix): file.stat().size for file in files}
        sizes = {name: size for name, size in sizes.items() if not name.startswith(MANIFEST)}
        if self._destination:
            _refuse_to_replace_users_files(self._destination, sizes)
        manifest = {
            **heading(self._kind),
            **contents,
            "seconds": {**self._timings, "total": round(time.monotonic() - self._started, 3)},
            "files": sizes,
            "file_digests": {name: file_digest(self.folder / name, sizes[name]) for name in sizes},
        }
        if self.claim:
            self.claim.confirm()
        unfinished = self.folder / f"{MANIFEST}.part"
        unfinished.write(json.dumps(manifest, ensure_ascii=False, indent=1).encode())
        unfinished.move_to(self.folder / MANIFEST)
        return manifest


@contextmanager
def replacing(folder: Location, kind: str, overwrite: bool) -> Iterator[Draft]:
    """A draft that takes the folder's place once finished. A failure leaves only checkpoints."""
    workplace = _workplace(folder)
    with claimed(folder) as claim:
        _finish_swap(folder)
        check_replaceable(folder, kind, overwrite)
        if kind != "model" and (workplace / CHECKPOINTS).children():
            raise InputError(
                f"{folder} is the output of an unfinished train. Choose another --output."
            )
        draft = Draft(workplace, kind, claim, destination=folder)
        (workplace / _STARTED).write(b"")
        draft.clear()
        try:
            yield draft
        except BaseException:
            with suppress(OSError, Py4JError):  # the first error is the one to report
                claim.confirm()
                draft.clear()
                if not (workplace / CHECKPOINTS).children():
                    workplace.delete()
            raise
        _finish_swap(folder)


def check_replaceable(folder: Location, kind: str, overwrite: bool) -> None:
    refuse_broken_link(folder)
    output = find_output(folder)
    _refuse_foreign_workplace(_workplace(folder))
    if output is None:
        if Versions.find(folder):
            raise InputError(f"{folder} is kept by refresh. Choose another --output.")
        if folder.exists() and (not folder.is_folder() or folder.children()):
            raise InputError(
                f"{folder} exists and is not an output of mlptm, so it is never replaced. "
                "Choose another --output."
            )
    elif (found := output.kind) != kind:
        raise InputError(
            f"{folder} holds another kind of output ({found}). Choose another --output."
        )
    elif not overwrite:
        raise InputError(
            f"{folder} holds a finished output. Add --overwrite to replace it, "
            "or choose another --output."
        )


def refuse_input_in_workplace(output: Location, source: Location) -> None:
    if (workplace := _workplace(output)).contains(source):
        raise InputError(
            f"{source} lies in {workplace}, which the job empties to build its output there. "
            "Move it, or choose another --output."
        )


def _refuse_foreign_workplace(workplace: Location) -> None:
    if not workplace.exists() or any((workplace / x).exists() for x in (_STARTED, CHECKPOINTS)):
        return
    if file := next(workplace.files(), None):
        raise InputError(
            f"{file} is not a file of mlptm, and the job would delete it, since it builds its "
            f"output in {workplace}. Move it, or choose another --output."
        )


def _refuse_to_replace_users_files(folder: Location, new_names: Iterable[str]) -> None:
    """A file is the user's if the old manifest does not list it, or if it was edited since.

    Nobody edits a part of a table, so one that differs is damaged, and may be replaced.
    """
    manifest = read_manifest(folder / MANIFEST)
    if manifest is None:
        return
    old = Output(folder, manifest)
    added = [name for name in new_names if name not in manifest["files"]]
    edited = [x for x in manifest["files"] if not x.endswith(".parquet") and old.fault_of(x)]
    for name in added + edited:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} is not as mlptm wrote it, so it is never replaced. "
                "Move or delete it, or choose another --output."
            )


def _workplace(folder: Location) -> Location:
    return folder.parent / (folder.name + WORKPLACE_ENDING)


def _await_swap(folder: Location) -> None:
    """Finish a dead run's swap, and wait for a live one's."""
    deadline = time.monotonic() + _SWAP_SECONDS
    while read_manifest(_workplace(folder) / MANIFEST):
        try:
            with claimed(folder):
                _finish_swap(folder)
        except BusyError:
            if time.monotonic() > deadline:
                raise


def _finish_swap(folder: Location) -> None:
    workplace = _workplace(folder)
    new = read_manifest(workplace / MANIFEST)
    if new is None:
        return
    (workplace / CHECKPOINTS).delete()
    if (folder / MANIFEST).exists():
        (folder / MANIFEST).move_to(workplace / _REPLACED)
    if old := read_manifest(workplace / _REPLACED):
        # Only what the old manifest lists: files that the user added are not ours to delete.
        for name in old["files"].keys() - new["files"].keys():
            if ".." not in name.split("/") and not name.startswith("/"):
                (folder / name).delete()
    for name in [*new["files"], MANIFEST]:
        if (workplace / name).exists():
            (workplace / name).move_to(folder / name)
    workplace.delete()
