"""Putting a new output in an old one's place, so that no kill can spoil either.

A job builds in a sibling folder, its *workplace*. Writing the manifest there commits the output.
The files then move over one at a time, the manifest last. Every step of that swap can be repeated,
so whichever command comes next finishes one that was interrupted.

An object store moves a file by copying it. So where there is no old output, a job builds in the
output's own folder, which has a marker until the manifest is there.
"""

import time
from contextlib import suppress

from mlptm_spark.errors import BusyError, InputError
from mlptm_spark.storage.claims import claimed
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import MANIFEST, read_manifest

WORKPLACE_ENDING = ".mlptm-partial"
CHECKPOINTS = "_checkpoints"
CACHE = "_cache"  # files that can be made again, and that no manifest vouches for
UNFINISHED_MARKER = "_mlptm_unfinished"
_REPLACED = "_replaced.json"
_SWAP_SECONDS = 60  # that a reader waits for another run to move its files


def workplace_of(folder: Location) -> Location:
    return folder.parent / (folder.name + WORKPLACE_ENDING)


def await_swap(folder: Location) -> None:
    """Finish a dead run's swap, and wait for a live one's.

    A reader may have rights on the output alone. A swap first takes the manifest away, so an
    output that has one is whole.
    """
    if not (folder / MANIFEST).exists():
        return _await_swap(folder)
    with suppress(OSError, InputError):
        _await_swap(folder)


def _await_swap(folder: Location) -> None:
    deadline = time.monotonic() + _SWAP_SECONDS
    while read_manifest(workplace_of(folder) / MANIFEST):
        try:
            if folder.is_read_only:
                raise BusyError(
                    f"{folder} is being replaced. Wait or, if that run has died, repeat it."
                )
            with claimed(folder):
                finish_swap(folder)
        except BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def finish_swap(folder: Location) -> None:
    """The caller holds the output's claim."""
    workplace = workplace_of(folder)
    if (folder / UNFINISHED_MARKER).exists() and read_manifest(folder / MANIFEST):
        workplace.delete()
        (folder / UNFINISHED_MARKER).delete()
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
    caches = [f"{CACHE}/{file.name}" for file in (workplace / CACHE).children()]
    for name in [*new["files"], *caches, MANIFEST]:
        if (workplace / name).exists():
            (workplace / name).move_to(folder / name)
    workplace.delete()
