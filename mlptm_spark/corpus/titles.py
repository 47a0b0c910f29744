"""Page titles as MediaWiki compares them."""

import unicodedata

_LONGEST = 1000  # MediaWiki allows 255 bytes


def title_key(title: str) -> str:
    """Underscores are spaces, and the first letter has no case."""
    title = " ".join(unicodedata.normalize("NFC", title[:_LONGEST]).replace("_", " ").split())
    first = title[:1].upper()
    return first + title[1:] if len(first) == 1 else title
