"""A caller's texts or table: finding its columns, reading them, and adding results to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.applications.infer.spreadsheet import kept_name
from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.model.assignments import Texts
from mlptm_spark.readers.cell_parsing import as_id
from mlptm_spark.readers.formats.parquet import plain_columns
from mlptm_spark.readers.formats.rows import LANGUAGE_COLUMNS, WIKI_COLUMNS
from mlptm_spark.readers.frames import arrow_values, column_types, eager_frame
from mlptm_spark.settings.base import AUTO
from mlptm_spark.settings.tables import is_spark_frame
from mlptm_spark.storage.driver import Session
from mlptm_spark.text.languages.codes import typed_code

Names = str | Sequence[str]

_MISSING = ("None", "nan", "np.float64(nan)", "<NA>")  # how a missing text prints


@dataclass
class Rows:
    """`table` is Spark's DataFrame, a Narwhals frame, or a list of texts."""

    table: Any
    text_columns: list[str]
    lang_column: str | None
    lang: str | None  # of all rows

    @classmethod
    def of(cls, data: Any, text: Names | None, lang: str | None, usual: Mapping[str, Any]) -> Rows:
        """Where `text` or `lang` is not given, the `usual` one holds, if the table has it."""
        table = _as_table(data)
        names = _column_names(table)
        wanted: list[Any]
        if text is not None:
            wanted = list(text) if isinstance(text, list | tuple) else [text]
        elif len(names) == 1:
            wanted = names
        else:
            wanted = usual.get("text", [])
            wanted = wanted if wanted and all(_find(name, names) for name in wanted) else ["text"]
        columns = ["text"] if isinstance(table, list) else [column_named(x, names) for x in wanted]
        others = [name for name in names if name not in columns]
        if lang is None and usual.get("lang"):
            return cls(table, columns, None, usual["lang"])
        if lang and lang.lower() not in (*LANGUAGE_COLUMNS, AUTO):
            return cls(table, columns, *_language(lang, others))
        for name in () if lang == AUTO else (lang, usual.get("lang_column"), *LANGUAGE_COLUMNS):
            if name and (found := _find(name, others)):
                return cls(table, columns, found, None)
        return cls(table, columns, None, None)

    @property
    def usual(self) -> dict[str, Any]:
        """What a model remembers of the table that it was fitted on."""
        return {"text": self.text_columns, "lang_column": self.lang_column, "lang": self.lang}

    @cached_property
    def names(self) -> list[str]:
        return _column_names(self.table)

    @property
    def spark(self) -> Session:
        return self.table.sparkSession if is_spark_frame(self.table) else None

    def texts(self) -> Texts:
        """Of a table in this process."""
        if isinstance(self.table, list):
            texts = self.table
        else:
            cells = [self._strings(name) for name in self.text_columns]
            texts = cells[0] if len(cells) == 1 else [*map(_joined, zip(*cells, strict=True))]
        if self.lang_column:
            return Texts(texts, self._strings(self.lang_column))
        return Texts(texts, [self.lang] * len(texts))

    def for_jobs(
        self, id_column: str | None = None, further: Iterable[str] = (), title: str | None = None
    ) -> dict[str, Any]:
        """The settings by which a job reads the rows, and the `further` columns."""
        texts = {"text" + f" {n}" * bool(n): name for n, name in enumerate(self.text_columns)}
        optional = {name: self._only(name) for name in ("title", *WIKI_COLUMNS)}
        optional |= {"title": column_named(title, self.names)} if title else {}
        sources = {name.lower(): name for name in further} | texts
        sources |= {x: y for x, y in (optional | {"lang": self.lang_column}).items() if y}
        sources |= {"id": id_column} if id_column else {}
        if isinstance(self.table, list):
            table = pa.table({"text": arrow_values(self.table, "text")})
        elif self.spark:
            from mlptm_spark.engine.spark.frames import column  # it loads Spark

            table = self.table.select(*(column(own).alias(x) for x, own in sources.items()))
        else:
            table = pa.table({x: self._cells(own, x in optional) for x, own in sources.items()})
        return {"input": {self.lang or AUTO: table}, "text_column": list(texts)}

    def category_columns(self) -> list[str]:
        """Those of plain values that have no other use."""
        types = dict(self.table.dtypes) if self.spark else column_types(self.table)
        used = (*self.text_columns, self.lang_column)
        names = (x for x in plain_columns(types) if x not in used and self._only(x.lower()))
        return [x for x in names if x.lower() not in ("id", "text", *LANGUAGE_COLUMNS)]

    def own_ids(self) -> str | None:
        """The column `id`, if it has another string or whole number in each row."""
        if not (name := self._only("id")):
            return None
        if self.spark:
            from mlptm_spark.api.spark_ml.columns import is_key  # it loads Spark

            return name if is_key(self.table, name) else None
        try:
            ids = _decoded(self._cells(name))
            ids = ids.cast(pa.int64()) if pa.types.is_floating(ids.type) else ids
        except (InputError, pa.ArrowInvalid):
            return None
        is_plain = pa.types.is_integer(ids.type) or _is_text(ids.type)
        return name if is_plain and pc.count_distinct(ids).as_py() == len(ids) else None

    def row_names(self) -> pa.Array:
        """Of a table in this process: pandas's index if it has no repeats, or else positions."""
        is_pandas = not isinstance(self.table, list) and self.table.implementation.is_pandas()
        index = self.table.to_native().index if is_pandas else None
        names = index if index is not None and index.is_unique else range(len(self.table))
        return pa.array(map(str, names), pa.string())

    def with_results(self, results: pa.Table) -> Any:
        """The caller's kind of table; for a list, one of pandas."""
        if isinstance(self.table, list):
            return as_pandas(results, text=np.array(self.table, object))
        renamed = {x: kept_name(x, set(results.column_names), self.names) for x in self.names}
        frame = self.table.rename({x: y for x, y in renamed.items() if x != y})
        native = frame.to_native()
        if frame.implementation.is_pandas():
            return native.assign(**{x: y.array for x, y in as_pandas(results).items()})
        added = nw.from_arrow(results, backend=frame.implementation)
        return frame.with_columns(*added.iter_columns()).to_native()

    def _only(self, wanted: str) -> str | None:
        """A join may have left two of that name."""
        found = _find(wanted, self.names)
        return found if [name.lower() for name in self.names].count(wanted) < 2 else None

    def _cells(self, name: str, as_text: bool = False) -> pa.ChunkedArray:
        """`as_text` suits a column that may mix numbers and strings, as a spreadsheet's does."""
        cells = self.table.get_column(self.table.columns[self.names.index(name)])
        if as_text:
            pairs = zip(cells.to_list(), cells.is_null().to_list(), strict=True)
            cells = [None if is_null else as_id(cell) or str(cell) for cell, is_null in pairs]
        return pa.table({name: arrow_values(cells, name)})[name]

    def _strings(self, name: str) -> list[str | None]:
        cells = _decoded(self._cells(name))
        if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
            if _is_text(cells.type.value_type):
                return [_joined(own or ()) for own in cells.to_pylist()]
        elif _is_text(cells.type) or cells.null_count == len(cells):
            return list(cells.to_pylist())
        raise InputError(f"The column {name} holds {cells.type}, not strings.")


def as_pandas(table: pa.Table, **first_columns: Any) -> Any:
    """Whole numbers stay whole where some are null."""
    import pandas as pd

    def converted(cells: pa.ChunkedArray) -> Any:
        if pa.types.is_int32(cells.type):
            numbers = cells.to_numpy()
            return pd.arrays.IntegerArray(
                np.nan_to_num(numbers).astype(np.int32), np.isnan(numbers)
            )
        return cells.to_numpy().copy()  # which can be written to

    columns = dict(zip(table.column_names, map(converted, table.columns), strict=True))
    return pd.DataFrame(first_columns | columns, copy=False)


def column_named(wanted: str, names: list[str]) -> str:
    if not (found := _find(wanted, names)):
        advice = suggestion(str(wanted), names) if names else "A list of texts has none."
        raise InputError(f"There is no column {wanted}. {advice}")
    return found


def _find(wanted: str, names: list[str]) -> str | None:
    """In any letter case, as in a file."""
    alike = (name for name in names if name.strip().lower() == str(wanted).strip().lower())
    return wanted if wanted in names else next(alike, None)


def _language(lang: str, names: list[str]) -> tuple[str | None, str | None]:
    """A column's name, or else a code. `id` is Indonesian."""
    if (found := _find(lang, names)) and lang != "id":
        return found, None
    if not (code := typed_code(lang)):
        advice = suggestion(lang, names) if names else ""
        raise InputError(f"lang={lang!r} is no column and no language. {advice}".strip())
    return None, code


def _as_table(data: Any) -> Any:
    if isinstance(data, str | list):
        return _checked_texts([data] if isinstance(data, str) else data)
    if is_spark_frame(data):
        return data
    if hasattr(type(data), "to_frame") and not hasattr(type(data), "columns"):  # a Series
        return eager_frame(data.to_frame("text"))
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return eager_frame(pa.table({"text": data}))
    if isinstance(data, Mapping):
        return eager_frame(pa.table({x: arrow_values(own, x) for x, own in data.items()}))
    if any(hasattr(type(data), name) for name in ("__arrow_c_stream__", "collect_schema")):
        return eager_frame(data)
    if not isinstance(data, Iterable) or isinstance(data, bytes | PathLike):
        raise InputError(f"Give a list of strings or a table, not {type(data).__name__}.")
    is_column = getattr(data, "shape", ())[1:] == (1,)
    return _checked_texts(list(data[:, 0] if is_column else data))  # type: ignore[index]


def _checked_texts(texts: list[Any]) -> list[str | None]:
    for number, text in enumerate(texts):
        if not isinstance(text, str) and repr(text) not in _MISSING:
            raise InputError(f"Text {number} is {text!r:.60}, not a string.")
    return [str(text) if isinstance(text, str) else None for text in texts]


def _column_names(table: Any) -> list[str]:
    return [] if isinstance(table, list) else list(map(str, table.columns))


def _decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array([pa.array(cells.to_pylist())])
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _is_text(kind: pa.DataType) -> bool:
    return "string" in str(kind).partition("<")[0]


def _joined(texts: Iterable[str | None]) -> str:
    return "\n".join(text for text in texts if text is not None)
