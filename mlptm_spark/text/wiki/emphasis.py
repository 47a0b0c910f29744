"""Wikitext's apostrophes: which of them mark italics and bold, and which a reader sees."""

import re

_APOSTROPHE_ENTITY = "&#39;"
_RUN = re.compile(r"(''++)")
_EMPHASIS_QUOTES = re.compile(r"'''*+")
_BOLD_TO_LINE_END = re.compile(r"'''.*")
_BESIDE_MARKUP = re.compile(r"'(?<!'')(?:(?=[\[{<])|(?<=[\]}>]')(?!'))")
_ELIDED_WORD = re.compile(r"(?:^|[\s(])(?:[cdjlmnst]|qu|un|(?:a|da|de|ne|su|que)ll)\Z", re.I)


def protect_apostrophes(text: str) -> str:
    """In `l'[[a|''b'']]` the apostrophe must not join the italics when the link is gone."""
    return _BESIDE_MARKUP.sub(_APOSTROPHE_ENTITY, text)


def without_emphasis(text: str) -> str:
    """The apostrophes that a reader sees stay, as entities."""
    pieces = []
    position = 0
    for bold in _BOLD_TO_LINE_END.finditer(text):
        line_start = text.rfind("\n", position, bold.start()) + 1
        pieces.append(text[position:line_start])
        pieces.append(_balanced(text[line_start : bold.end()]))
        position = bold.end()
    pieces.append(text[position:])
    return _EMPHASIS_QUOTES.sub("", "".join(pieces))


def _balanced(line: str) -> str:
    """MediaWiki's rule: if bold and italics are both left open, one `'''` is `'` and italics."""
    parts = _RUN.split(line)
    texts = parts[::2]  # text n stands before run n
    runs = [len(run) for run in parts[1::2]]
    for n, length in enumerate(runs):
        if length == 4:
            runs[n] = 3
        elif length > 5:
            runs[n] = 5
        elif length == 3 and runs[n + 1 : n + 2] == [2] and _is_elision(texts, n):
            runs[n] = 2
        else:
            continue
        texts[n] += _APOSTROPHE_ENTITY * (length - runs[n])
    both = runs.count(5)
    if (runs.count(2) + both) % 2 and (runs.count(3) + both) % 2 and 3 in runs:
        bold = (n for n, length in enumerate(runs) if length == 3)
        texts[min(bold, key=lambda n: _apostrophe_rank(texts[n]))] += _APOSTROPHE_ENTITY
    return "".join(texts)


def _is_elision(texts: list[str], n: int) -> bool:
    """MediaWiki's rule mends one `l'''Odyssée''` in a line. The writer meant every one."""
    before = texts[n][-7:] if n == 0 else ("'" + texts[n])[-7:]
    return texts[n + 1][:1].isalnum() and bool(_ELIDED_WORD.search(before))


def _apostrophe_rank(before: str) -> int:
    """A word of one letter is likeliest to take an apostrophe, then a longer word, then a space."""
    if before.endswith(" "):
        return 2
    return 0 if before[-2:-1] == " " else 1
