"""What templates print by rules 2."""

import re
from collections.abc import Callable

ArgumentChooser = Callable[[list[str]], list[str]]  # chooses among the unnamed arguments

_ARGUMENT = re.compile(r"\|((?>(?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*))")
_AMOUNT = re.compile(r"[\d\W]*+|to|and|or|by|x")
# The endings of the named arguments that are printed.
PROSE_KEYS = tuple(
    "name alt text texte testo quote content contenuto description directions price liste".split()
)


def _measure(values: list[str]) -> list[str]:
    """Up to the first unit: what follows says how to convert."""
    amounts = next((n for n, value in enumerate(values) if not _AMOUNT.fullmatch(value.strip())), 0)
    return values[: amounts + 1]


_TEMPLATES: dict[ArgumentChooser, str] = {
    lambda values: values[:1]: (
        "formatnum,formatnombre,nowrap,nobr,nobreak,nowrap begin,small,smaller,big,larger,sup,sub,"
        "em,strong,var,mvar,math,code,sc,smallcaps,small caps,nobold,noitalic,unicode,polytonic,"
        "abbr,tooltip,abréviation,vanchor,visible anchor,angbr,keypress,key press,nts,val,center,"
        "centre,inline-block,quote,blockquote,cquote,quotation,quote box,rquote,poem quote,gloss,"
        "citation,citation bloc,citazione,citazione necessaria,chiarire,senza fonte,zitat,цитата,"
        "cita,citação,citaat,cytat,référence nécessaire,refnec,cn span,citation needed span,"
        "要出典範囲,flag,flagu,flagcountry,ill,interlanguage link,interlanguage link multi,lien,"
        "iw,нп3,нп5,не переведено,仮リンク,le,link-en,link-de,link-fr,link-ja,ilh,maiuscoletto,"
        "petites capitales,pc,ta,tutto attaccato,en,ruby,ルビ,読み仮名,漢字,sic,not a typo,"
        "s,s-,siècle,-s,-s-,siglo,höhe,anglais,grec ancien,latin,kursiv,nihongo2,lang-,vol-,"
        'q,",cquote2,citation needed,来源请求,cassetto,nota,mehrspaltige liste'
    ),
    lambda values: values[1:][-1:]: (
        "lang,langx,langue,lang-rtl,rtl-lang,transl,transliteration,script,wikt-lang,color,colour,"
        "font color,fontcolor,colore,couleur,legend,legenda,légende,langwithname,citation étrangère"
    ),
    list: (
        "nihongo,nihongo3,nihongo4,japonais,linktext,hlist,flatlist,plainlist,unbulleted list,ubl,"
        "bulleted list,ordered list,collapsible list,columns-list,col-list,colonnes,unité,nombre,"
        "nb,nts,num,m,date,date-,date de naissance,date de décès,data,fecha,as of,dts,frac,sfrac,"
        "see,do,buy,eat,drink,sleep,go,listing,marker,city,vcard,event,proorismos,προορισμός,"
        "prosvasi,regionlist,col,ul"
    ),
    lambda values: values[2:][-1:] or values[1:2]: "tsl,translink",
    lambda values: values[:2]: "sortname",
    _measure: "convert,cvt,conversion,converti,convertir",
}
CHOOSERS = {name: choose for choose, names in _TEMPLATES.items() for name in names.split(",")}


def printed(call: str) -> str:
    name, _, rest = call.partition("|")
    if ":" in name:  # as in formatnum:3
        name, _, rest = call.partition(":")
    name = name.strip().lower()
    # Families such as lang-fr are listed by their prefix.
    if not (choose := CHOOSERS.get(name) or CHOOSERS.get(name[: name.find("-") + 1])):
        return " "
    arguments = _ARGUMENT.findall("|" + rest) if "[[" in rest else rest.split("|")
    values = []
    prose = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals or "<" in key or "[" in key:
            values.append(argument)
        elif (key := key.strip().lower()).endswith(PROSE_KEYS):
            prose.append(value)
        elif key.isdecimal():
            values.append(value)
    return " ".join(choose(values) + prose) or " "
