"""Wikitext to the prose that a reader sees.

Every pass takes linear time, whatever is left unclosed: patterns stop at the next opening mark, and
nesting is matched with a stack. Templates are removed whole, since their text is not in the page.
"""

import html
import re
from collections.abc import Iterable

FILE_AND_CATEGORY = ("file", "image", "category")  # the English names work on every wiki

_UNREAD_TAGS = (
    "ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|mapframe|maplink|"
    "syntaxhighlight|source|templatedata|includeonly|inputbox|categorytree|style|script"
)
_UNREAD_START = re.compile(rf"<(?:!--|({_UNREAD_TAGS}|nowiki)(?=[\s/>])[^<>]*+>)", re.IGNORECASE)
_UNREAD_END = {
    name: re.compile(rf"</{name}\s*>", re.IGNORECASE)
    for name in f"{_UNREAD_TAGS}|nowiki".split("|")
} | {"": re.compile("-->")}
_AS_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "{}[]<>|'_=*!:"}

_BRACES = re.compile(r"\{\{+|\}\}+")
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:|mailto:|(?=//))[^\s\[\]]*+([^\[\]\n]*+)\]")
_INNERMOST_LINK = re.compile(r"\[\[((?:[^\[\]]++|\[(?!\[)|\](?!\]))*+)\]\]")
_LINK_DEPTH = 3  # a link in a caption in a caption
_MEDIA_NAME = re.compile(r"\.(?:jpe?g|png|gif|svg|tiff?|webp|og[gav]|webm|pdf|djvu|wav|mp3)$", re.I)
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")

_CELL_BREAK = re.compile(r"\|\||!!")
_ATTRIBUTE = re.compile(r"""(?<![\w-])[a-zA-Z-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s|]*+)""")
_TAG = re.compile(r"</?([a-zA-Z][a-zA-Z0-9]*+)(?:[\s/][^<>]*+)?>")
_TAGS_INSIDE_WORDS = frozenset("b i u s em strong big small span font abbr nowiki".split())
_LINE_MARKS = re.compile(r"\n(?:[*#:;]++|-{4,}+)")
_HEADING_MARKS = re.compile(r"==+")
_EMPHASIS = re.compile(r"''+")
_SWITCH = re.compile(r"__[^\W_a-z]++(?:_[^\W_a-z]++){0,4}__")
_STRAY_MARKS = re.compile(r"\[\[|\]\]")
_ENTITY = re.compile(r"&#?\w{1,31};")


class Stripper:
    """Strips one wiki's markup, given its names for the file and category namespaces."""

    def __init__(self, hidden_namespaces: Iterable[str] = ()) -> None:
        self._hidden = {name.casefold() for name in (*FILE_AND_CATEGORY, *hidden_namespaces)}

    def prose(self, wikitext: str) -> str:
        text = _without_templates(_without_unread("\n" + wikitext))
        text = _EXTERNAL_LINK.sub(r"\1", text)
        for _ in range(_LINK_DEPTH):
            if "[[" in text:
                text = _INNERMOST_LINK.sub(self._link_label, text)
        text = _TAG.sub(lambda tag: "" if tag[1].lower() in _TAGS_INSIDE_WORDS else " ", text)
        # A template often opens the table, so rows count even where no `{|` is left.
        if "{|" in text or "\n|" in text:
            text = "\n".join(map(_cell_text, text.split("\n")))
        text = _LINE_MARKS.sub("\n", text)
        # Four quotes are an apostrophe and then bold, as in L''''omelette'''.
        text = _EMPHASIS.sub(lambda quotes: "'" * (len(quotes[0]) == 4), text)
        for marks in (_HEADING_MARKS, _SWITCH, _STRAY_MARKS):
            text = marks.sub(" ", text)
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()

    def _link_label(self, link: re.Match[str]) -> str:
        target, _, label = link[1].partition("|")
        prefix, colon, _ = target.strip().partition(":")
        if colon and prefix:
            if prefix.strip().casefold() in self._hidden or _MEDIA_NAME.search(target.rstrip()):
                return " "
            if not label and _LANGUAGE_CODE.fullmatch(prefix):
                return " "
        return label or target.lstrip(":")


def _without_unread(text: str) -> str:
    """Remove comments, references, formulas and the like, and disarm `<nowiki>` text."""
    pieces, position, never_closed = [], 0, set()
    while start := _UNREAD_START.search(text, position):
        pieces.append(text[position : start.start()])
        name, position = (start[1] or "").casefold(), start.end()
        if start[0].endswith("/>") or name in never_closed or name not in _UNREAD_END:
            continue
        if end := _UNREAD_END[name].search(text, position):
            if name == "nowiki":
                pieces.append(text[position : end.start()].translate(_AS_ENTITIES))
            elif name:
                pieces.append(" ")
            position = end.end()
        elif name:
            never_closed.add(name)
        else:  # an open comment hides the rest of the page
            position = len(text)
    return "".join([*pieces, text[position:]])


def _without_templates(text: str) -> str:
    """Remove what balanced braces enclose. Braces without a partner go, and their text stays."""
    pieces, position = [], 0
    opened: list[tuple[int, int]] = []  # the pieces before each open run, and its braces
    for run in _BRACES.finditer(text):
        pieces.append(text[position : run.start()])
        position, braces = run.end(), len(run[0])
        if run[0][0] == "{":
            opened.append((len(pieces), braces))
            continue
        while opened and braces >= 2:
            before, waiting = opened.pop()
            del pieces[before:]
            closed = min(braces, waiting, 3)
            braces -= closed
            if waiting - closed >= 2:
                opened.append((before, waiting - closed))
        pieces.append(" ")
    return "".join([*pieces, text[position:]])


def _cell_text(line: str) -> str:
    """A table line's words, without its marks and attributes. Other lines are unchanged."""
    bare = line.lstrip(" \t:")
    if bare.startswith(("{|", "|-")):
        return ""
    if not bare.startswith(("|", "!")):
        return line
    cells = (cell.rpartition("|")[2] for cell in _CELL_BREAK.split(bare[1:].lstrip("+}")))
    return " ".join(_ATTRIBUTE.sub("", cell) if "=" in cell else cell for cell in cells)
