"""The languages of a corpus whose input is `auto=PATH`, where there is no model to name them."""

import logging
from collections import Counter
from typing import Any

from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import count_languages
from mlptm_spark.readers.formats.base import GUESSED, ReadOptions
from mlptm_spark.settings.base import AUTO
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.language_codes import matching_code
from mlptm_spark.text.languages.codes import typed_code
from mlptm_spark.text.languages.detection import UNDETERMINED, relatives

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.01  # of the documents; rarer languages are mostly errors of detection
_LEAST_GUESSED_SHARE = 0.15  # if its texts are too short for the detector to be sure
_NOT_LANGUAGES = (UNDETERMINED, "zxx")  # ISO 639's code for text such as numbers


def with_found_languages(runner: Runner, settings: PrepareSettings) -> PrepareSettings:
    """The settings with an entry of `input` for each language, in place of `auto`.

    The entries say where a language comes from. The files must still be read as `auto`.
    """
    if AUTO not in settings.input:
        return settings
    paths = settings.input[AUTO]
    found = [_code(lang) for entry in settings.languages for lang in entry.split(",")]
    found = found or list(found_languages(runner, settings))
    log.info("%s has the languages %s", ", ".join(paths), ", ".join(found))
    inputs = {lang: list(own) for lang, own in settings.input.items() if lang != AUTO}
    for lang in found:
        inputs.setdefault(matching_code(lang, inputs), []).extend(paths)
    values: dict[str, Any] = dict(settings) | {"input": inputs, "languages": []}
    return PrepareSettings(**values)


def found_languages(runner: Runner, settings: PrepareSettings) -> dict[str, int]:
    """Those of `auto=PATH` that are no strays, with their numbers of documents."""
    paths = settings.input[AUTO]
    counts = count_languages(runner, paths, ReadOptions.of(settings))
    if not (found := _languages(counts, settings.min_df)):
        raise InputError(f"{', '.join(paths)}: no language was found. Check the text column.")
    return found


def _code(typed: str) -> str:
    if not (code := typed_code(typed)):
        raise InputError(f"--languages {typed}: that is no language's code or name.")
    return code


def _languages(counts: Counter[tuple[str, str | None]], min_df: int) -> dict[str, int]:
    """From the documents by language and mark. One with under `min_df` would have no word."""
    sure = Counter[str]()
    every = Counter[str]()
    for (lang, mark), count in counts.items():
        if lang not in _NOT_LANGUAGES:
            own = _main_relative(lang, counts) if mark else lang
            sure[own] += count * (mark != GUESSED)
            every[own] += count
    least = max(_LEAST_SHARE * every.total(), min_df)
    guessed = max(_LEAST_GUESSED_SHARE * every.total(), min_df)
    found = [lang for lang in every if sure[lang] >= least or every[lang] >= guessed]
    return {lang: every[lang] for lang in sorted(found)} or dict(every.most_common(1))


def _main_relative(lang: str, counts: Counter[tuple[str, str | None]]) -> str:
    """The detector scatters one language's texts over its relatives."""
    sizes = {x: sum(n for (own, _), n in counts.items() if own == x) for x in relatives(lang)}
    if sizes.get("sr", 0) > _LEAST_GUESSED_SHARE * sum(sizes.values()):
        return "sr"  # whose Latin texts pass for Croatian, while the reverse is rare
    return max(sizes, key=sizes.__getitem__)
