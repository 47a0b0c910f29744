"""Reading an output: a folder of Parquet tables and a manifest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import (
    COPY_AGAIN,
    MANIFEST,
    Manifest,
    file_digest,
    folder_kind_of,
    read_manifest,
)
from mlptm_spark.storage.schemas import format_version
from mlptm_spark.storage.swapping import UNFINISHED_MARKER, await_swap, workplace_of
from mlptm_spark.storage.upgrades import upgraded_manifest
from mlptm_spark.storage.versions import current_output

_FIRST_RELEASED_CHECKPOINT = 3


@dataclass(frozen=True)
class Output:
    """A finished output."""

    folder: Location
    manifest: Manifest

    @property
    def folder_kind(self) -> str:
        """What the folder holds, such as "corpus" or "model". It is not the kind of model."""
        return folder_kind_of(self.manifest)

    def has(self, table: str) -> bool:
        return any(name.startswith(f"{table}/") for name in self.manifest["files"])

    def table(self, name: str) -> pa.Table:
        """A table that is small enough for the driver."""
        return read_parts(self.files_of(name))

    def parts(self, name: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The same a file at a time, in the order in which they were written."""
        return (read_parts([part], columns) for part in self.files_of(name))

    def faults(self, prefix: str = "") -> list[str]:
        """The listed files that are missing, or are not the ones that were written."""
        names = (name for name in self.manifest["files"] if name.startswith(prefix))
        return list(filter(None, map(self.fault_of, names)))

    def fault_of(self, name: str) -> str | None:
        file = self.folder / name
        size = self.manifest["files"][name]
        if not file.exists() or file.stat().size != size:
            return f"{file} is missing, or is not the size that {MANIFEST} records"
        recorded = self.manifest["file_digests"].get(name)
        if recorded and recorded != file_digest(file, size):
            return f"{file} is damaged, or is another output's: {MANIFEST} records another digest"
        return None

    def files_of(self, table: str) -> list[Location]:
        """The table's files, in order. Raises if one is missing or damaged."""
        if faults := self.faults(f"{table}/"):
            raise InputError(f"{faults[0]}. {COPY_AGAIN}")
        if not self.has(table):
            raise InputError(f"{self.folder / MANIFEST} lists no table {table}. {COPY_AGAIN}")
        return [
            self.folder / name for name in self.manifest["files"] if name.startswith(f"{table}/")
        ]


def read_parts(parts: list[Location], columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables(parquet_table(str(part), part.read(), columns) for part in parts)


def parquet_table(file: str, content: bytes, columns: list[str] | None = None) -> pa.Table:
    try:
        opened = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        return opened.read(columns)
    except (pa.ArrowException, OSError) as error:
        raise damaged_part(file, str(error)) from None


def damaged_part(file: str, cause: str) -> InputError:
    cause = cause.strip().rstrip(".")
    return InputError(f"{file} is damaged: {cause}. {COPY_AGAIN}")


def find_output(folder: Location) -> Output | None:
    """The finished output of ours in this folder, of whatever kind."""
    await_swap(folder)
    manifest = read_manifest(folder / MANIFEST)
    return None if manifest is None else Output(folder, upgraded_manifest(manifest))


def output_or_none(path: Location, folder_kind: str) -> Output | None:
    """For an option that takes either an output of this kind, or the user's own files."""
    folder = current_output(path, folder_kind)
    return open_output(folder, folder_kind) if folder.is_folder() and find_output(folder) else None


def open_output(folder: Location, folder_kind: str | None = None) -> Output:
    """A refresh folder stands for its current version's output of this kind, or its model."""
    folder = current_output(folder, folder_kind or "model")
    output = find_output(folder)
    if output is None:
        if workplace_of(folder).exists() or (folder / UNFINISHED_MARKER).exists():
            raise InputError(f"{folder} is unfinished. Repeat the command that was writing it.")
        if not folder.exists():
            raise InputError(f"{folder}: no such folder.")
        raise InputError(f"{folder} has no readable {MANIFEST} of ours: it is no finished output.")
    found = output.folder_kind
    version = output.manifest["format_version"]
    if folder_kind not in (None, found):
        raise InputError(f"{folder} holds a {found}, where a {folder_kind} is needed.")
    if found == "checkpoint" and version < _FIRST_RELEASED_CHECKPOINT:
        raise InputError(f"{folder} has checkpoint format {version}, which no release wrote.")
    if version not in range(1, format_version(found) + 1):
        raise InputError(
            f"{folder} has {found} format {version}, which this release cannot read. "
            "Upgrade mlptm-spark."
        )
    return output
