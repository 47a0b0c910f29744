"""Finding the calls of templates, however they are nested."""

import re
from collections.abc import Callable

# Two patterns, since one that starts with fixed characters is searched several times as fast.
# The first matches opening braces, or a whole call with no call inside.
_OPENING = re.compile(r"(\{\{(?:[^{}]*+\}\}|\{*+))")
_CLOSING = re.compile(r"(\}\}++)")
_DEEPEST = 12  # each level copies what it prints, so deeper ones are removed
_ESCAPE_TEMPLATES = {"{{!}}": "|", "{{'}}": "&#39;", "{{'s}}": "&#39;s", "{{=}}": "&#61;"}


def expand(text: str, printed: Callable[[str], str]) -> str:
    """Replace what balanced braces enclose. Braces without a partner go, and their text stays."""
    first, *rest = _OPENING.split(text)
    pieces = _CLOSING.split(first)[::2]
    opened: list[tuple[int, int]] = []  # the pieces before each open run, and its braces
    for run, following in zip(rest[::2], rest[1::2], strict=True):
        if run[-1] == "{":
            opened.append((len(pieces), len(run)))
        else:
            pieces.append(_ESCAPE_TEMPLATES.get(run) or printed(run[2:-2]))
        if "}" not in following:
            pieces.append(following)
            continue
        for n, part in enumerate(_CLOSING.split(following)):
            if n % 2:
                _close(pieces, opened, len(part), printed)
            else:
                pieces.append(part)
    return "".join(pieces)


def _close(
    pieces: list[str], opened: list[tuple[int, int]], braces: int, printed: Callable[[str], str]
) -> None:
    while opened and braces >= 2:
        before, waiting = opened.pop()
        closed = min(braces, waiting, 3)  # three enclose a parameter
        prints = closed == 2 and len(opened) < _DEEPEST and waiting < _DEEPEST
        pieces[before:] = [printed("".join(pieces[before:])) if prints else " "]
        braces -= closed
        if waiting - closed >= 2:
            opened.append((before, waiting - closed))
