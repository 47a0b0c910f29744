"""A user's small file that the driver reads whole, in any format that a table may have."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import parse_list_cell
from mlptm_spark.readers.compression import PARQUET_MAGIC
from mlptm_spark.readers.foreign_formats import binary_format
from mlptm_spark.readers.text_lines import content_lines, refuse_misdeclared_utf8
from mlptm_spark.readers.text_tables import TableRow, TableShape, table_rows
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import read_parts
from mlptm_spark.storage.table_folders import refuse_commit

_LARGEST_FILE = 1 << 30


def whole_file(file: Location) -> bytes:
    refuse_commit(file)
    if (size := file.stat().size) > _LARGEST_FILE:
        raise InputError(f"{file} has {size:,} bytes, and such a file may have {_LARGEST_FILE:,}.")
    return file.read()


def read_table(file: Location, shape: TableShape, encoding: str | None = None) -> list[TableRow]:
    """The rows of a delimited file, Parquet, JSON Lines or a JSON array. There may be none.

    Without an encoding, the file must be UTF-8.
    """
    content = whole_file(file)
    if content.startswith(PARQUET_MAGIC):
        return list(_object_rows(file, enumerate(read_parts([file]).to_pylist(), 1), shape))
    if fault := binary_format(file.name, content[:1000]):
        raise InputError(f"{file} {fault}")
    if encoding:
        refuse_misdeclared_utf8(str(file), content, encoding)
    lines = list(content_lines(str(file), content, encoding))
    start = next((line.lstrip() for line in lines if line.strip()), "")
    if start.startswith(("{", "[")) and (values := _json_values(file, lines)) is not None:
        return list(_object_rows(file, iter(values), shape))
    return list(table_rows(str(file), iter(lines), shape))


def _json_values(file: Location, lines: list[str]) -> list[tuple[int, Any]] | None:
    """An array's items, or a value a line. None if the file only starts with a bracket."""
    text = "".join(lines).strip()
    with suppress(ValueError):
        whole = from_json(text)
        return list(enumerate(whole if isinstance(whole, list) else [whole], 1))
    if text.startswith("['") and isinstance(printed_by_python := parse_list_cell(text), list):
        return list(enumerate(printed_by_python, 1))
    values = []
    for number, line in enumerate(lines, 1):
        try:
            values += [(number, from_json(line))] if line.strip() else []
        except ValueError as error:
            if values or text[1:].lstrip().startswith(('"', "{", "[")):
                raise InputError(f"{file}, line {number}: this is not JSON ({error}).") from None
            return None
    return values


def _object_rows(
    file: Location, values: Iterator[tuple[int, Any]], shape: TableShape
) -> Iterator[TableRow]:
    for number, value in values:
        if isinstance(value, dict):
            names = [str(name).strip().lower() for name in value]
            if shape.is_header(names):
                yield TableRow(number, names, list(value.values()))
                continue
            if len(names) != shape.fields:
                raise InputError(
                    f"{file}, row {number}: it needs {shape.wanted}, and has the columns "
                    f"{', '.join(names[:20])}."
                )
            value = list(value.values())
        cells = list(value) if isinstance(value, list | tuple) else [value]
        if shape.fields is None or len(cells) < shape.fields:
            raise InputError(f"{file}, row {number}: {value!r:.60} is not {shape.wanted}.")
        yield TableRow(number, (), cells)
