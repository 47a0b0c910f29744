"""*General* words: those that a corpus uses whatever the subject, as a manual does "click".

They would lead many topics. A word that is as common, but comes in bursts, marks a subject.
"""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mlptm_spark.text.function_words import spread

_LEAST_DOCUMENTS = 500  # of a language; fewer may well be about a handful of subjects
_LEAST_DOCUMENT_SHARE = 0.2
_LEAST_TOKEN_SHARE = 0.004  # a rarer word cannot lead many topics, however many long texts have it
_LEAST_SPREAD = 0.55
# If they would be more than this share of the tokens, the vocabulary is too small to spare them.
_MOST_TOKEN_SHARE = 0.3


def general_words(counts: DataFrame, documents: DataFrame, sizes: dict[str, int]) -> list[str]:
    """Each as its language, a space and the word.

    `counts` is from `count_words`, and `documents` has each one's `lang` and `length`.
    """
    if not (large := [lang for lang, size in sizes.items() if size >= _LEAST_DOCUMENTS]):
        return []
    is_common = F.lit(False)
    for lang in large:
        is_common |= (F.col("lang") == lang) & (
            F.col("doc_count") > _LEAST_DOCUMENT_SHARE * sizes[lang]
        )
    common = counts.where(is_common).collect()
    by_length = documents.groupBy("lang", "length").count().collect()
    general = []
    for lang in large:
        lengths, weights = np.array(sorted(row[1:] for row in by_length if row.lang == lang)).T
        own = [row for row in common if row.lang == lang]
        shares = np.array([row["count"] for row in own]) / max(1, lengths @ weights)
        spreads = spread(shares, np.array([row.doc_count for row in own]), lengths, weights)
        is_general = (spreads >= _LEAST_SPREAD) & (shares >= _LEAST_TOKEN_SHARE)
        if shares[is_general].sum() <= _MOST_TOKEN_SHARE:
            general += [f"{lang} {own[place].word}" for place in np.flatnonzero(is_general)]
    return general
