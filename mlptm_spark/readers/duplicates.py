"""Ids that occur more than once in a language."""

import logging
from collections import Counter
from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.readers.files import file_name
from mlptm_spark.readers.formats.base import Format
from mlptm_spark.settings.base import AUTO

log = logging.getLogger(__name__)


def without_duplicates(
    articles: DataFrame, formats: Sequence[Format], counts: dict[str, Counter[str]]
) -> DataFrame:
    """A row that is repeated counts once, and so does a wiki's page, in its newest revision. Any
    other repeated id is an error.

    The copies move from each language's `articles` in `counts` to its `duplicates`.
    """
    repeated = articles.groupBy("lang", "id").count().where("count > 1")
    copies = repeated.groupBy("lang").agg(F.sum(F.col("count") - 1)).collect()
    if not copies:
        return articles
    _refuse_different_documents(articles.join(repeated, ["lang", "id"], "semi"), formats)
    for lang, extra in sorted(copies):
        log.warning(
            "%s %s documents occur again, and count once, in their newest form", extra, lang
        )
        counts[lang].update(articles=-extra, duplicates=extra)
    order = (F.desc("revision"), F.desc("length"), "title", "words")
    newest = Window.partitionBy("lang", "id").orderBy(*order)
    return articles.withColumn("rank", F.row_number().over(newest)).where("rank = 1").drop("rank")


def _refuse_different_documents(repeats: DataFrame, formats: Sequence[Format]) -> None:
    """A table may hold a page twice, but also its passages, or anything else, under one id.

    Its rows are one page only if they have one title, and each revision has one text, or if
    they are all alike.
    """
    dumps = [number for number, form in enumerate(formats) if form.is_dump]
    in_table = ~F.col("format_index").isin(dumps)
    titles = F.count_distinct(F.when(in_table, F.col("title")))
    revisions = F.count_distinct(F.when(in_table, F.col("revision")))
    texts = F.count_distinct(F.when(in_table, F.xxhash64("revision", "words")))
    is_one_page = F.min("from_wiki") & (titles <= 1) & (texts == revisions)
    is_one_page |= F.count_distinct(F.xxhash64("title", "words", "values")) == 1
    by_id = repeats.groupBy("lang", "id").agg(
        is_one_page.alias("is_one_page"),
        (F.count("*") - 1).alias("extra"),
        F.array_sort(F.collect_set("file")).alias("files"),
    )
    first, extra = (
        by_id.where("NOT is_one_page")
        .agg(F.min(F.struct("lang", "id", "files")), F.sum("extra"))
        .collect()[0]
    )
    if first:
        files = " and ".join(map(file_name, first.files))
        advice = "Give each document its own id."
        if any(form.lang == AUTO for form in formats):
            advice += " If these are translations, one was detected wrongly: add a column lang."
        raise InputError(
            f"{files}: the id {first.id!r} occurs more than once in {first.lang} "
            f"({extra:,} repeats in all). {advice}"
        )
