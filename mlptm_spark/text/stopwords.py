"""The bundled lists of stop words."""

import re
from importlib import resources

from mlptm_spark.text.languages import written_language


def parse_stopwords(text: str) -> list[str]:
    """Words between spaces, commas, semicolons or line breaks; `#` starts a comment."""
    return re.findall(r'[^\s,;"]+', re.sub(r"#.*", "", text))


def default_stopwords(lang: str) -> list[str]:
    """The bundled list, or none for a language that has no list."""
    path = resources.files(__package__) / "stopword_lists" / f"{written_language(lang)}.txt"
    return parse_stopwords(path.read_text("utf-8")) if path.is_file() else []
