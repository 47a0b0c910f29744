"""The languages of a corpus whose input is `auto=PATH`, where there is no model to name them."""

import logging
from typing import Any

from pyspark.sql import SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import count_languages
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import AUTO
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.language_codes import matching_code
from mlptm_spark.text.language_detection import UNDETERMINED

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.01  # of the documents; rarer languages are mostly errors of detection
_NOT_LANGUAGES = (UNDETERMINED, "zxx")  # ISO 639's code for text such as numbers


def with_found_languages(spark: SparkSession, settings: PrepareSettings) -> PrepareSettings:
    """The settings with an entry of `input` for each language, in place of `auto`.

    The entries say where a language comes from. The files must still be read as `auto`.
    """
    if AUTO not in settings.input:
        return settings
    paths = settings.input[AUTO]
    counts = count_languages(spark, paths, ReadOptions.of(settings))
    least = _LEAST_SHARE * counts.total()
    found = sorted(x for x, count in counts.items() if count >= least and x not in _NOT_LANGUAGES)
    if not found:
        raise InputError(f"{', '.join(paths)}: no language was found. Check the text column.")
    log.info("%s has the languages %s", ", ".join(paths), ", ".join(found))
    inputs = {lang: list(own) for lang, own in settings.input.items() if lang != AUTO}
    for lang in found:
        inputs.setdefault(matching_code(lang, inputs), []).extend(paths)
    values: dict[str, Any] = dict(settings) | {"input": inputs}
    return PrepareSettings(**values)
