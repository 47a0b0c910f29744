"""Bits of HTML in a text.

The text may as well be plain, so only what is clearly markup counts as such: `x<y`, `vector<int>`
and `AT&T` stay as they are.
"""

import html
import re
from html.entities import html5

from mlptm_spark.text.html.pages import RAW_TEXT_ELEMENTS, UNSEEN_ELEMENTS, page_text

_ESCAPING_LEVELS = 3  # HTML that was escaped, perhaps twice

_ENTITY = re.compile(
    r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z][a-zA-Z0-9]{1,31};"
    r"|nbsp|(?:amp|quot|lt|gt|#[0-9]{2,5})(?![\w=]))"
)
_NAME = r"[a-zA-Z][a-zA-Z0-9]*+(?>(?:[:-][a-zA-Z0-9]++)*)"
# A value may hold `<`, so without a limit on attributes the search would be quadratic.
_MARKUP = re.compile(
    rf"<(?:(?P<comment>!--(?>(?:[^<-]++|<(?!!--)|-(?!->))*)-->)"
    r"|!\[CDATA\[|(?:!(?ai:doctype)|\?xml|!\[(?:end)?if)[^<>]*+>"
    rf"|(?P<end>/)?(?P<name>{_NAME})"
    r"""(?P<attributes>(?:\s(?>(?:[^<>=]++|=\s*+"[^"]*+"|=\s*+'[^'<]*+'|=){0,128})|/)?)>)"""
)
_END_TAG = re.compile(rf"</({_NAME})\s*+>")
_QUOTED_VALUE = re.compile(r"""\w\s?=\s?\\?["']""")
_HIDING = re.compile("hidden|none", re.IGNORECASE)
_BARE_ATTRIBUTES = re.compile(
    r"(?>(?:\s++(?:[a-zA-Z-]{2,}+=\S++|hidden|controls|async|defer|checked|disabled|selected"
    r"|noshade|nowrap|open|required))*)\s*+"
)
# These are tags even with no end tag. Others, as in `List<Object>`, need one, or a quoted value.
_ALWAYS_TAGS = frozenset(
    "a b i u p br hr wbr img meta link input li ul ol dl dt dd tr td th tbody thead h1 h2 h3 h4 h5 "
    "h6 div span font em strong sub sup pre blockquote html".split()
)


def without_html(text: str, ends_unseen: bool) -> str:
    """`ends_unseen` is as for `page_text`."""
    for _ in range(_ESCAPING_LEVELS):
        if "<" in text:
            text = _without_tags(text, ends_unseen)
        if "&" not in text or (unescaped := _ENTITY.sub(_character, text)) == text:
            break
        text = unescaped
    return text


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#"):
        return html.unescape(f"&{name}")
    if name.startswith("nbsp"):  # often typed without its semicolon
        return f"\xa0{name[4:].removeprefix(';')}"
    return html5.get(name) or html5.get(name.lower()) or f"&{name}"


def _without_tags(text: str, ends_unseen: bool) -> str:
    """The parser gets the markup as it is and everything else escaped, entities too."""
    closed = {name.lower() for name in _END_TAG.findall(text)}
    pieces: list[str] = []
    position = 0
    for markup in _MARKUP.finditer(text):
        if markup["comment"]:
            kept = ""
        elif not markup["name"]:
            kept = " "
        elif not _is_tag(markup, closed):
            continue
        else:
            kept = markup[0] if _may_be_parsed(markup, closed) else " "
        pieces += (html.escape(text[position : markup.start()], quote=False), kept)
        position = markup.end()
    if not pieces:
        return text
    pieces.append(html.escape(text[position:], quote=False))
    title, prose = page_text("".join(pieces), ends_unseen)
    return f"{title}\n{prose}" if title else prose


def _is_tag(markup: re.Match[str], closed: set[str]) -> bool:
    name = markup["name"].lower()
    attributes = markup["attributes"]
    if _QUOTED_VALUE.search(attributes) or (name in closed and len(name) > 1):
        return True
    if not _BARE_ATTRIBUTES.fullmatch(attributes.removesuffix("/")):  # as in a<b and c>d
        return False
    return name in closed or name in _ALWAYS_TAGS or "=" in attributes or "/" in attributes


def _may_be_parsed(markup: re.Match[str], closed: set[str]) -> bool:
    """An element that is never closed must not hide the rest of the text."""
    name = markup["name"].lower()
    if name == "plaintext":  # which nothing closes
        return False
    hides = name in RAW_TEXT_ELEMENTS or name in UNSEEN_ELEMENTS or _HIDING.search(markup[0])
    return name in closed or not hides
