"""The JSON file that describes an output, and the digests by which it knows the output's files."""

import hashlib
import json
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, NoReturn

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.schemas import format_version

Manifest = dict[str, Any]  # an output's manifest, or any JSON object that goes into one

MANIFEST = "manifest.json"
FORMAT_PREFIX = "mlptm-spark/"
COPY_AGAIN = "Copy the folder again, or make it again."
_DIGESTED_END_BYTES = 64 << 10
_KEY_TYPES = {
    **dict.fromkeys(("files", "file_digests", "settings", "inputs", "counts"), dict),
    **dict.fromkeys(("tokenizer", "beta", "training", "estimate", "classifier", "recipe"), dict),
    **dict.fromkeys(("languages", "models", "kept", "segments"), list),
    **dict.fromkeys(("kind", "fingerprint"), str),
    **dict.fromkeys(("format_version", "version"), int),
}


class MissingKeyError(InputError, KeyError):
    """Also a KeyError, since jobs hand stored manifests to programs that treat them as dicts."""


class _StoredObject(dict[str, Any]):
    """An object of a manifest. Asking for a key that it lacks names the file."""

    file: str

    def __missing__(self, key: str) -> NoReturn:
        raise MissingKeyError(f"{self.file} lacks the key {key!r}. {COPY_AGAIN}")


def read_manifest(file: Location) -> Manifest | None:
    """None if there is no such file, or it is not ours."""
    try:
        return parse_manifest(file.read(), str(file)) if file.exists() else None
    except (FileNotFoundError, IsADirectoryError):
        return None


def parse_manifest(content: bytes | str, file: str) -> Manifest | None:
    def stored_object(pairs: list[tuple[str, Any]]) -> _StoredObject:
        found = _StoredObject(pairs)
        found.file = file
        return found

    try:
        manifest = json.loads(content, object_pairs_hook=stored_object)
    except (ValueError, RecursionError):
        return None
    if not isinstance(manifest, dict) or not str(manifest.get("format")).startswith(FORMAT_PREFIX):
        return None
    for key, wanted in _KEY_TYPES.items():
        if key in manifest and not isinstance(manifest[key], wanted):
            raise InputError(f"{file}: {key!r} is not a {wanted.__name__}. {COPY_AGAIN}")
    return manifest


def folder_kind_of(manifest: Manifest) -> str:
    return str(manifest["format"]).removeprefix(FORMAT_PREFIX)


def manifest_header(folder_kind: str) -> Manifest:
    """What every manifest starts with."""
    return {
        "format": FORMAT_PREFIX + folder_kind,
        "format_version": format_version(folder_kind),
        "written_by": f"mlptm-spark {metadata.version('mlptm-spark')}",
        "written_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def file_digest(file: Location, size: int) -> str:
    """A digest of the file's two ends, which tells it from another output's file of its size.

    Hashing every byte would send a whole corpus through the driver. Parquet's page checksums
    guard what lies between.
    """
    digest = hashlib.sha256(file.read(_DIGESTED_END_BYTES))
    if size > _DIGESTED_END_BYTES:
        digest.update(file.read(_DIGESTED_END_BYTES, start=size - _DIGESTED_END_BYTES))
    return digest.hexdigest()[:16]
