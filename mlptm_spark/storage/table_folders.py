"""Folders whose Parquet files are not the table: a log beside them says which rows count."""

import re
from contextlib import suppress

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location

_DELTA_LOG = "_delta_log"
_COMMIT = re.compile(r"\d{20}\.json")
_ICEBERG_VERSION = re.compile(r"v?\d.*\.metadata\.json")
_EXPORT = "Write its rows to plain Parquet with {}'s own tools, and give that."


def current_commit(folder: Location) -> Location | None:
    """Of a Delta table, for which that file stands. Refuses the tables that we do not read."""
    if (folder / ".hoodie").exists():
        raise InputError(f"{folder} is a Hudi table. {_EXPORT.format('Hudi')}")
    log = (folder / _DELTA_LOG).children()
    if commits := [file for file in log if _COMMIT.fullmatch(file.name)]:
        return commits[-1]
    if log:
        raise InputError(f"{folder} is a Delta table without a version.")
    if any(_ICEBERG_VERSION.match(file.name) for file in (folder / "metadata").children()):
        raise InputError(f"{folder} is an Iceberg table. {_EXPORT.format('Iceberg')}")
    return None


def is_commit(file: Location) -> bool:
    return file.parent.name == _DELTA_LOG and bool(_COMMIT.fullmatch(file.name))


def refuse_commit(file: Location) -> None:
    if is_commit(file):
        raise InputError(
            f"{file.parent.parent} is a Delta table, which only documents may be. "
            + _EXPORT.format("Delta")
        )


def refuse_part_of_table(file: Location) -> None:
    """For a Parquet file that a path reaches without passing through the table's folder."""
    folder = file.parent
    with suppress(PermissionError):
        while str(folder) != str(folder.parent):
            if current_commit(folder):
                raise InputError(
                    f"{file} is a part of the Delta table {folder}, and may hold deleted rows. "
                    "Give the table's folder."
                )
            folder = folder.parent
