"""From a path to a `StoredIndex`, which an output of `index` or of `search --input` holds."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from mlptm_spark.applications.search.earlier_indexes import index_of_search, removed_ids
from mlptm_spark.applications.search.index_folder import MODEL, StoredIndex
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import model_at
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.model.lexicon_folder import lexicons_by_pair, pivots_of, read_translations
from mlptm_spark.model.model_folder import require_made_with
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import COPY_AGAIN
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.versions import current_output

Result = TypeVar("Result")


def with_searchable(folder: Location, use: Callable[[Output], Result]) -> Result:
    """Use an index. If an update deletes its files meanwhile, start again with the updated one."""
    output = _searchable(folder)
    while True:
        try:
            return use(output)
        except Exception:
            failed, output = output, _searchable(folder)
            if output.manifest["files"] == failed.manifest["files"]:
                raise


def stored_index(
    output: Output, model: Output | None = None, lexicons: Sequence[Output] = ()
) -> StoredIndex:
    """A given `model` lends its labels, and given `lexicons` take the place of the index's own."""
    if model:
        require_made_with(output, [model.manifest["fingerprint"]])
    for lexicon in lexicons:
        require_made_with(lexicon, output.manifest["models"])
    if "segments" not in output.manifest:
        return index_of_search(output, model, lexicons)
    if faults := output.faults("documents/"):
        raise InputError(f"{faults[0]}. {COPY_AGAIN}")
    encoder, own = model_at(output.folder / MODEL)
    by_pair = lexicons_by_pair(lexicons)
    return StoredIndex(
        output.folder,
        require_mixtures(encoder, "index"),
        model or own,
        output.manifest["segments"],
        output.table("words"),
        read_translations(by_pair) if lexicons else output.table("translations"),
        pivots_of(by_pair) if lexicons else output.manifest["pivots"],
        removed_ids(output),
    )


def _searchable(folder: Location) -> Output:
    """A refresh folder stands for its own."""
    current = current_output(folder, "index")
    output = open_output(current if current.exists() else current_output(folder, "search"))
    if output.folder_kind not in ("index", "search"):
        raise InputError(f"{output.folder} holds a {output.folder_kind}, where an index is needed.")
    if not (output.has("index") or output.has(MODEL)):
        used = output.manifest["inputs"]["index"][0]["path"]
        raise InputError(f"{folder} holds results but no index. They came from the index {used}.")
    return output
