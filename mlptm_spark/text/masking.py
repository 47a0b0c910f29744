"""Hiding what must not be passed on: addresses, telephone and account numbers, and credentials.

Where a pattern cannot be sure, it hides too much.
"""

import re
from urllib.parse import unquote, urlsplit, urlunsplit

import pyarrow as pa
import pyarrow.compute as pc

MASK = "•••"  # without a letter, so that it is no word

_PASSWORDS = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|kennwort|mot de passe|contraseña|senha|wachtwoord"
    r"|пароль|密码|密碼|パスワード|비밀번호"
)
_KEYS = r"token|secret|key|credentials?|authorization|session(?:_?id)?|cookie|pin|cv[vc]|otp"
_ASSIGNS = r"""["']? ?(?:[:=：]|=>) ?["']?"""
_PREFIXES = r"(?:[sprw]k|gh[opsur]|github_pat|glpat|xox[a-z]|hf|npm|shpat)[-_]|A[KS]IA|AIza"
_IBAN = r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[0-9]{1,3})?"
# For Arrow's RE2: what a text has if `without_credentials` changes it.
HINT = (
    rf"(?i:{_PASSWORDS}|(?:{_KEYS})(?:{_ASSIGNS}| is [^\s]*[0-9]))|(?:Bearer|Basic) [^\s]{{12}}"
    rf"|[\w+/=-]{{20}}|\b(?:{_PREFIXES})[\w-]{{8}}|\b[A-Z]{{2}}[0-9]{{2}} ?[A-Z0-9]{{4}}"
    r"|PRIVATE KEY-"
)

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
_UNBROKEN = re.compile(r"(?=[a-zA-Z]{0,99}[0-9])(?=[0-9]{0,99}[a-zA-Z])[a-zA-Z0-9]{20}")
_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[a-zA-Z])")
_CHARACTERS_PER_CHANGE = 4  # at most, in a random string

_WEB_ADDRESS = re.compile(r"(?<![a-z])[a-z][a-z0-9+]{1,15}+://[!#-;=?-~]++", re.IGNORECASE)
_QUERY = re.compile(r"(?<=[\w/])\?[\w.-]{1,40}+=[!-~]++")  # of an address without a scheme
_MAIL_ADDRESS = re.compile(
    r"[\w.%+'-]{1,64}+(?:[@＠]| ?[\[(]at[\])] ?)[^\W_][\w-]*+(?>(?:\.[\w-]++)*)", re.IGNORECASE
)
_YEAR = r"(?:1\d|20)\d\d"
_NUMBER = re.compile(
    rf"(?<!\d)(?P<date>{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
    rf"|{_YEAR} ?[-–/] ?{_YEAR})(?![-./]?\d)"
    r"|\+?\(?\d(?>(?:[\s()./–‑-]{0,3}+\d)+)"
)
_ROUND_AMOUNT = re.compile(r"[1-9]\d?(?:[\s.]\d{3}){2}|[1-9]\d{0,2}(?:[\s.]\d{3})+(?:[\s.]000){2}")
_SHORTEST_NUMBER = 7  # digits, of a local telephone number
# The parameters that say which page a link leads to. Any other may be a secret.
_PAGE_PARAMETER = re.compile(r"(?:id|curid|oldid|p|page|v|title|article|item|lang)=[^&]*")


def masked(text: str) -> str:
    """For a text that is quoted or stored."""
    if "://" in text:
        text = _WEB_ADDRESS.sub(lambda found: public_link(found[0]) or MASK, text)
    text = _without_mail_addresses(without_credentials(_QUERY.sub(f"?{MASK}", text)))
    return _NUMBER.sub(_masked_number, text)


def masked_words(words: pa.Array) -> pa.Array:
    """`masked` for a vocabulary or its phrases, of which few need it."""
    suspects = pc.match_substring_regex(words, r"@|://|\d.*\d|[:=]")
    changed = pa.array(map(masked, words.filter(suspects).to_pylist()), words.type)
    return pc.replace_with_mask(words, suspects, changed)


def without_credentials(text: str) -> str:
    """Passwords, keys and tokens, and IBANs, would otherwise be words."""
    text = _LABELLED.sub(rf"\1{MASK}", _KNOWN_SHAPE.sub(MASK, text))
    return _RUN.sub(lambda run: MASK if _is_random(run[0]) else run[0], text)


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


def _is_random(run: str) -> bool:
    if not any(map(str.isdecimal, run)):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(run))
    return changes * _CHARACTERS_PER_CHANGE >= len(run) or bool(_UNBROKEN.search(run))


def _masked_number(number: re.Match[str]) -> str:
    is_short = sum(map(str.isdecimal, number[0])) < _SHORTEST_NUMBER
    return number[0] if is_short or number["date"] or _ROUND_AMOUNT.fullmatch(number[0]) else MASK
