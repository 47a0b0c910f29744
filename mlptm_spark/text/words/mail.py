"""What the writer of an e-mail wrote: no quoted earlier mail, no reply header and no signature.

The text may as well be an article that quotes a letter, so only clear signs of mail count.
"""

import re

import quotequail

_CLOSINGS = (
    r"(?:(?:best|kind|warm|many) )?(?:regards|wishes)|(?:yours )?sincerely|cheers"
    r"|mit freundlichen grü(?:ß|ss)en|(?:viele|beste|liebe|freundliche) grü(?:ß|ss)e"
    r"|(?:bien )?cordialement|(?:un )?saludos?|atentamente|cordiali saluti|atenciosamente"
    r"|met vriendelijke groet(?:en)?|с уважением"
)
_DEVICES = (
    "sent from my|get outlook for|von meinem \\w+ gesendet|envoyé de mon|enviado desde mi"
    "|inviato da i|enviado do meu|verstuurd vanaf mijn"
)
_SIGNATURE_START = rf"(?:--|(?:{_CLOSINGS})[,.!]?) *\r?$|{_DEVICES}"
_SIGN = (
    rf"(?im:^(?:>|\*?(?:from|von|de|van|från|от кого) ?:|{_SIGNATURE_START})"
    r"|(?:@|\d:\d\d)[^\n]{0,99}(?:\n[^\n]{0,12})?:\r?$)"
)

# For Arrow's RE2, whose automaton would grow with every count: what a text has that changes here.
HINT = re.sub(r"\{0,\d+\}", "*", _SIGN)
_SIGN_OF_MAIL = re.compile(_SIGN)
_LONGEST = 200_000  # characters of a mail; the library's time grows faster than the text
_ADDRESS_OR_TIME = re.compile(r"@|\d:\d\d")
_FORWARDED = re.compile(
    r"(?im)^\W*+(?:\w++ ){0,3}(?:forwarded|weitergeleitete|transféré|réexpédié|reenviado"
    r"|doorgestuurd)"
)
# In any language, a line that ends in a colon and names a sender or a time, above quoted lines.
_ABOVE_QUOTE = re.compile(
    r"(?m)^(?=.{0,200}(?:@|\d:\d\d|wrote:|writes:|schrieb|écrit|escribió|scritto))"
    r".{1,250}[:：] *\n\s{0,4}(?=>)"
)
_QUOTED_LINE = re.compile(r"(?m)^>.*\n?")
_SIGNATURE = re.compile(
    rf"(?im)(?<=\n)(?:{_SIGNATURE_START}).{{0,40}}(?>(?:\n.{{0,80}}){{0,10}})\Z"
)


def own_text(text: str) -> str:
    """A forwarded mail stays, and so does a text that has nothing but a quotation."""
    if "\n" not in text or len(text) > _LONGEST or not _SIGN_OF_MAIL.search(text):
        return text
    own = _without_earlier_mail(text.replace("\r\n", "\n"))
    own, headers = _ABOVE_QUOTE.subn("", own)
    if headers:
        own = _QUOTED_LINE.sub("", own)
    own = _SIGNATURE.sub("", own.rstrip())
    return own if any(map(str.isalpha, own)) else text


def _without_earlier_mail(text: str) -> str:
    parts = quotequail.unwrap(text) or {}
    sender = parts.get("from", "") + parts.get("date", "")
    has_headers = "from" in parts and ("subject" in parts or {"date", "to"} <= parts.keys())
    if not (has_headers or _ADDRESS_OR_TIME.search(sender)):
        return text
    top = parts.get("text_top", "")
    bottom = _QUOTED_LINE.sub("", parts.get("text_bottom", ""))
    if _FORWARDED.search(text) or not (top or bottom):
        bottom = "\n".join((parts.get("subject", ""), parts.get("text", ""), bottom))
    return f"{_SIGNATURE.sub('', top)}\n{bottom}"
