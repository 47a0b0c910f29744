"""HTML to the prose that a reader sees. libxml2 parses it, and builds no tree."""

import re
from collections.abc import Mapping

from lxml import etree

from mlptm_spark.text.html.elements import INLINE_ELEMENTS, with_plain_superscripts

# Up to its end tag, the content of such an element is not markup.
RAW_TEXT_ELEMENTS = frozenset("script style title textarea iframe noembed noframes xmp".split())
# `head` is missing: its text is all in these, and libxml2 may take it to hold the body too.
UNSEEN_ELEMENTS = frozenset(
    "script style title template noscript iframe noembed noframes datalist svg rt rp annotation "
    "annotation-xml".split()
)
# libxml2 does not know that these are empty, so they seem to hold the text after them.
_EMPTY_ELEMENTS = frozenset("wbr source track embed keygen".split())
_WITHIN_WORDS = INLINE_ELEMENTS | {"rt", "rp", "script", "style", "template"}
_NOT_DISPLAYED = re.compile(r"display\s*+:\s*+none", re.IGNORECASE)
# The parser drops an end tag that has no start tag, which a piece of a page often has.
_BLOCK_END = re.compile(r"</(?=(?ai:p|br|div|li|t[dhr]|h[1-6]|blockquote|ref)\s*+>)")
_UP_TO_TAG_END = re.compile(rb"[^>]*+>|[^>]++")
_MAY_HIDE = b"</noscript </template </datalist </svg </rt </rp </annotation hidden none".split()
_LAST_END_TAG = re.compile(rb"</([\w-]++)\s*+>\Z")
_BLANK_LINES = re.compile(r"\n\s++")
# The parser searches all open elements at each stray tag, so at this depth a new one takes over.
_DEEPEST = 512


def page_text(html: str, ends_unseen: bool = True) -> tuple[str | None, str]:
    """A page's title, if it has one, and its visible prose, with a line for each block.

    With `ends_unseen`, an unseen element ends at its end tag, whatever is still open inside it.
    Tokenizer rules before 5 leave that to the parser.
    """
    reader = _Reader()
    markup = _BLOCK_END.sub("\n</", with_plain_superscripts(html.removeprefix("\ufeff")))
    content = markup.encode(errors="replace")
    parser = _parser(reader)
    may_hide = ends_unseen and any(map(content.lower().__contains__, _MAY_HIDE))
    if content.count(b"<") <= _DEEPEST and not may_hide:
        parser.feed(content)
    else:
        for piece in _UP_TO_TAG_END.finditer(content):
            if ends_unseen and reader.unseen_from:
                parser.feed(reader.missing_end_tags(piece[0]))
            depth = len(reader.open)
            parser.feed(piece[0])
            if len(reader.open) > max(depth, _DEEPEST) and reader.open[-1] not in RAW_TEXT_ELEMENTS:
                unseen = reader.open[reader.unseen_from - 1] if reader.unseen_from else None
                parser.close()
                parser = _parser(reader)
                if unseen:
                    parser.feed(f"<{unseen} hidden>".encode())
    parser.close()
    title = " ".join("".join(reader.title).split())
    return title or None, _BLANK_LINES.sub("\n", "".join(reader.prose)).strip()


def _parser(reader: "_Reader") -> etree.HTMLParser:
    reader.open.clear()
    reader.unseen_from = 0
    parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True, no_network=True)
    parser.feed(b"<html><body>")  # or it would refuse an empty page
    return parser


class _Reader:
    """Takes the parser's events."""

    def __init__(self) -> None:
        self.title: list[str] = []
        self.prose: list[str] = []
        self.open: list[str] = []  # the elements' names, from the outermost
        self.unseen_from = 0  # the depth of the outermost unseen element, or 0
        self._in_title = False

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        self.open.append(name)
        if self.unseen_from:
            return
        if name not in _WITHIN_WORDS:
            self.prose.append("\n")
        if name in UNSEEN_ELEMENTS or (attributes and _is_hidden(name, attributes)):
            self.unseen_from = len(self.open)
            self._in_title = name == "title" and not self.title

    def end(self, name: str) -> None:
        if len(self.open) == self.unseen_from:
            self.unseen_from = 0
            self._in_title = False
        del self.open[-1:]
        if not self.unseen_from and name not in _WITHIN_WORDS:
            self.prose.append("\n")

    def data(self, text: str) -> None:
        if not self.unseen_from:
            self.prose.append(text)
        elif self._in_title:
            self.title.append(text)

    def missing_end_tags(self, piece: bytes) -> bytes:
        """If the piece ends the outermost unseen element, those of the elements still open in it.

        The parser ignores an end tag that would have to close a `div` or a table.
        """
        unseen, *inner = self.open[self.unseen_from - 1 :]
        if not inner or unseen in inner or inner[-1] in RAW_TEXT_ELEMENTS:
            return b""
        end = _LAST_END_TAG.search(piece)
        if not end or end[1].decode().lower() != unseen:
            return b""
        return "".join(f"</{name}>" for name in reversed(inner)).encode()

    def close(self) -> None:
        """lxml requires it."""


def _is_hidden(name: str, attributes: Mapping[str, str]) -> bool:
    if name in _EMPTY_ELEMENTS:
        return False
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    return bool(_NOT_DISPLAYED.search(attributes.get("style", "")))
