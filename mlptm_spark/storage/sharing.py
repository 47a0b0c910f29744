"""A model is passed on, so it names no folder and no skipped file of its maker's.

A hidden note beside the model, which stays behind when it is copied, says where its corpus is.
"""

from contextlib import suppress

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest

_LISTS_OF_FILES = ("skipped_files", "incomplete", "unreadable_pages")


def shareable(model: Manifest) -> Manifest:
    """Inputs keep their names, without their folders. Lists of files become their numbers."""
    inputs = {
        name: [x | {"path": x["path"].rpartition("/")[2]} if "path" in x else x for x in entries]
        for name, entries in model.get("inputs", {}).items()
    }
    counts = {
        name: len(value) if name in _LISTS_OF_FILES and isinstance(value, list) else value
        for name, value in model.get("corpus_counts", {}).items()
    }
    return model | {"inputs": inputs, "corpus_counts": counts}


def note_corpus(model: Location, corpus: Location) -> None:
    """A corpus beside its model is found by its name, and needs no note."""
    if str(corpus.parent) == str(model.parent):
        _note(model).delete()
    else:
        _note(model).write(corpus.uri.encode())


def noted_corpus(model: Location) -> str | None:
    with suppress(OSError, InputError):
        return _note(model).read().decode()
    return None


def _note(model: Location) -> Location:
    return model.parent / f".{model.name}.mlptm-corpus"
