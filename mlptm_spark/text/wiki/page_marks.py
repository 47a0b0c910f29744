"""Telling disambiguation pages and stubs by their templates. Those two are a page's *marks*.

The templates' names here were written by a language model.
"""

import re
from collections.abc import Iterable

DISAMBIGUATION = "disambiguation"
STUB = "stub"

_TEMPLATE = re.compile(r"\{\{([^{}|]{1,80}+)[|}]")
_MARK_TEMPLATES = {
    DISAMBIGUATION: re.compile(
        r"(?:.+ )?disambiguation(?: cleanup)?|disambig|disambigua|disamb|dab|geodis|hndis|numberdis"
        r"|homonymie.*|homonymes|patronymie|toponymie|begriffsklärung|desambiguación|desambig"
        r"|desambiguação|desambiguació|dp|doorverwijspagina|ujednoznacznienie|förgrening|gren"
        r"|неоднозначность|многозначность|однофамильцы|aimai|.*曖昧さ回避|消歧[义義]页?"
        r"|동음이의|توضيح|ابهام.?زدایی|anlam ayrımı|rozcestník|täsmennyssivu|egyért"
        r"|αποσαφήνιση|dezambiguizare|flertydig|peker|פירושונים|trang định hướng|disambiguasi"
        r"|แก้ความกำกวม|बहुविकल्पी शब्द|zeimeibu škiršona"
    ),
    STUB: re.compile(
        r"(?:.+[- ])?(?:stub|substub|ébauche|esbozo|esboço|esborrany|beginnetje|stubb|tynkä|taslak"
        r"|csonk|ciot|rintisan)|(?:ébauche|esboço|esborrany|pahýl|заготовка|بذرة|ciot)(?:[- ].+)?"
        r"|s|.*(?:スタブ|小作品|토막글)|خرد|.+-خرد|קצרמר|sơ khai.*|โครง|आधार|επέκταση"
    ),
}


def wikitext_mark(wikitext: str, lang: str, wanted: Iterable[str]) -> str | None:
    """The first of the wanted marks that the page has."""
    if DISAMBIGUATION in wanted and "__DISAMBIG__" in wikitext:
        return DISAMBIGUATION
    return template_mark(_TEMPLATE.findall(wikitext), lang, wanted)


def template_mark(templates: Iterable[str], lang: str, wanted: Iterable[str]) -> str | None:
    names = {name.rpartition(":")[2].strip().replace("_", " ").lower() for name in templates}
    if lang != "it":  # elsewhere {{s}} prints a century
        names.discard("s")
    return next((mark for mark in wanted if any(map(_MARK_TEMPLATES[mark].fullmatch, names))), None)
