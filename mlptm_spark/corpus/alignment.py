"""Articles into groups: at most one article a language, all on one subject."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.corpus.link_resolution import USED, node, resolve_links, resolve_members
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.links.link_files import (
    Links,
    LinkTables,
    open_links,
    page_props_languages,
    read_links,
)
from mlptm_spark.readers.links.rows import LINK, MEMBER
from mlptm_spark.readers.links.sql_tables import Wikis
from mlptm_spark.readers.links.user_table import UserLinkTable
from mlptm_spark.readers.sources import FileNotes
from mlptm_spark.storage.frames import JobScope
from mlptm_spark.text.page_marks import DISAMBIGUATION

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alignment:
    method: str  # none, id or links
    frame: DataFrame  # lang, id, length, mark, group_id (null where another article took the place)
    link_counts: Counter[str]
    notes: FileNotes


def align(
    spark: SparkSession,
    articles: Articles,
    method: str,
    link_paths: Sequence[str],
    options: ReadOptions,
    scope: JobScope,
) -> Alignment:
    wikis = Wikis.of(articles.wikis)
    notes = FileNotes([], [])
    alone = len(articles.counts) == 1
    if method == "none" and link_paths and DISAMBIGUATION not in options.marks:
        raise InputError("With --align none, --links would be ignored. Leave one of them out.")
    if alone and DISAMBIGUATION not in options.marks:
        link_paths = []
    tables = open_links(spark, link_paths, wikis, options, notes)
    method = "none" if alone or method == "none" else _method(method, articles, tables, wikis)
    links = read_links(spark, tables, options, notes, scope) if tables else None
    for note in notes.incomplete:
        log.warning("%s", note)
    pages = articles.frame.select("lang", "id", "length", "mark")
    if links and DISAMBIGUATION in links.kinds.intersection(options.marks):
        listed = links.frame.where(F.col("kind") == DISAMBIGUATION).select("lang", "id", "kind")
        pages = pages.join(listed.distinct(), ["lang", "id"], "left")
        pages = pages.withColumn("mark", F.coalesce("kind", "mark")).drop("kind")
    if method != "links":
        may_collide = method == "none" and not alone
        group_id = F.concat_ws(":", "lang", "id") if may_collide else F.col("id")
        return Alignment(method, pages.withColumn("group_id", group_id), Counter(), notes)

    resolved = scope.persist(_resolved(links, articles))
    usable = resolved.where(f"outcome = '{USED}' AND source != target")
    pairs = scope.persist(_mutual_best_pairs(usable))
    outcomes = resolved.select("outcome").union(
        pairs.where("NOT chosen").select(F.explode(F.array_repeat(F.lit("outvoted"), "votes")))
    )
    counts = Counter({row[0]: row[1] for row in outcomes.groupBy("outcome").count().collect()})
    outvoted = counts.pop("outvoted", 0)
    counts.update({USED: -outvoted, "conflict": outvoted})
    counts += links.counts if links else Counter()
    # So far `rows` counts the link files' rows. The manifest's is the sum of all outcomes.
    file_rows = counts["rows"]
    counts["rows"] = counts.total() - file_rows
    frame = _components(pages, pairs.where("chosen"), len(articles.counts))
    return Alignment(method, frame, counts, notes)


def _method(asked: str, articles: Articles, tables: LinkTables, wikis: Wikis) -> str:
    by_user_table = any(isinstance(table, UserLinkTable) for _, table in tables)
    if asked == "id" or (asked == "auto" and not articles.from_wiki and not by_user_table):
        if tables:
            raise InputError(
                "These inputs are aligned by id, so --links would be ignored. Leave it out, "
                "or add --align links if the ids are page ids."
            )
        return "id"
    with_items = page_props_languages(tables)
    if with_items is None or not (
        lacking := articles.counts.keys() - with_items - articles.with_items
    ):
        return "links"
    lang = min(lacking & articles.from_wiki or lacking)
    if tables or articles.with_items:
        raise InputError(
            f"Nothing says which Wikidata items the {lang} pages are. Add --links "
            f"{wikis.database(lang)}-DATE-page_props.sql.gz, or that wiki's langlinks."
        )
    raise InputError(
        f"The ids of {lang} are page ids, which mean nothing in another wiki. Add --links "
        f"{wikis.database(lang)}-DATE-langlinks.sql.gz, or --align id if counterparts do share "
        "an id, or --align none."
    )


def _resolved(links: Links | None, articles: Articles) -> DataFrame:
    """Resolve all links and items' members into pairs of articles. The frame may be empty."""
    found = []
    members = []
    if articles.with_items:
        own = articles.frame.where("item IS NOT NULL")
        members.append(own.select("item", "lang", "id", F.lit(None).cast("string").alias("key")))
    if links and MEMBER in links.kinds:
        rows = links.frame.where(F.col("kind") == MEMBER)
        members.append(rows.select("item", "lang", "id", "key"))
    if members:
        found.append(resolve_members(reduce(DataFrame.union, members), articles))
    if links and (LINK in links.kinds or not members):
        found.append(resolve_links(links.frame.where(F.col("kind") == LINK), articles))
    return reduce(DataFrame.union, found)


def _mutual_best_pairs(links: DataFrame) -> DataFrame:
    """Linked pairs; `chosen` where each is the other's best in its language.

    A pair with more links is better, as when both sides link. Fewer redirects break a tie, and then
    the id that sorts first.
    """
    ends = (F.least("source", "target").alias("a"), F.greatest("source", "target").alias("b"))
    pairs = links.groupBy(*ends).agg(
        F.count("*").cast("int").alias("votes"), F.sum("hops").alias("hops")
    )

    def best_for(end: str, other: str) -> Column:
        rivals = Window.partitionBy(f"{end}.node", f"{other}.lang")
        return F.row_number().over(rivals.orderBy(F.desc("votes"), "hops", f"{other}.node")) == 1

    return pairs.withColumn("chosen", best_for("a", "b") & best_for("b", "a"))


def _components(pages: DataFrame, pairs: DataFrame, languages: int) -> DataFrame:
    """Name each group after its first article, by passing the smallest name along the pairs."""
    nodes = pages.withColumn("node", node())
    edges = (
        pairs.select(F.col("a.node").alias("node"), F.col("b.node").alias("neighbour"))
        .union(pairs.select("b.node", "a.node"))
        .union(nodes.select("node", "node"))
    )
    labels = edges.groupBy("node").agg(
        F.min("neighbour").alias("label"), F.count("*").alias("degree")
    )
    for _ in range(languages - 2):  # a group's longest path has one step fewer than the languages
        offered = edges.join(labels.select(F.col("node").alias("neighbour"), "label"), "neighbour")
        labels = offered.groupBy("node").agg(
            F.min("label").alias("label"), F.count("*").alias("degree")
        )
    # Among three languages or more, a chain of pairs can return to a language that it has passed.
    rivals = Window.partitionBy("label", "lang").orderBy(F.desc("degree"), "node")
    group_id = F.when(F.row_number().over(rivals) == 1, F.expr("substring(label, 2)"))
    return nodes.join(labels, "node").select(*pages.columns, group_id.alias("group_id"))
