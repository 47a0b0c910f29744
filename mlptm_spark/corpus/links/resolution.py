"""Links and items' members as pairs of articles.

Each row gives `source`, `target` (each a `lang` and a `node`), `hops` and an `outcome`.
"""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mlptm_spark.readers.cell_parsing import FLOAT_OF_WHOLE_NUMBER
from mlptm_spark.readers.formats.base import TO_SECTION


class Pages(NamedTuple):
    articles: DataFrame  # address, lang, id, key, item, mark
    redirects: DataFrame  # lang, key, target, to_section
    case_sensitive: set[str]  # as in `Articles`


USED = "used"
_REDIRECT_HOPS = 2


def node(lang: str = "lang", page: str = "id") -> Column:
    """`LANG:ID` after one character that sorts English first.

    The first article names its group, and English is the least likely to join a group later.
    """
    return F.concat(F.when(F.col(lang) == "en", "0").otherwise("1"), F.concat_ws(":", lang, page))


def resolve_links(links: DataFrame, wikis: Pages) -> DataFrame:
    outcome = (
        F.when(F.col("id_found").isNull(), "from_no_article")
        .when(F.col("by_title").isNull(), "to_no_article")
        .when(~F.col("by_title.is_whole"), TO_SECTION)
        .otherwise(USED)
    )
    titles = _titles(wikis).withColumnRenamed("lang", "to_lang")
    return (
        links.join(_ids(wikis), ["lang", "id"], "left")
        .join(titles, ["to_lang", "key"], "left")
        .select(
            _link_end("lang", "id").alias("source"),
            _link_end("to_lang", "by_title.id").alias("target"),
            "by_title.hops",
            outcome.alias("outcome"),
        )
    )


def resolve_members(members: DataFrame, wikis: Pages) -> DataFrame:
    """Link each member to its item's first member.

    If a language's cells may be ids or titles, the reading that matches more articles is used for
    all of them. Ids win a tie.
    """
    found = _with_known_ids(members, wikis)
    found = found.join(_titles(wikis), ["lang", "key"], "left")
    either = F.col("id").isNotNull() & F.col("key").isNotNull()
    votes = (
        found.where(either)
        .groupBy("lang")
        .agg((F.count("id_found") >= F.count("by_title")).alias("ids"))
    )
    by_id = F.when(either, F.col("ids")).otherwise(F.col("id").isNotNull())
    own = F.when(F.col("id_found"), _page_struct(hops=0, is_whole=F.lit(True)))
    placed = found.join(F.broadcast(votes), "lang", "left").select(
        "item", "lang", F.when(by_id, own).otherwise(F.col("by_title")).alias("page")
    )
    source = F.when(F.col("page.is_whole"), _link_end("lang", "page.id"))
    item = Window.partitionBy("item")
    first = F.min(F.when(source.isNotNull(), F.struct("lang", "page.hops", source.alias("end"))))
    linked = placed.select(
        source.alias("source"),
        first.over(item)["end"].alias("target"),
        "page.hops",
        "page.is_whole",
        F.max(source["lang"]).over(item).alias("last_lang"),
    )
    outcome = (
        F.when(~F.col("is_whole"), TO_SECTION)
        .when(F.col("source").isNull(), "to_no_article")
        .when(F.col("target.lang") == F.col("last_lang"), "without_counterpart")
        .when(F.col("source") == F.col("target"), USED)
        .when(F.col("source.lang") == F.col("target.lang"), "conflict")
        .otherwise(USED)
    )
    return linked.select("source", "target", "hops", outcome.alias("outcome"))


def _link_end(lang: str, page: str) -> Column:
    return F.struct(F.col(lang).alias("lang"), node(lang, page).alias("node"))


def _ids(wikis: Pages) -> DataFrame:
    return wikis.articles.select("lang", "id", F.lit(True).alias("id_found"))


def _with_known_ids(members: DataFrame, wikis: Pages) -> DataFrame:
    """An id that no article has may be one that pandas wrote as a float, in either table."""
    plain_id = F.regexp_replace("id", FLOAT_OF_WHOLE_NUMBER, "$1").alias("plain_id")
    alike = wikis.articles.groupBy("lang", plain_id).agg(F.collect_list("id").alias("candidates"))
    found = members.select("*", plain_id).join(alike, ["lang", "plain_id"], "left")
    is_exact = F.array_contains("candidates", F.col("id"))
    chosen = F.when(is_exact, F.col("id")).otherwise(F.array_min("candidates"))
    id_found = F.when(F.col("candidates").isNotNull(), True)
    return found.withColumns({"id": F.coalesce(chosen, "id"), "id_found": id_found})


def _page_struct(hops: int, is_whole: Column) -> Column:
    """The article `id`, reached after `hops` redirects.

    `is_whole` is false if a redirect on the way pointed to a section.
    """
    return F.struct(F.lit(hops).alias("hops"), is_whole.alias("is_whole"), "id")


def _titles(wikis: Pages) -> DataFrame:
    """Each title with the article that it reaches, directly or through redirects.

    A title in its own case comes before one whose first letter differs.
    """
    pages = wikis.articles.select("lang", "key", _page_struct(0, F.lit(True)).alias("page"))
    reached = _in_both_cases(pages, wikis.case_sensitive)  # at the latest hop
    titles = reached  # at any hop
    for hops in range(1, _REDIRECT_HOPS + 1):
        targets = reached.select("lang", F.col("key").alias("target"), "page.id", "page.is_whole")
        is_whole = F.col("is_whole") & ~F.col("to_section")
        pages = wikis.redirects.join(targets, ["lang", "target"])
        pages = pages.select("lang", "key", _page_struct(hops, is_whole).alias("page"))
        reached = _in_both_cases(pages, wikis.case_sensitive)
        titles = titles.union(reached)
    nearest = F.min(F.struct("other_case", "page"))["page"].alias("by_title")
    return titles.where("key != ''").groupBy("lang", "key").agg(nearest)


def _in_both_cases(pages: DataFrame, case_sensitive: set[str]) -> DataFrame:
    """Each title also with its first letter in the other case, unless its wiki tells them apart."""
    first = F.substring("key", 1, 1)
    other = F.when(first == F.upper(first), F.lower(first)).otherwise(F.upper(first))
    has_other = (other != first) & ~F.col("lang").isin(sorted(case_sensitive))
    both = F.array("key", F.concat(other, F.expr("substring(key, 2)")))
    keys = F.when(has_other, both).otherwise(F.array("key"))
    return pages.select("lang", "page", F.posexplode(keys).alias("other_case", "key"))
