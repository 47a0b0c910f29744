"""The passes over wikitext that are peculiar to rules 2."""

import re

from mlptm_spark.text.earlier_rules.templates import printed
from mlptm_spark.text.wiki.templates import expand

_VARIANTS = re.compile(r"-\{([^{}]*+)\}-")
_VARIANT = re.compile(r"(?:^|;)\s*+([a-z]{2,3}(?:-[a-zA-Z]++)?)\s*+:([^;]*+)")
_SIMPLIFIED = ("zh-hans", "zh-cn")
_IMAGE_SETTING = re.compile(r"[\w-]++\s*+=|(?:[\dx×]++\s*+\w{1,8}|\w++ [\d.,]++)$")
_TAG_INSIDE_WORD = re.compile(
    r"</?(?i:b|i|u|s|em|strong|big|small|span|font|abbr|nowiki)(?:[\s/][^<>]*+)?>"
)
_EMPHASIS = re.compile(r"'''*+")
_APOSTROPHE_THEN_BOLD = re.compile(r"''''(?<!''''')(?!')")  # as in L''''omelette'''


class EarlierPasses:
    cell_separator = " "

    def protect_apostrophes(self, text: str) -> str:
        return text

    def expand(self, text: str) -> str:
        return _VARIANTS.sub(_one_variant, expand(text, printed))

    def caption(self, parts: list[str]) -> str:
        settings = (part.strip().replace("_", " ").casefold() for part in parts)
        captions = [x for x, y in zip(parts, settings, strict=True) if not _IMAGE_SETTING.match(y)]
        return captions[-1] if captions else ""

    def without_inline_tags(self, text: str) -> str:
        return _TAG_INSIDE_WORD.sub("", text)

    def without_emphasis(self, text: str) -> str:
        return _EMPHASIS.sub("", _APOSTROPHE_THEN_BOLD.sub("&#39;", text))


def _one_variant(markup: re.Match[str]) -> str:
    """Of `-{FLAGS|zh-hans:A;zh-hant:B}-`. Some flags only add a rule or set the title."""
    flags, bar, rest = markup[1].partition("|")
    if not bar or "[[" in flags:
        rest = markup[1]
    elif flags.strip() in ("H", "T", "-"):
        return ""
    variants = dict(_VARIANT.findall(rest))
    preferred = (variants[code] for code in (*_SIMPLIFIED, *variants) if code in variants)
    return str(next(preferred, rest))
