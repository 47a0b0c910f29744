"""Line ends that an export has escaped, and those that hard wrapping has put inside a word."""

import re
import unicodedata

from mlptm_spark.text.patterns import Pattern
from mlptm_spark.text.words.segmenting import UNSPACED_LETTERS

# For Arrow's RE2: what a text has if `unescaped` changes it, and if `unwrapped` does.
ESCAPE_HINT = r"_x00[01][0-9A-Fa-f]_|\\[nrt]"
WRAP_HINT = r"(?:\p{Ll}-|[\x{e00}-\x{109f}\x{1780}-\x{17ff}\x{3040}-\x{9fff}])\r?\n"
_EXCEL_ESCAPE = re.compile(r"(?:_x005[Ff])?_x(00[01][0-9A-Fa-f])_")  # of a control character
_ESCAPE = re.compile(r"\\{1,2}+([nrt])")
_ESCAPE_BEFORE_NO_WORD = re.compile(r"\\{1,2}+([nrt])(?![a-z])")
_PATH_OR_FORMULA = re.compile(r"\b[A-Za-z]:\\|\\(?![nrt]|u[0-9a-fA-F]{4})[A-Za-z]")
_CHARACTERS = {"n": "\n", "r": " ", "t": " "}

_UNSPACED = rf"[{UNSPACED_LETTERS}]"
_BROKEN = Pattern(
    rf"\r?\n(?:(?<={_UNSPACED}\p{{M}}{{0,3}}\r?\n)(?={_UNSPACED})|(?<=\p{{Ll}}-\r?\n)(?=\p{{Ll}}))"
)
# A line was broken for lack of room if it is about as wide as the widest, or wide in any case.
_FULL_SHARE = 0.75
_NARROWEST = 16  # columns; a narrower line is an item of a list
_SURELY_FULL = 60


def unescaped(text: str) -> str:
    r"""Beside a path or a formula, `\n` may start a word, as in `C:\new` and `\nu`."""
    if "_x00" in text:
        text = _EXCEL_ESCAPE.sub(" ", text.replace("_x000A_", "\n").replace("_x000D_\n", "\n"))
    if "\\" not in text:
        return text
    escape = _ESCAPE_BEFORE_NO_WORD if _PATH_OR_FORMULA.search(text) else _ESCAPE
    return escape.sub(lambda found: _CHARACTERS[found[1]], text.replace("\\r\\n", "\n"))


def unwrapped(text: str) -> str:
    """Join a full line to the next, if it ends in a hyphen or in a script without spaces."""
    if len(pieces := _BROKEN.split(text)) == 1:
        return text
    widest = max(map(_width, text.split("\n")))
    least = min(max(_FULL_SHARE * widest, _NARROWEST), _SURELY_FULL)
    joined = [
        piece.removesuffix("-") if _width(piece.rpartition("\n")[2]) >= least else f"{piece}\n"
        for piece in pieces[:-1]
    ]
    return "".join([*joined, pieces[-1]])


def _width(line: str) -> int:
    """In columns, of a start that is long enough to tell."""
    start = line[: 2 * _SURELY_FULL]
    return len(start) + sum(unicodedata.east_asian_width(x) in "WF" for x in start)
