"""Language codes, of which one wiki may have several."""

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


def written_language(code: str) -> str:
    """The language whose spelling rules and stop words apply: `pt` for `pt-br`."""
    code = wiki_code(code)
    return "en" if code == "simple" else _STANDARD_CODES.get(code, code).partition("-")[0]
