"""Language codes, of which one language may have several."""

import re
from functools import cache, lru_cache

from langcodes import Language
from langcodes.tag_parser import LanguageTagError

# The standard's code, and the older one that names the wiki.
_WIKI_CODES = {
    "nb": "no",
    "yue": "zh-yue",
    "be-tarask": "be-x-old",
    "nan": "zh-min-nan",
    "gsw": "als",
    "sgs": "bat-smg",
    "vro": "fiu-vro",
    "rup": "roa-rup",
    "lzh": "zh-classical",
    "bho": "bh",
}
_STANDARD_CODES = {wiki: code for code, wiki in _WIKI_CODES.items()}
_OTHER_WIKIS = ("simple", "sh", "tl", "mo")  # whose codes the standard lacks, or has replaced
_LANGUAGE_NAMES = """
ar arabic, cs czech, da danish, de german deutsch, el greek, en english anglais, es spanish español,
fa persian, fi finnish, fr french français, he hebrew, hi hindi, hu hungarian, id indonesian,
it italian italiano, ja japanese 日本語, ko korean 한국어, nl dutch nederlands, pl polish,
pt portuguese português, ro romanian, ru russian русский, sv swedish, th thai, tr turkish,
uk ukrainian, vi vietnamese, zh chinese 中文
"""
CODES_OF_NAMES = {
    name: code for code, *names in map(str.split, _LANGUAGE_NAMES.split(",")) for name in names
}


def wiki_code(code: str) -> str:
    code = code.lower().replace("_", "-")
    return _WIKI_CODES.get(code, code)


def all_codes(code: str) -> set[str]:
    code = wiki_code(code)
    return {code, _STANDARD_CODES.get(code, code)}


def code_of_database(database: str) -> str:
    """`zh_yuewiki` is linked to as `zh-yue`."""
    return wiki_code(database.rpartition("wik")[0])


def wikipedia_of(code: str) -> str:
    """The name of the database."""
    return wiki_code(code).replace("-", "_") + "wiki"


@lru_cache(1024)
def standard_code(code: str) -> str:
    """One code for `fr`, `fra` and `fre`, or for `zh` and `cmn`. A script or a region stays."""
    code = wiki_code(code)
    first, hyphen, rest = code.partition("-")
    if code in _STANDARD_CODES or first in _OTHER_WIKIS or not (found := _language(first)):
        return code
    return wiki_code({"fil": "tl"}.get(found, found) + hyphen + rest)


def known_language(name: str) -> str | None:
    """The `standard_code` of a language's tag, locale or name; None for any other text."""
    name = name.strip().lower().partition("(")[0].strip()
    code = standard_code(CODES_OF_NAMES.get(name) or name.partition(".")[0].replace(" ", "-"))
    first = code.partition("-")[0]
    if code in _STANDARD_CODES or first in _OTHER_WIKIS or _language(first):
        return code
    return standard_code(found) if (found := _codes_of_english_names().get(name)) else None


def typed_code(name: str) -> str | None:
    """As `known_language`, but a code stays as it was typed, with its region or script."""
    typed = name.strip().lower()
    is_code = re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]+)*|simple", typed)
    return typed if (known := known_language(typed)) and is_code else known


def written_language(code: str) -> str:
    """The language whose spelling rules and stop words apply: `pt` for `pt-br` or `por`."""
    return named_language(standard_code(code))


def named_language(code: str) -> str:
    """The same as tokenizer rules before 5 find it, which take `por` for a language of its own."""
    code = wiki_code(code)
    return "en" if code == "simple" else _STANDARD_CODES.get(code, code).partition("-")[0]


def _language(subtag: str) -> str | None:
    try:
        language = Language.get(subtag).prefer_macrolanguage()
    except LanguageTagError:
        return None
    return language.language if len(subtag) <= 3 and language.is_valid() else None


@cache
def _codes_of_english_names() -> dict[str, str]:
    from babel import Locale

    return {name.lower(): code for code, name in Locale("en").languages.items()}
