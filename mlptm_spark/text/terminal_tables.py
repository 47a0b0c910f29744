"""Results as lines of text for a person to read."""

import re
import unicodedata
from collections.abc import Sequence


def aligned_columns(rows: Sequence[Sequence[str]], numbers: bool = True) -> str:
    """Columns in line; with `numbers`, all but the first to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            gap + cell if numbers and n else cell + gap
            for n, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        lines.append("   ".join(cells).rstrip())
    return "\n".join(lines)


def as_label(name: str) -> str:
    """A manifest's key as a label."""
    return re.sub(r"(min|max) (df|words)", r"--\1-\2", name.replace("_", " "))


def _width(text: str) -> int:
    return sum(
        0
        if unicodedata.category(c) in ("Mn", "Cf")
        else 2
        if unicodedata.east_asian_width(c) in "WF"
        else 1
        for c in text
    )
