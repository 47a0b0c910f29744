"""A document's name in gold answers and TREC files: its id, or `LANG:id` if languages share it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import strip_point_zero

Key = tuple[str, str]  # a language and an id


def document_names(keys: Iterable[Key]) -> dict[Key, str]:
    distinct = set(keys)
    sharing = Counter(own for _, own in distinct)
    return {(lang, x): f"{lang}:{x}" if sharing[x] > 1 else x for lang, x in distinct}


def trec_names(names: Mapping[Key, str]) -> dict[Key, str]:
    """trec_eval's fields end at white space, so that is written as `_`.

    Where two names would then be one, those with white space are percent-encoded instead.
    """
    alike = Counter(map(_with_underscores, names.values()))
    spelled = {
        key: quote(x, safe="") if x != plain and alike[plain] > 1 else plain
        for key, x in names.items()
        for plain in [_with_underscores(x)]
    }
    for name in sorted(x for x, count in Counter(spelled.values()).items() if count > 1):
        raise InputError(
            f"The id {name!r} cannot be told from another in a TREC run file. Change it."
        )
    return spelled


def named_by(typed: Iterable[str], *spellings: Mapping[Key, str]) -> dict[str, str]:
    """For each typed name that means a document, its name in the first of the `spellings`.

    Users may also write `LANG:id` where the id would do, and a spreadsheet `101.0` for `101`.
    """
    names = spellings[0]
    keys = sorted(names, key=names.__getitem__, reverse=True)
    exact = {f"{lang}:{x}": names[lang, x] for lang, x in keys}
    exact |= {own[key]: names[key] for own in reversed(spellings) for key in keys}
    loose = {loose_form(names[key]): names[key] for key in keys}
    found = {name: exact.get(name) or loose.get(loose_form(name)) for name in typed}
    return {name: own for name, own in found.items() if own}


def loose_form(name: str) -> str:
    """What all ways of writing a name have in common."""
    return strip_point_zero(_with_underscores(unquote(name)))


def _with_underscores(name: str) -> str:
    return re.sub(r"\s", "_", name)
