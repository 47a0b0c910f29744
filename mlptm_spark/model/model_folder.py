"""Reading what every kind of model has in its folder, and checking how outputs are related."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from mlptm_spark.errors import InputError
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import has_scheme
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, find_output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.sharing import noted_corpus
from mlptm_spark.text.words.tokenizer import Tokenizer


def read_tokenizer_and_vocabulary(output: Output) -> tuple[Tokenizer, Vocabulary]:
    """How the model divides text into words, and which words it knows."""
    vocabulary = Vocabulary.from_table(output.table("vocabulary"), output.manifest["languages"])
    tokenizer = Tokenizer.from_record(output.manifest["tokenizer"])
    return tokenizer.with_known_forms(vocabulary.words_of), vocabulary


def find_input(spark: Session, output: Output, recorded: Manifest) -> Output | None:
    """Open the input that `recorded`, an entry of the output's `inputs`, describes.

    It is looked for beside the output, in case both were moved, and then at its recorded path.
    Returns None if it is gone or has changed.
    """
    path = recorded["path"]
    beside = (output.folder.parent / path.rpartition("/")[2]).uri
    for place in (beside, path) if path.startswith("/") or has_scheme(path) else (beside,):
        with suppress(PermissionError):
            found = find_output(locate(spark, place))
            if found and found.manifest.get("fingerprint") == recorded["fingerprint"]:
                return open_output(found.folder)
    return None


def find_corpus(spark: Session, output: Output) -> Output | None:
    """The corpus that the model was trained on, if it is still there and unchanged."""
    recorded = output.manifest["inputs"]["corpus"][0]
    noted = noted_corpus(output.folder)
    found = find_input(spark, output, recorded | {"path": noted}) if noted else None
    return found or find_input(spark, output, recorded)


def own_corpus(spark: Session, output: Output, path: str | None) -> Output | None:
    """The model's corpus: at `path`, which is `--corpus`, or else wherever it is found."""
    if path is None:
        return find_corpus(spark, output)
    corpus = open_output(locate(spark, path), "corpus")
    if corpus.manifest["fingerprint"] != output.manifest["inputs"]["corpus"][0]["fingerprint"]:
        raise InputError(
            f"{output.folder} was not trained on {path}. Give its own corpus, or leave --corpus "
            "out."
        )
    return corpus


def require_made_with(saved: Output, fingerprints: Sequence[str], exact_list: bool = False) -> None:
    """Raise unless `saved` was made with one of these models or, if `exact_list`, just these."""
    made_with = saved.manifest["models"]
    if made_with != list(fingerprints) and (exact_list or made_with[0] not in fingerprints):
        paths = ", ".join(entry["path"] for entry in saved.manifest["inputs"]["model"])
        raise InputError(
            f"{saved.folder} was made with another model ({paths}, as it was then). "
            f"Give that model, or run {saved.folder_kind} again with this one."
        )
