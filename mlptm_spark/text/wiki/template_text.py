"""What templates print. A page does not hold their text, so most are removed whole; the common ones
that print their arguments give those. The names were written by a language model."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from mlptm_spark.text.earlier_rules import templates as earlier


class Call(NamedTuple):
    name: str
    values: list[str]  # the unnamed and the numbered arguments, in order
    named: dict[str, str]

    def first(self, *keys: int | str) -> str:
        """The first of these arguments that is not blank. Numbers count from 1."""
        for key in keys:
            found = self.values[key - 1 : key] if isinstance(key, int) else [self.named.get(key)]
            if found and found[0] and found[0].strip():
                return found[0].strip()
        return ""


Printer = Callable[[Call], str]

_LONGEST_NAME = 200
_ARGUMENT = re.compile(r"\|((?>(?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*))")
_NAME_PREFIXES = frozenset(
    "template,subst,safesubst,msg,modèle,vorlage,plantilla,predefinição,sjabloon,szablon,mall,"
    "шаблон,πρότυπο,模板,テンプレート,틀,قالب,الگو".split(",")
)
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?>(?:-[a-z]++)*)")
_LIST_KEY = re.compile(r"(?:title|titre|titel|titolo|título|list|item)\d*")
_CAPTION_KEY = re.compile(
    r"(?:caption|header|footer|title|text|légende|titre|pied|untertitel|kopfzeile|fußzeile|titel"
    r"|didascalia|titolo|sotto|texto|pie|título|legenda|rodapé|подпись|заголовок|текст)[ _]?\d*"
)


def printed(text: str) -> str:
    """What a reader sees of the call whose braces enclose this text."""
    name, _, arguments = text.partition("|")
    if ":" in name:
        prefix, _, rest = name.partition(":")
        if prefix.strip().lower() in _NAME_PREFIXES:
            name = rest
        else:  # as in formatnum:3
            name, _, arguments = text.partition(":")
    if len(name) > _LONGEST_NAME or not (printer := _printer(name)):
        return " "
    return printer(_call(name.strip(), arguments))


@lru_cache(maxsize=1 << 14)
def _printer(name: str) -> Printer | None:
    # Families such as lang-fr are listed by their prefix.
    key = _key(name)
    return _PRINTERS.get(key) or _PRINTERS.get(key[: key.find("-") + 1])


def _key(name: str) -> str:
    """Aliases differ mostly in their spaces: `plain list`, `Plain_list`, `plainlist`."""
    return "".join(name.replace("_", " ").lower().split())


def _call(name: str, text: str) -> Call:
    values = []
    named = {}
    numbered = {}
    for argument in _ARGUMENT.findall("|" + text) if "[[" in text else text.split("|"):
        key, equals, value = argument.partition("=")
        if not equals or "<" in key or "[" in key:
            values.append(argument)
        elif (key := key.strip().lower()).isdecimal() and len(key) < 3:
            numbered[int(key)] = value
        else:
            named[key] = value
    for number, value in numbered.items():
        place = max(number, 1) - 1
        values += [""] * (place - len(values))
        values[place : place + 1] = [value]
    return Call(name, values, named)


def _chosen(choose: earlier.ArgumentChooser, call: Call) -> str:
    prose = [value for key, value in call.named.items() if key.endswith(earlier.PROSE_KEYS)]
    return " ".join(choose(call.values) + prose) or " "


def _list(call: Call) -> str:
    named = [
        value
        for key, value in call.named.items()
        if _LIST_KEY.fullmatch(key) or key.endswith(earlier.PROSE_KEYS)
    ]
    return f" {' '.join(named + call.values)} "


def _captions(*numbers: int) -> Printer:
    def printer(call: Call) -> str:
        named = [value for key, value in call.named.items() if _CAPTION_KEY.fullmatch(key)]
        return f" {' '.join([*map(call.first, numbers), *named])} "

    return printer


def _label(*keys: int | str) -> Printer:
    return lambda call: call.first(*keys) or " "


def _interlanguage_link(call: Call) -> str:
    """Its older form puts the language before the title."""
    older = _LANGUAGE_CODE.fullmatch(call.first(1)) and not _LANGUAGE_CODE.fullmatch(call.first(2))
    return call.first("lt", "label", "text", "texto", 2 if older else 1, 1) or " "


def _ship(prefix: str, name: str, display: str) -> str:
    """Displays 2 and 3 leave out the prefix."""
    if not name:
        return " "
    return name if display in ("2", "3") else f"{prefix} {name}"


_TEMPLATES: dict[Printer, str] = {
    _list: (
        "plainlist,plist,flatlist,flist,hlist,hlist-comma,horizontal list,unbulleted list,ubl,"
        "ublist,unbullet,ubt,vunblist,bulleted list,blist,bulleted,bullet list,unordered list,"
        "ordered list,olist,numbered list,collapsible list,clist,cslist,comma separated entries,"
        "enum,indented plainlist,tree list,bare list,pagelist,liste simple,liste horizontale,"
        "liste à puces,liste sans puces,liste déroulante,liste éléments,lista simple,lista plana,"
        "lista desplegable,lista horizontal,lista simples,lista semplice,hlijst,плоский список,"
        "простой список,маркированный список"
    ),
    _captions(): (
        "multiple image,multiple images,multi image,mim,image array,photomontage,image frame,"
        "images multiples,image multiple,mehrere bilder,immagine multipla,imagen múltiple,"
        "imagem múltipla,multiple afbeeldingen,montaje fotográfico,кратное изображение,"
        "несколько изображений,複数画像,多图,多圖"
    ),
    _captions(3): "wide image,tall image,panorama,immagine grande,großes bild,image panoramique",
    _captions(6, 7): "double image,doppia immagine",
    _captions(8, 9, 10): "triple image,tripla immagine",
    _interlanguage_link: (
        "ill,illm,interlanguage link,interlanguage link multi,enlace interlingüístico,link ill"
    ),
    _label("texte", 4, "fr", 1, "trad", 3): "lien",
    _label("label", 1): "仮リンク,임시링크",
    _label("tekst", "pl", 1): "link-interwiki",
    _label("текст", 2, "надо", "нужно", "треба", 1): (
        "iw,нп,нп1,нп2,нп3,нп4,нп5,не переведено,не переведено 2,не переведено 3,не переведено 4,"
        "не переведено 5,не перекладено"
    ),
    _label("d", 3, 1): (
        "le,lj,ilh,link-en,link-de,link-fr,link-ja,link-es,link-it,link-ru,link-ko,link-pt,link-nl,"
        "link-pl,link-sv,link-vi,link-uk,internal link helper/en"
    ),
    _label(4, 3, 2): "tsl,translink",
    lambda call: _ship(call.name, call.first(1), call.first(3)): (
        "mv,ms,ss,sv,ps,ts,rv,mt,my,mf,fv,gts,rms,rmms,uss,usns,usat,usas,uscgc,usrc,usc&gs,noaas,"
        "css,hms,hmas,hmcs,hmnzs,hmis,hmsas,hmt,hmy,hmhs,hnlms,hnoms,hdms,hswms,rfa,rrs,sms,smu,ins,"
        "ara,bap,orp,tcg,kri,js,jds,roks,pns,brp,nrp"
    ),
    lambda call: _ship(call.first(1), call.first(2), call.first(4)): "ship,warship,navire,nave",
    lambda call: f"{call.first(1)}-class {call.first(2)}": "sclass,sclass2,sclass-,sclass2-",
    lambda call: "".join(map(str.strip, call.values)): "shy,soft hyphen,wbr,chem,chem2,zwj,wj",
    lambda call: f"<sup>{call.first(1)}</sup>": "sup,exp,apici",
    lambda call: "&zwnj;": "zwnj",
    lambda call: call.name: "co2,h2o",
}
_PRINTERS: dict[str, Printer] = {
    **{_key(name): partial(_chosen, choose) for name, choose in earlier.CHOOSERS.items()},
    **{_key(name): printer for printer, names in _TEMPLATES.items() for name in names.split(",")},
}
