"""The bundled lists of stop words: words between spaces, where `#` starts a comment."""

import re
from importlib import resources

from mlptm_spark.text.languages.codes import written_language

_LISTS = resources.files(__package__) / "stopword_lists"


def listed_languages() -> list[str]:
    return sorted(file.name.removesuffix(".txt") for file in _LISTS.iterdir())


def default_stopwords(lang: str) -> list[str]:
    """The bundled list, or none for a language that has no list."""
    path = _LISTS / f"{written_language(lang)}.txt"
    return re.sub(r"#.*", "", path.read_text("utf-8")).split() if path.is_file() else []
