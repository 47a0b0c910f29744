"""Text that a spreadsheet shows as it is."""

import re

ENCODING = "utf-8-sig"  # without a byte order mark, Excel does not take a file for UTF-8
MOST_ROWS = 1_048_575  # below the header
MOST_CHARACTERS = 32_766  # of a cell, after an apostrophe

_FORMULA_STARTS = tuple("=+-@\t\r\n＝＋－＠")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def as_cell(text: str) -> str:
    """An apostrophe keeps it from being a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)
    return "'" * is_formula + text[:MOST_CHARACTERS]
