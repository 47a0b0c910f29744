"""Reading `--seed-words`: topics that a user names by a few words."""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.errors import InputError
from mlptm_spark.model.curation import LONGEST_LABEL
from mlptm_spark.readers.toml_files import read_toml
from mlptm_spark.storage.locations import Location
from mlptm_spark.text.languages.detection import declared_language

log = logging.getLogger(__name__)

_SEPARATOR = re.compile(r"[,;，、\n]")


class SeedWords(NamedTuple):
    words: dict[str, np.ndarray]  # each topic's word indices, by its name
    unknown: dict[str, list[str]]  # by its name, the seeds that the corpus lacks


def read_seed_words(file: Location, corpus: TrainingCorpus) -> SeedWords:
    """Seeds are read as the corpus's text was, so one of several words stands for them all."""
    tables = read_toml(file, str(file))
    if not tables:
        raise InputError(f'{file} has no topic. Write a line [Sport], and then en = ["goal"].')
    vocabulary = corpus.vocabulary
    tokenizer = corpus.tokenizer.with_known_forms(vocabulary.words_of)
    seeds = SeedWords({}, {})
    for name, table in tables.items():
        indices = set()
        unknown = []
        for lang, typed in _typed_seeds(file, name, table, vocabulary.languages):
            ids = vocabulary.ids_of(lang)
            whole = tokenizer.folded([typed], lang)  # it may be a word that a text would divide
            words = whole if whole[0] in ids else tokenizer.tokenize(typed, lang)[0]
            indices |= {vocabulary.span(lang).start + ids[x] for x in words if x in ids}
            if not any(word in ids for word in words):
                unknown.append(f"{typed} ({lang})")
        if not indices:
            raise InputError(
                f"{file}: the corpus has no seed of [{name}]"
                + (f": {', '.join(unknown[:10])}. " if unknown else ". ")
                + "It lacks stop words, and words that are too rare or too common."
            )
        if unknown:
            log.warning(
                "%s: the corpus lacks these seeds of [%s]: %s", file, name, ", ".join(unknown)
            )
            seeds.unknown[name] = unknown
        seeds.words[name] = np.array(sorted(indices))
    return seeds


def _typed_seeds(
    file: Location, name: str, table: Any, languages: Sequence[str]
) -> list[tuple[str, str]]:
    if not isinstance(table, dict) or not 0 < len(name.strip()) <= LONGEST_LABEL:
        raise InputError(
            f"{file}: {name!r:.60} must be a table with a short name, such as [Sport], that has a "
            'list for a language: en = ["goal", "match"].'
        )
    found = []
    for typed, words in table.items():
        if (lang := declared_language(typed, tuple(languages))) is None or lang not in languages:
            hint = f' If its name has a dot, write ["{name}.{typed}"].' * isinstance(words, dict)
            raise InputError(
                f"{file}: [{name}] has words in {typed}, and the corpus has only "
                f"{', '.join(languages)}.{hint}"
            )
        listed = words if isinstance(words, list) else [words]
        if not all(isinstance(word, str) for word in listed):
            raise InputError(f"{file}: under [{name}], {typed} must be a list of words in quotes.")
        parts = (part.strip() for word in listed for part in _SEPARATOR.split(word))
        found += [(lang, part) for part in parts if part]
    return found
