"""Page titles as MediaWiki compares them."""

import html
import re
import unicodedata
from urllib.parse import unquote

_LONGEST = 1000  # MediaWiki allows 255 bytes
_REDIRECT = re.compile(r"\s*+[#＃]?[^\[\n]{1,60}+\s*+\[\[:?([^\[\]|]++)")


def title_key(title: str) -> str:
    """Underscores are spaces. The first letter keeps its case, since on some wikis it counts."""
    return " ".join(unicodedata.normalize("NFC", title[:_LONGEST]).replace("_", " ").split())


def redirect_target(wikitext: str) -> tuple[str, str]:
    """The title and the section that a redirect's text names. Either may be empty."""
    link = _REDIRECT.match(wikitext)
    title, _, section = html.unescape(unquote(link[1] if link else "")).partition("#")
    return title, section.strip()


def is_case_sensitive(wiki: str | None) -> bool:
    """For dumps that give only the wiki's name. A dictionary must tell `polish` from `Polish`."""
    return wiki is not None and (wiki.endswith("wiktionary") or wiki == "jbowiki")
