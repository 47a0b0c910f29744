"""An output that is one web page. Its manifest is its second line."""

import json
import re
from typing import Any

from mlptm_spark.errors import InputError
from mlptm_spark.storage.claims import claimed, refuse_broken_link
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest, parse_manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.swapping import WORKPLACE_ENDING
from mlptm_spark.storage.upgrades import upgraded_manifest

_START = '<!doctype html>\n<script type="application/json" id="mlptm-manifest">'
_LARGEST_MANIFEST = 1 << 16


def is_html_path(path: str) -> bool:
    return bool(re.search(r"\.html?$", path, re.IGNORECASE))


def script_json(value: Any) -> str:
    """JSON that cannot end its script element, whatever the strings hold."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def page_bytes(manifest: Manifest, html: str) -> bytes:
    """The byte order mark names the encoding before any text needs it."""
    # A page is passed on, so it names no path.
    inputs = {
        name: [{x: entry[x] for x in entry if x not in ("path", "table")} for entry in entries]
        for name, entries in manifest["inputs"].items()
    }
    manifest_json = script_json(manifest | {"inputs": inputs})
    return f"{_START}{manifest_json}</script>\n{html}".encode("utf-8-sig")


def find_page(file: Location) -> Output | None:
    if not file.exists() or file.is_folder():
        return None
    head = file.read(_LARGEST_MANIFEST).decode("utf-8-sig", "replace")
    if not head.startswith(_START) or "</script>" not in head:
        return None
    manifest = parse_manifest(head[len(_START) : head.index("</script>")], str(file))
    if manifest is None:
        return None
    manifest.update(page=str(file), files={}, file_digests={})
    return Output(file, upgraded_manifest(manifest))


def check_page_replaceable(file: Location, overwrite: bool) -> None:
    refuse_broken_link(file)
    if file.exists() and not find_page(file):
        raise InputError(
            f"{file} exists and is not a report of mlptm, so it is never replaced. "
            "Choose another --output."
        )
    if file.exists() and not overwrite:
        raise InputError(
            f"{file} holds a report. Add --overwrite to replace it, or choose another --output."
        )


def write_page(file: Location, content: bytes, overwrite: bool) -> None:
    """The old page stays whole if this fails."""
    with claimed(file):
        check_page_replaceable(file, overwrite)
        unfinished = file.parent / (file.name + WORKPLACE_ENDING)
        if unfinished.is_folder():
            raise InputError(f"{unfinished} is in the way. Move it, or choose another --output.")
        try:
            file.write_whole(content, by_way_of=unfinished)
        finally:
            unfinished.delete()
