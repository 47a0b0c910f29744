"""What one cell of a user's table holds: an id, a value or a list of values."""

import ast
import re
from contextlib import suppress
from typing import Any

# pandas writes whole numbers as floats once a column has held a gap. Java reads this pattern too.
FLOAT_OF_WHOLE_NUMBER = r"^(-?[0-9]+)[.,]0+$"
LIST_SEPARATOR = "\x1f"
_LONGEST_LIST = 100_000  # characters


def strip_point_zero(text: str) -> str:
    """`101.0` becomes `101`, and any other text stays."""
    return re.sub(FLOAT_OF_WHOLE_NUMBER, r"\1", text)


def parse_list_cell(cell: Any) -> Any:
    """A cell may hold a list as JSON or pandas writes it: ["a", "b"] or ['a', 'b']."""
    if isinstance(cell, str) and cell.startswith("[") and len(cell) < _LONGEST_LIST:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            # numpy prints ['a' 'b'], which Python would join into one string.
            return [str(value) for value in ast.literal_eval(re.sub(r"'\s+'", "','", cell))]
    return cell


def cell_strings(cell: Any) -> list[str] | None:
    """A cell that holds nothing, one value or a list. None if it holds anything else."""
    values = [value for value in (cell if isinstance(cell, list) else [cell]) if value is not None]
    if any(isinstance(value, dict | list) for value in values):
        return None
    texts = ((as_id(value) or str(value)).strip() for value in values if value == value)
    return [text for text in texts if text]


def joined_cell(cell: Any) -> str | None:
    """`cell_strings` as one string, with `LIST_SEPARATOR` between them."""
    values = cell_strings(parse_list_cell(cell))
    return None if values is None else LIST_SEPARATOR.join(values)


def as_id(value: Any) -> str | None:
    """The number 7.0 is the id 7. None for what cannot be an id."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) in (str, int) else None
