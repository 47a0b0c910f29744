"""What a wiki calls files, categories and the options of an image.

The table is made from MediaWiki's language files by scripts/wiki_names.py.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Self

from mlptm_spark.text.languages.codes import all_codes


@dataclass(frozen=True)
class WikiNames:
    """All in folded case."""

    files: frozenset[str]
    categories: frozenset[str]
    frames: frozenset[str]  # the options with which an image shows its caption
    options: frozenset[str]

    @classmethod
    def of(
        cls, languages: Iterable[str], files: Iterable[str] = (), categories: Iterable[str] = ()
    ) -> Self:
        """With the names of the languages that these fall back on, and those that a dump gives."""
        table = _table()
        codes = {"en", *(code for lang in languages for code in all_codes(lang))}
        codes |= {other for code in codes for other in table.get(code, {}).get("fallback", [])}

        def names(kind: str, more: Iterable[str] = ()) -> frozenset[str]:
            listed = (name for code in codes for name in table.get(code, {}).get(kind, []))
            return frozenset((*listed, *map(str.casefold, more)))

        frames = names("frame")
        return cls(
            names("file", [*files, "image"]),
            names("category", categories),
            frames,
            names("option", frames),
        )


@cache
def _table() -> dict[str, dict[str, list[str]]]:
    return dict(json.loads((resources.files(__package__) / "wiki_names.json").read_bytes()))
