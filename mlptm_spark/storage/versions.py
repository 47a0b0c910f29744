"""The folder that `refresh` keeps: numbered versions, and a small file that names the current."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import parse_manifest
from mlptm_spark.storage.schemas import format_version

POINTER = "current.json"
VERSIONS = "versions"
CURATED = "curate"  # the folder of a version that has its edited model, if it has one
# Some Hadoop file systems cannot rename onto a file, so for a moment only this one is there.
_NEXT_POINTER = f"{POINTER}.next"
_FORMAT = "mlptm-spark/refresh"


@dataclass(frozen=True)
class Versions:
    root: Location
    current: int
    kept: tuple[int, ...]  # ascending; the newest that was ever published is always among them

    @classmethod
    def find(cls, root: Location) -> Self | None:
        for name in (POINTER, _NEXT_POINTER, POINTER):
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                pointer = parse_manifest((root / name).read(), str(root / name))
                if pointer is None or pointer["format"] != _FORMAT:
                    continue
                if pointer["format_version"] > format_version("refresh"):
                    raise InputError(
                        f"{root} has refresh format {pointer['format_version']}, which this "
                        "release cannot read. Upgrade mlptm-spark."
                    )
                return cls(root, pointer["version"], tuple(pointer["kept"]))
        return None

    def folder(self, number: int | None = None) -> Location:
        return version_folder(self.root, number or self.current)

    def publish(self) -> None:
        """The caller holds the claim."""
        pointer = self.root / POINTER
        following = self.root / _NEXT_POINTER
        if not pointer.exists() and Versions.find(self.root):
            following.move_to(pointer)  # a switch was interrupted, and this is the only copy
        content = {
            "format": _FORMAT,
            "format_version": format_version("refresh"),
            "version": self.current,
            "path": f"{VERSIONS}/{self.folder().name}",
            "kept": self.kept,
        }
        following.delete()
        pointer.write_whole(json.dumps(content).encode(), by_way_of=following)


def version_folder(root: Location, number: int) -> Location:
    return root / VERSIONS / f"{number:06}"


def current_output(folder: Location, folder_kind: str) -> Location:
    """A refresh folder's current model, corpus or other output. Any other folder is itself."""
    versions = Versions.find(folder)
    if versions is None:
        return folder
    if folder_kind == "model" and (curated := versions.folder() / CURATED).exists():
        return curated
    return versions.folder() / folder_kind
