"""The bundled lists of stop words: words between spaces, where `#` starts a comment."""

import re
from importlib import resources

from mlptm_spark.text.languages import written_language


def default_stopwords(lang: str) -> list[str]:
    """The bundled list, or none for a language that has no list."""
    path = resources.files(__package__) / "stopword_lists" / f"{written_language(lang)}.txt"
    return re.sub(r"#.*", "", path.read_text("utf-8")).split() if path.is_file() else []
