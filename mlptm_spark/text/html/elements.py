"""How HTML's elements bear on words, in wikitext and in HTML alike."""

import re

# These may stand inside a word. Every other element divides words.
INLINE_ELEMENTS = frozenset(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr rb ruby s "
    "samp small span strike strong sub time tt u var wbr".split()
)

_SUPERSCRIPT = re.compile(r"<(?ai:sup)(?:\s[^<>]*+)?>(\w{1,4}+)</(?ai:sup)>")
_RAISED_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_RAISED_SIGNS = {"TM": "™", "SM": "℠"}
# A raised ending follows a number, a Roman numeral or an initial, perhaps after closing marks.
_ABBREVIATED = re.compile(r"(?:\d|\b[IVXLC]+|\b[ivx]+|\b[A-Zn])(?:</\w+>|'')*\Z")
_LOOKBACK = 24


def with_plain_superscripts(markup: str) -> str:
    """`km<sup>2</sup>` becomes `km²`, and `XIX<sup>e</sup>` becomes `XIXe`. Other ones stay."""
    return _SUPERSCRIPT.sub(_plain, markup)


def _plain(superscript: re.Match[str]) -> str:
    raised = superscript[1]
    if raised.isdecimal():
        return raised.translate(_RAISED_DIGITS)
    start = superscript.start()
    if raised.islower() and _ABBREVIATED.search(superscript.string, start - _LOOKBACK, start):
        return raised
    return _RAISED_SIGNS.get(raised, superscript[0])
