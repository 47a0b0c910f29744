"""Refusing documents whose ids are equal by chance, as in two files that number their rows."""

import re
from collections import defaultdict
from itertools import combinations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mlptm_spark.corpus.withholding import hashed
from mlptm_spark.errors import InputError
from mlptm_spark.similarity.words import without_accents
from mlptm_spark.text.relatedness import LEAST_PAIRS, are_related

_SAMPLED = 400  # documents of each language
_CHARACTERS = 10_000  # of each one's words
_NUMBER = re.compile(r"\d+")


def require_related_pairs(articles: DataFrame, kept: DataFrame) -> None:
    """The tokenized `articles` that are `kept` are counterparts if their ids are equal."""
    paired = kept.withColumn("sides", F.count("*").over(Window.partitionBy("id"))).where(
        "sides > 1"
    )
    by_chance = Window.partitionBy("lang").orderBy(hashed(F.col("id"), "pairs"), "id")
    sample = paired.withColumn("rank", F.row_number().over(by_chance)).where(f"rank <= {_SAMPLED}")
    found = articles.join(F.broadcast(sample.select("id").distinct()), "id").select(
        "lang", "id", F.substring("words", 1, _CHARACTERS), "text"
    )
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for lang, identifier, words, excerpt in found.collect():
        numbers = _NUMBER.findall(excerpt or "")  # which the words lack
        texts[lang][identifier] = " ".join([without_accents(words) or "-", *numbers])

    # Two languages may show their link only through a third.
    linked = {lang: {lang} for lang in texts}
    unrelated = []
    for first, second in combinations(sorted(texts), 2):
        ids = sorted(texts[first].keys() & texts[second].keys(), key=lambda x: (len(x), x))
        ids = ids[:: max(1, len(ids) // _SAMPLED)]
        if second in linked[first] or len(ids) < LEAST_PAIRS:
            continue
        if are_related(*([texts[lang][x] for x in ids] for lang in (first, second))):
            joined = linked[first] | linked[second]
            linked |= dict.fromkeys(joined, joined)
        else:
            unrelated.append((first, second, ids[0]))
    for first, second, example in unrelated:
        if second not in linked[first]:
            raise InputError(
                f"The {first} and {second} documents that share an id, such as {example!r}, are no "
                "more alike than random pairs, so their ids seem to be equal by chance.",
                "If they are no counterparts, add --align none. If they are, add --align id.",
            )
