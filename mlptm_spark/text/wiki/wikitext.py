"""Wikitext to the prose that a reader sees.

Every pass takes linear time, whatever is left unclosed: patterns stop at the next opening mark, and
nesting is matched with a stack. Where a pattern only keeps its group, `split` and `join` stand in
for `sub`, which would call Python for each match.
"""

import html
import re

from mlptm_spark.text.earlier_rules.wikitext import EarlierPasses
from mlptm_spark.text.html.elements import INLINE_ELEMENTS, with_plain_superscripts
from mlptm_spark.text.wiki.emphasis import protect_apostrophes, without_emphasis
from mlptm_spark.text.wiki.language_converter import one_variant
from mlptm_spark.text.wiki.template_text import printed
from mlptm_spark.text.wiki.templates import expand
from mlptm_spark.text.wiki.wiki_names import WikiNames
from mlptm_spark.text.words.tokenizer import RULES

_NON_PROSE_TAGS = (
    "ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|mapframe|maplink|"
    "syntaxhighlight|source|templatedata|includeonly|inputbox|categorytree|style|script|"
    "indicator|dynamicpagelist|nowiki"
)
_NON_PROSE_START = re.compile(rf"<(?:!--|((?ai:{_NON_PROSE_TAGS}))(?=[\s/>])[^<>]*+>)")
_NON_PROSE_END = {name: re.compile(rf"</(?i:{name})\s*+>") for name in _NON_PROSE_TAGS.split("|")}
_NON_PROSE_END[""] = re.compile("-->")
_AS_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "{}[]<>|'_=*!:"}
_GALLERY_LINE = re.compile(r"^[^|\n]*+\|(.*)", re.MULTILINE)

_EXTERNAL_LINK = re.compile(
    r"\[(?:https?:|ftp:|mailto:|(?=//))[^\s\[\]]*+((?>(?:[^\[\]\n]++|\[\[[^\[\]\n]*+\]\])*))\]"
)
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:]*+\|(?!\])|(?=[^\[\]:|]*+\]))([^\[\]]*+)\]\]")
_INNERMOST_LINK = re.compile(r"\[\[((?>(?:[^\[\]]++|\[[^\[\]]*+\]|\[(?!\[)|\](?!\]))*))\]\]")
_LINK_DEPTH = 3  # an image in a caption in a caption
_MEDIA_NAME = re.compile(
    r"\.(?:jpe?g|png|gif|svg|tiff?|webp|xcf|og[gav]|opus|webm|pdf|djvu|wav|flac|midi?|mp3|stl)$",
    re.IGNORECASE,
)
_IMAGE_SETTING = re.compile(
    r"[\w-]{2,24}+\s*+=|[\dx×]++\s*+(?:px|pxpx|pik|piksel|pixels?|пкс|пикс|п|εσ|πχ|ピクセル|像素|픽셀"
    r"|بك|پیکسل|פיקסלים|พิกเซล|पिक्सेल)?$|(?:page|seite|pagina|página|страница) \d++$"
)
_SCALED_OPTION = re.compile(r"(\w++) [\d.,]++")  # as in upright 1.2
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")

# A template often opens the table, so rows count even where no `{|` is left.
_TABLE_LINE = re.compile(r"\n[ \t:]*+(?:\{\|.*|\|-.*|\|\}|[|!]\+?(.*))")
_CELL_ATTRIBUTES = re.compile(r"\n[^|\n]*+\|")
_ATTRIBUTE = re.compile(r"""[ \n][a-zA-Z-]++ *+= *+(?:"[^"\n]*+"|'[^'\n]*+'|[^\s|]*+)""")
_INLINE_TAG = re.compile(
    rf"</?(?ai:{'|'.join(sorted(INLINE_ELEMENTS))}|nowiki|noinclude|onlyinclude)(?:[\s/][^<>]*+)?>"
)
_RUBY_READING = re.compile(r"<r[pt](?:\s[^<>]*+)?>[^<>]*+(?:</r[pt]>)?")
_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*+(?:[\s/][^<>]*+)?>")
_LINE_MARKS = re.compile(r"\n(?:[*#:;]++|-{4,}+)")
_HEADING_MARKS = re.compile(r"===*+")
_LONE_HEADING_MARKS = re.compile(r"\n=([^=\n]++)=(?= *+(?:\n|$))")
_SWITCH = re.compile(r"__[^\W_a-z]++(?:_[^\W_a-z]++){0,4}__")
_ENTITY = re.compile(r"&#?\w{1,31};")


class _Passes:
    """The passes that depend on the rules, as they are today."""

    cell_separator = "\n"  # emphasis ends with its cell

    def __init__(self, names: WikiNames) -> None:
        self._options = names.options

    def protect_apostrophes(self, text: str) -> str:
        return protect_apostrophes(text)

    def expand(self, text: str) -> str:
        if "-{" not in text:
            return expand(text, printed)
        # A converter rule may stand in a template's argument, or hold a template.
        return one_variant(expand(one_variant(text), printed))

    def caption(self, parts: list[str]) -> str:
        for part in reversed(parts):
            if not self._is_image_setting(part):
                return without_emphasis(part) if "''" in part else part
        return ""

    def without_inline_tags(self, text: str) -> str:
        return _INLINE_TAG.sub("", _RUBY_READING.sub("", with_plain_superscripts(text)))

    def without_emphasis(self, text: str) -> str:
        return without_emphasis(text)

    def _is_image_setting(self, part: str) -> bool:
        setting = part.strip().casefold()
        scaled = _SCALED_OPTION.fullmatch(setting)
        if scaled and scaled[1].replace("_", " ") in self._options:
            return True
        return bool(_IMAGE_SETTING.match(setting))


class Stripper:
    """Strips one wiki's markup, by the rules of the tokenizer that will read the prose."""

    def __init__(self, names: WikiNames, rules: int = RULES) -> None:
        self._names = names
        self._passes = _Passes(names) if rules > 2 else EarlierPasses()

    def prose(self, wikitext: str) -> str:
        passes = self._passes
        text = passes.expand(_drop_non_prose(passes.protect_apostrophes("\n" + wikitext)))
        text = "".join(_EXTERNAL_LINK.split(text))
        text = "".join(_PLAIN_LINK.split(text))
        for _ in range(_LINK_DEPTH):
            if "[[" in text:
                text = _INNERMOST_LINK.sub(self._link_label, text)
        if "<" in text:
            text = _TAG.sub(" ", passes.without_inline_tags(text))
        if "|" in text:
            text = _without_table_marks(text, passes.cell_separator)
        text = _LINE_MARKS.sub("\n", text)
        text = passes.without_emphasis(text)
        text = "\n".join(_LONE_HEADING_MARKS.split(_HEADING_MARKS.sub(" ", text)))
        text = _SWITCH.sub(" ", text).replace("[[", " ").replace("]]", " ")
        return _ENTITY.sub(_character, text.replace("&nbsp;", "\xa0")).strip()

    def _link_label(self, link: re.Match[str]) -> str:
        target, _, label = link[1].partition("|")
        prefix, colon, _ = target.strip().partition(":")
        if colon and prefix:
            namespace = prefix.strip().replace("_", " ").casefold()
            if namespace in self._names.categories:
                return " "
            if namespace in self._names.files or _MEDIA_NAME.search(target.rstrip()):
                return f" {self._caption(label)} "
            if not label and _LANGUAGE_CODE.fullmatch(prefix):
                return " "
        return label or target.lstrip(":")

    def _caption(self, options: str) -> str:
        """The last part that is no option. It shows only below an image with a frame."""
        candidates = []
        framed = False
        for part in options.split("|"):
            name = part.strip().replace("_", " ").casefold()
            framed = framed or name in self._names.frames
            if name and name not in self._names.options:
                candidates.append(part)
        return self._passes.caption(candidates) if framed else ""


def _drop_non_prose(text: str) -> str:
    """Remove comments, references, formulas and the like, and disarm `<nowiki>` text."""
    pieces = []
    position = 0
    never_closed = set()
    while start := _NON_PROSE_START.search(text, position):
        pieces.append(text[position : start.start()])
        name = (start[1] or "").lower()
        position = start.end()
        if text[position - 2] == "/" or name in never_closed:
            continue
        if end := _NON_PROSE_END[name].search(text, position):
            if name == "nowiki":
                pieces.append(text[position : end.start()].translate(_AS_ENTITIES))
            elif name == "gallery":
                inside = text[position : end.start()].replace("<gallery", "")
                lines = _GALLERY_LINE.findall(_drop_non_prose(inside) if "<" in inside else inside)
                pieces += (f"\n[[File:|thumb|{line}]]" for line in lines)
            elif name:
                pieces.append(" ")
            position = end.end()
        elif name:
            never_closed.add(name)
        else:  # an open comment hides the rest of the page
            position = len(text)
    return "".join([*pieces, text[position:]])


def _without_table_marks(text: str, cell_separator: str) -> str:
    """The cells of all tables are cleaned together, one to a line, and then put back."""
    parts = _TABLE_LINE.split(text)
    if len(parts) == 1:
        return text
    rows = "\n" + "\n\0\n".join([row or "" for row in parts[1::2]])
    cells = rows.replace("||", "\n").replace("!!", "\n")
    cells = _ATTRIBUTE.sub("\n", _CELL_ATTRIBUTES.sub("\n", cells)).replace("|", " ")
    parts[1::2] = cells.replace("\n", cell_separator).split("\0", len(parts) // 2 - 1)
    return "".join(parts)


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])
