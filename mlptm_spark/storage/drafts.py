"""Writing an output. It replaces the old one only when it is whole, and never a user's file."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError

from mlptm_spark.errors import InputError
from mlptm_spark.settings.base import Settings
from mlptm_spark.storage.claims import Claim, claimed, refuse_broken_link
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import (
    MANIFEST,
    Manifest,
    file_digest,
    manifest_header,
    read_manifest,
)
from mlptm_spark.storage.outputs import Output, find_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import fingerprint, provenance
from mlptm_spark.storage.sharing import shareable
from mlptm_spark.storage.swapping import (
    CHECKPOINTS,
    UNFINISHED_MARKER,
    WORKPLACE_ENDING,
    finish_swap,
    workplace_of,
)
from mlptm_spark.storage.upgrades import upgraded_manifest
from mlptm_spark.storage.versions import Versions

_STARTED_MARKER = "_started"  # an empty file that marks a workplace as ours
_NEXT_MANIFEST = f"{MANIFEST}.part"


@contextmanager
def job_output(spark: Session, settings: Settings, folder_kind: str) -> Iterator[Draft]:
    """The draft of a job's `--output`. Its manifest records the job's settings and inputs."""
    recorded = provenance(spark, settings)
    folder = locate(spark, settings.destination)
    is_unfinished = (folder / UNFINISHED_MARKER).exists()
    for entry in chain.from_iterable(recorded["inputs"].values()):
        path = entry.get("path", "")
        if WORKPLACE_ENDING in os.path.realpath(path) and path:
            _refuse_input_in(workplace_of(folder), locate(spark, path))
        if is_unfinished and path:
            _refuse_input_in(folder, locate(spark, path))
    with replacing(folder, folder_kind, settings.overwrite) as draft:
        draft.provenance = recorded
        yield draft


_LONG_TEXT = 200  # bytes


def parquet_bytes(table: pa.Table) -> bytes:
    content = pa.BufferOutputStream()
    # On long texts a dictionary takes three times as long as the rest, and saves nothing.
    has_texts = any(x.type == pa.string() and x.nbytes > _LONG_TEXT * len(x) for x in table.columns)
    pq.write_table(table, content, write_page_checksum=True, use_dictionary=not has_texts)
    return bytes(content.getvalue())


@contextmanager
def written_locally(target: Location) -> Iterator[Path]:
    """Yield a local path to write to, and then move that file to `target`, which may be remote."""
    with tempfile.TemporaryDirectory() as folder:
        yield (file := Path(folder, target.name))
        target.move_from_local(file)


def manifest_bytes(manifest: Manifest) -> bytes:
    return json.dumps(manifest, ensure_ascii=False, indent=1).encode()


def finish_replacing_manifest(folder: Location) -> None:
    """Some file systems cannot rename onto a file, so a kill may leave only the next manifest."""
    if not (folder / MANIFEST).exists() and read_manifest(folder / _NEXT_MANIFEST):
        (folder / _NEXT_MANIFEST).move_to(folder / MANIFEST)


class Draft:
    """An output that is being written."""

    def __init__(
        self,
        folder: Location,
        folder_kind: str,
        claim: Claim | None = None,
        destination: Location | None = None,
    ) -> None:
        """`destination` is the output's folder, if the files may have to move there."""
        self.folder = folder
        self.claim = claim
        self.provenance: Manifest = {}
        self._folder_kind = folder_kind
        self._destination = destination
        self._timings: dict[str, float] = {}
        self._started = time.monotonic()

    @property
    def checkpoints(self) -> Location:
        return workplace_of(self._destination or self.folder) / CHECKPOINTS

    @property
    def provenance_fingerprint(self) -> str:
        """For an output whose content follows from its settings and inputs."""
        inputs = [x["fingerprint"] for own in self.provenance["inputs"].values() for x in own]
        return fingerprint(self.provenance["settings"], inputs)

    def clear(self) -> None:
        """Delete all but the checkpoints."""
        self._confirm_claim()
        (self.folder / MANIFEST).delete()  # first, since it vouches for the rest
        for leftover in self.folder.children():
            if leftover.name not in (CHECKPOINTS, _STARTED_MARKER, UNFINISHED_MARKER):
                leftover.delete()

    def table_folder(self, name: str) -> Location:
        """For the table's files, which tasks may write."""
        self._confirm_claim()
        return self.folder / name

    def write_table(self, name: str, table: pa.Table, part: int = 0) -> None:
        (self.table_folder(name) / f"part-{part:05}.parquet").write(parquet_bytes(table))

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
            **manifest_header(self._folder_kind),
            **self.provenance,
            **contents,
            "seconds": {**self._timings, "total": round(time.monotonic() - self._started, 3)},
            "files": sizes,
            "file_digests": {name: file_digest(self.folder / name, sizes[name]) for name in sizes},
        }
        is_model = self._folder_kind == "model"
        return self._write_manifest(shareable(manifest) if is_model else manifest)

    def amend(self, earlier: Manifest, contents: Manifest, names: Iterable[str]) -> Manifest:
        """Replace a finished output's manifest in one step. It then lists just these files."""
        sizes = {x: earlier["files"].get(x) or (self.folder / x).stat().size for x in sorted(names)}
        known = earlier["file_digests"]
        digests = {x: known.get(x) or file_digest(self.folder / x, sizes[x]) for x in sizes}
        header = manifest_header(self._folder_kind)
        return self._write_manifest(
            {**earlier, **header, **contents, "files": sizes, "file_digests": digests}
        )

    def _write_manifest(self, manifest: Manifest) -> Manifest:
        self._confirm_claim()
        (self.folder / MANIFEST).write_whole(manifest_bytes(manifest), self.folder / _NEXT_MANIFEST)
        return manifest

    def _confirm_claim(self) -> None:
        if self.claim:
            self.claim.confirm()


@contextmanager
def replacing(folder: Location, folder_kind: str, overwrite: bool) -> Iterator[Draft]:
    """A draft that takes the folder's place once finished. A failure leaves only checkpoints."""
    workplace = workplace_of(folder)
    with claimed(folder) as claim:
        finish_swap(folder)
        check_replaceable(folder, folder_kind, overwrite)
        if folder_kind != "model" and (workplace / CHECKPOINTS).children():
            raise InputError(
                f"{folder} is the output of an unfinished train. Choose another --output."
            )
        in_place = folder.is_on_object_store and not (folder / MANIFEST).exists()
        marker = folder / UNFINISHED_MARKER if in_place else workplace / _STARTED_MARKER
        draft = Draft(marker.parent, folder_kind, claim, destination=folder)
        marker.write(b"")
        draft.clear()
        try:
            yield draft
        except BaseException:
            with suppress(OSError, Py4JError):  # the first error is the one to report
                is_published = in_place and (folder / MANIFEST).exists()
                if not is_published:
                    draft.clear()
                    if not draft.checkpoints.children():
                        workplace.delete()
                        draft.folder.delete()
            raise
        finish_swap(folder)


def check_replaceable(folder: Location, folder_kind: str, overwrite: bool) -> None:
    refuse_broken_link(folder)
    output = find_output(folder)
    _refuse_foreign_workplace(workplace_of(folder))
    if output is None:
        if Versions.find(folder):
            raise InputError(f"{folder} is kept by refresh. Choose another --output.")
        is_taken = folder.exists() and (not folder.is_folder() or folder.children())
        if is_taken and not (folder / UNFINISHED_MARKER).exists():
            raise InputError(
                f"{folder} exists and is not an output of mlptm, so it is never replaced. "
                "Choose another --output."
            )
    elif (found := output.folder_kind) != folder_kind:
        raise InputError(
            f"{folder} holds another kind of output ({found}). Choose another --output."
        )
    elif not overwrite:
        raise InputError(
            f"{folder} holds a finished output. Add --overwrite to replace it, "
            "or choose another --output."
        )


def _refuse_input_in(workplace: Location, source: Location) -> None:
    if workplace.contains(source):
        raise InputError(
            f"{source} lies in {workplace}, which the job empties to build its output there. "
            "Move it, or choose another --output."
        )


def _refuse_foreign_workplace(workplace: Location) -> None:
    if not workplace.exists() or any(
        (workplace / x).exists() for x in (_STARTED_MARKER, CHECKPOINTS)
    ):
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
    old = Output(folder, upgraded_manifest(manifest))
    added = [name for name in new_names if name not in manifest["files"]]
    edited = [x for x in manifest["files"] if not x.endswith(".parquet") and old.fault_of(x)]
    for name in added + edited:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} is not as mlptm wrote it, so it is never replaced. "
                "Move or delete it, or choose another --output."
            )
