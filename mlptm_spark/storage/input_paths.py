"""The files that a user's file name, folder or glob stands for."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator

from mlptm_spark.errors import InputError
from mlptm_spark.settings.tables import is_table
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location, has_scheme, is_local
from mlptm_spark.storage.manifests import MANIFEST, folder_kind_of, read_manifest
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.report_files import find_page, is_html_path
from mlptm_spark.storage.swapping import UNFINISHED_MARKER, WORKPLACE_ENDING
from mlptm_spark.storage.table_folders import current_commit, refuse_part_of_table
from mlptm_spark.storage.versions import POINTER

_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
# What Spark, desktops, editors and this package keep among a user's files.
_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(?:common_|spark_)?metadata|_temporary|_(?:committed|started)(?:_.*)?|__MACOSX"
    r"|\.DS_Store|\._.*|\.~lock\..*|\.git(?:ignore|keep|attributes)|[._].*\.(?:crc|swp|part|tmp)"
    r"|\..*mlptm-.*|\..*_COPYING_"
)


def find_files(spark: Session, path: str, passed_over: list[str] | None = None) -> list[Location]:
    """A Delta table is the file of its current version.

    Outputs of ours that lie among the files are no input, nor are folders such as `.git`.
    `passed_over` gets their paths.
    """
    if is_table(path):
        raise InputError(f"{path}: only documents can come from a table. Give this as a file.")
    given = locate(spark, path)

    def files_in(location: Location) -> Iterator[Location]:
        is_folder = location.is_folder()
        is_a_tools = is_folder and location.name.startswith(".")
        if str(location) != str(given) and (is_a_tools or _is_our_output(location, is_folder)):
            if passed_over is not None and not location.name.endswith(WORKPLACE_ENDING):
                passed_over.append(str(location))
        elif not is_folder:
            yield location
        elif commit := current_commit(location):
            yield commit
        else:
            for child in _users_children(location):
                yield from files_in(child)

    found = [file for match in _glob(given) for file in files_in(match)]
    for file in {str(x.parent): x for x in found if x.name.endswith(".parquet")}.values():
        refuse_part_of_table(file)
    if not found:
        cause = "the folder has no files" if given.exists() else "no such file"
        if is_local(given.uri):
            raise InputError(f"{path}: {cause}.")
        raise InputError(f"{given}: {cause}.", *_hints(path))
    return found


def _users_children(folder: Location) -> list[Location]:
    return [child for child in folder.children() if not _BOOKKEEPING.fullmatch(child.name)]


def _hints(remote_path: str) -> Iterator[str]:
    if not has_scheme(remote_path):
        yield (
            "A path without a scheme is on Spark's default file system. "
            f"For the driver's disk, give {locate(None, remote_path).uri}."
        )


def _is_our_output(location: Location, is_folder: bool) -> bool:
    """The dumps that `download` wrote are meant to be read."""
    if location.name.endswith(WORKPLACE_ENDING):
        return True
    if is_folder:
        manifest = read_manifest(location / MANIFEST)
        if manifest is None:
            return (location / UNFINISHED_MARKER).exists()
        return folder_kind_of(manifest) != "download"
    if location.name == POINTER:
        return read_manifest(location) is not None
    return is_html_path(location.name) and find_page(location) is not None


def _glob(location: Location) -> list[Location]:
    """A name that exists is taken as it is, so `a[1].xml` never reads `a1.xml`."""
    if location.exists():
        return [location]
    if not re.search(r"[*?\[{]", str(location)):
        return []
    patterns = _expand(location.name)
    matches = []
    for folder in _glob(location.parent):
        if (folder / location.name).exists():
            matches.append(folder / location.name)
        else:
            matches += [
                child
                for child in _users_children(folder)
                if any(fnmatch.fnmatchcase(child.name, p) for p in patterns)
            ]
    return matches


def _expand(pattern: str) -> list[str]:
    """`{a,b}` as in Hadoop's globs."""
    if not (choice := _ALTERNATIVES.search(pattern)):
        return [pattern]
    head = pattern[: choice.start()]
    tails = _expand(pattern[choice.end() :])
    return [head + option + tail for option in choice[1].split(",") for tail in tails]


def find_one_file(spark: Session, path: str, option: str) -> Location:
    files = find_files(spark, path)
    if len(files) > 1:
        raise InputError(f"{option} takes one file, and {path} has {len(files):,}.")
    return files[0]
