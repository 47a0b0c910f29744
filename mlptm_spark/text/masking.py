"""Hiding what must not be passed on: addresses, telephone and account numbers, and credentials.

Where a pattern cannot be sure, it hides too much.
"""

import re
from functools import partial
from urllib.parse import unquote, urlsplit, urlunsplit

import pyarrow as pa

from mlptm_spark.text.hints import Texts, changed_in_sentences, changed_where, narrowed

MASK = "•••"  # without a letter, so that it is no word

_PASSWORDS = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|kennwort|mot de passe|contraseña|senha|wachtwoord"
    r"|пароль|密码|密碼|パスワード|비밀번호"
)
_KEYS = r"token|secret|key|credentials?|authorization|session(?:_?id)?|cookie|pin|cv[vc]|otp"
_ASSIGNS = r"""["']? ?(?:[:=：]|=>) ?["']?"""
_PREFIXES = r"(?:[sprw]k|gh[opsur]|github_pat|glpat|xox[a-z]|hf|npm|shpat)[-_]|A[KS]IA|AIza"
_IBAN = r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[0-9]{1,3})?"
_WITH_DIGIT = r"(?=[^\s]{0,99}[0-9])"
_LABELLED = re.compile(
    rf"((?:{_PASSWORDS}){_ASSIGNS}|(?:{_PASSWORDS})(?: is| ist| est| es)? {_WITH_DIGIT}"
    rf"|(?<![a-z])(?:api|access|secret)?(?:{_KEYS})(?:{_ASSIGNS}| is )"
    r"(?=[^\s]{0,99}[0-9]|[\w-]{16})"
    rf"|(?-i:Bearer |Basic {_WITH_DIGIT})(?=[!-~]{{12}}))[!-~]++",
    re.IGNORECASE,
)
_KNOWN_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=]*+"
    rf"|\b(?:eyJ[\w-]{{8,}}+[\w.-]*+|(?:{_PREFIXES})(?:{_WITH_DIGIT}[\w-]{{8,}}+|\w{{16,}}+)"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    rf"|(?=(?:[A-Z ]{{0,6}}[0-9]){{10}}){_IBAN}\b)",
    re.ASCII,
)
_RUN = re.compile(r"(?<![\w+/=-])[\w+/=-]{20,}+", re.ASCII)
# For Arrow's RE2: what a text has if the pattern of that name matches in it.
_LABELLED_HINT = (
    rf"(?i:{_PASSWORDS}|(?:{_KEYS})(?:{_ASSIGNS}| is )(?:[^\s]*[0-9]|[^\s]{{16}}))"
    r"|(?:Bearer|Basic) [^\s]{12}"
)
_KNOWN_SHAPE_HINT = (
    rf"PRIVATE KEY-|\b(?:eyJ|{_PREFIXES})[\w-]{{8}}|-[0-9a-fA-F]{{12}}"
    r"|\b[A-Z]{2}[0-9]{2} ?[A-Z0-9]{4}"
)
_RUN_HINT = r"[a-zA-Z0-9]{20}|(?:(?:[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][a-zA-Z])[\w+/=-]*){3}"
_UNBROKEN = re.compile(r"(?=[a-zA-Z]{0,99}[0-9])(?=[0-9]{0,99}[a-zA-Z])[a-zA-Z0-9]{20}")
_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[a-zA-Z])")
_CHARACTERS_PER_CHANGE = 4  # at most, in a random string

_WEB_ADDRESS = re.compile(r"(?<![a-z])[a-z][a-z0-9+]{1,15}+://[!#-;=?-~]++", re.IGNORECASE)
_QUERY = re.compile(r"(?<=[\w/])\?[\w.-]{1,40}+=[!-~]++")  # of an address without a scheme
_LINK_HINT = r"://|\?[^\s=]+="
_MAIL_ADDRESS = re.compile(
    r"[\w.%+'-]{1,64}+(?:[@＠]| ?[\[(]at[\])] ?)[^\W_][\w-]*+(?>(?:\.[\w-]++)*)", re.IGNORECASE
)
_YEAR = r"(?:1\d|20)\d\d"
_NUMBER = re.compile(
    rf"(?=[\d+(])(?:(?<!\d)(?P<date>{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
    rf"|{_YEAR} ?[-–/] ?{_YEAR})(?![-./]?\d)"
    r"|\+?\(?\d(?>(?:[\s()./–‑-]{0,3}+\d)+))"
)
_ROUND_AMOUNT = re.compile(r"[1-9]\d?(?:[\s.]\d{3}){2}|[1-9]\d{0,2}(?:[\s.]\d{3})+(?:[\s.]000){2}")
_SHORTEST_NUMBER = 7  # digits, of a local telephone number
# A number that is long enough lies in such a run, which is found far sooner.
_FIGURES = re.compile(r"[\d+(][\d\s()./–‑+-]{6,}+")
_CONTACT_HINT = r"[@＠]|at[\])]|\p{Nd}(?:[\x00-\x20\x85\pZ()./–‑-]{0,3}\p{Nd}){6}"
# The parameters that say which page a link leads to. Any other may be a secret.
_PAGE_PARAMETER = re.compile(r"(?:id|curid|oldid|p|page|v|title|article|item|lang)=[^&]*")


def masked(texts: Texts) -> Texts:
    """For what is quoted or stored."""
    plain = without_credentials(changed_in_sentences(texts, _LINK_HINT, _with_public_links))
    return changed_where(plain, _CONTACT_HINT, _without_contacts)


def masked_words(words: pa.Array) -> pa.Array:
    """`masked` for a vocabulary or its phrases, of which few need it."""
    return narrowed(words, r"@|://|\d.*\d|[:=]", masked)


def without_credentials(texts: Texts) -> Texts:
    """Passwords, keys and tokens, and IBANs, would otherwise be words."""
    texts = narrowed(texts, f"{_KNOWN_SHAPE_HINT}|{_LABELLED_HINT}", _without_named)
    return changed_in_sentences(texts, _RUN_HINT, partial(_RUN.sub, _masked_run))


def _without_named(texts: Texts) -> Texts:
    texts = changed_in_sentences(texts, _KNOWN_SHAPE_HINT, partial(_KNOWN_SHAPE.sub, MASK))
    return changed_in_sentences(texts, _LABELLED_HINT, partial(_LABELLED.sub, rf"\1{MASK}"))


def _with_public_links(text: str) -> str:
    if "://" in text:
        text = _WEB_ADDRESS.sub(lambda found: public_link(found[0]) or MASK, text)
    return _QUERY.sub(f"?{MASK}", text) if "=" in text else text


def _without_contacts(text: str) -> str:
    text = _without_mail_addresses(text)
    return _FIGURES.sub(lambda figures: _NUMBER.sub(_masked_number, figures[0]), text)


def public_link(url: str) -> str | None:
    """The address without its user, password and parameters. None if its path has a secret."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    path = parts.path.partition(";")[0]
    if not _is_public(path) or ("@" in url and ":" in parts.netloc and "@" not in parts.netloc):
        return None  # the second has a password with a slash
    pairs = (x for x in parts.query.split("&") if _PAGE_PARAMETER.fullmatch(x) and _is_public(x))
    fragment = parts.fragment if "=" not in parts.fragment and _is_public(parts.fragment) else ""
    host = parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, path, "&".join(pairs), fragment))


def _is_public(part: str) -> bool:
    """A long number in an address is usually an article's."""
    text = unquote(part)
    return _without_mail_addresses(without_credentials(text)) == text


def _without_mail_addresses(text: str) -> str:
    has_sign = "@" in text or "＠" in text or "at]" in text or "at)" in text
    return _MAIL_ADDRESS.sub(MASK, text) if has_sign else text


def _masked_run(run: re.Match[str]) -> str:
    return MASK if _is_random(run[0]) else run[0]


def _is_random(run: str) -> bool:
    if not any(map(str.isdecimal, run)):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(run))
    return changes * _CHARACTERS_PER_CHANGE >= len(run) or bool(_UNBROKEN.search(run))


def _masked_number(number: re.Match[str]) -> str:
    is_short = sum(map(str.isdecimal, number[0])) < _SHORTEST_NUMBER
    return number[0] if is_short or number["date"] or _ROUND_AMOUNT.fullmatch(number[0]) else MASK
