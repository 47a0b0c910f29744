"""The markup of MediaWiki's language converter, as in `-{FLAGS|zh-hans:A;zh-hant:B}-`."""

import re

_INNERMOST_RULE = re.compile(r"-\{([^{}]*+)\}-")
_DEEPEST = 10  # as in MediaWiki
_FLAGS = re.compile(r"[A-Za-z;\s-]*+")
_SILENT_FLAGS = frozenset("HTN-")  # they add or remove a rule, set the title, or name a variant
_CODE = r"(?:zh|sr|sh|kk|ku|gan|wuu|iu|shi|tg|uz|crh|ban|tly|zgh|mni)(?:-[a-zA-Z]++)?"
# A one-way rule names its source first: `A=>zh-cn:B`.
_VARIANT = re.compile(rf"(?:^|;)(?:((?>(?:[^;=]++|=(?!>))*))=>)?\s*+({_CODE})\s*+:")
_SIMPLIFIED = ("zh-hans", "zh-cn", "zh-sg", "zh-my")


def one_variant(text: str) -> str:
    """Replace each rule by the text of one variant, the simplified one if it has any."""
    for _ in range(_DEEPEST):
        text, replaced = _INNERMOST_RULE.subn(_shown, text)
        if not replaced or "-{" not in text:
            break
    return text


def _shown(rule: re.Match[str]) -> str:
    flags, bar, body = rule[1].partition("|")
    if not bar or not _FLAGS.fullmatch(flags):
        body = rule[1]
    elif _SILENT_FLAGS.intersection(map(str.strip, flags.split(";"))):
        return ""
    elif flags.strip() == "R":  # raw
        return body
    _, *parts = _VARIANT.split(body)
    if not parts:
        return body
    variants: dict[str, str] = {}
    for source, code, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        shown = source if source and code.lower() not in _SIMPLIFIED else text
        variants.setdefault(code.lower(), shown.strip())
    chosen = next(variants[code] for code in (*_SIMPLIFIED, *variants) if code in variants)
    return chosen if "&" in chosen[-10:] else chosen.removesuffix(";")  # an entity keeps its end
