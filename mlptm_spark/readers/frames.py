"""DataFrames of this process as Arrow tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from mlptm_spark.errors import InputError


def eager_frame(table: Any) -> nw.DataFrame[Any]:
    """From a table of pandas, Polars or Arrow, or anything that gives Arrow's C stream."""
    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table repeats a column's name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else nw.from_native(pa.table(table))


def column_types(frame: nw.DataFrame[Any]) -> dict[str, object]:
    """Narwhals judges pandas's objects by the first few, so a later one may be of another type."""
    types: dict[str, object] = {x: frame.schema[x] for x in frame.columns if isinstance(x, str)}
    if frame.implementation.is_pandas():
        from pandas.api.types import infer_dtype

        native = frame.to_native()
        types |= {x: infer_dtype(native[x]) for x in types if types[x] == nw.String}
    return types


def arrow_columns(frame: nw.DataFrame[Any], names: Sequence[str]) -> pa.Table:
    """Only these are converted, since another may hold what Arrow cannot."""
    return pa.table({str(name): arrow_values(frame.get_column(name), name) for name in names})


def arrow_values(values: nw.Series[Any] | Iterable[Any], name: str) -> pa.Array | pa.ChunkedArray:
    """NaN is null, as in pandas."""
    try:
        try:
            if isinstance(values, nw.Series):
                return values.to_arrow()
            return pa.array(values, from_pandas=True)
        except UnicodeEncodeError:  # half of an emoji, as in a text that was cut short
            whole = (x.encode(errors="replace").decode() if type(x) is str else x for x in values)
            return pa.array(list(whole), from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"The column {name} must hold values of one type, such as strings: {error}."
        ) from None
