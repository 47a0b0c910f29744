"""From links to groups: pairs that are each other's best, and the articles that they connect."""

from collections import Counter
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mlptm_spark.corpus.links.resolution import USED, Pages, node, resolve_links, resolve_members
from mlptm_spark.engine.batches import ADDRESS, Batches, batch_of_rows, moved, only
from mlptm_spark.engine.runner import Runner
from mlptm_spark.engine.spark.runner import on_spark
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.formats.base import REDIRECT
from mlptm_spark.readers.links.link_files import Links
from mlptm_spark.readers.links.rows import LINK, LINK_ROWS, MEMBER
from mlptm_spark.readers.parsing import PAGES
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION

_ARTICLES = pa.schema([ADDRESS, *map(PAGES.field, ("lang", "id", "key", "item", "mark"))])
_REDIRECTS = pa.schema(map(PAGES.field, ("lang", "key", "words", "mark")))
_MARKED = pa.schema([ADDRESS, PAGES.field("mark")])
_GROUPED = pa.schema([ADDRESS, ("group_id", pa.string())])


class LinkJoins:
    """Its answers are on the runner of the articles, which need not be `spark`."""

    def __init__(self, spark: Runner, articles: Articles, links: Links | None) -> None:
        self._runner = on_spark(spark, "Joining links")
        self._articles = articles
        self._kinds = links.kinds if links else set()
        rows = links.batches if links else spark.distribute([batch_of_rows([], LINK_ROWS)])
        self._links = self._frame(rows, LINK_ROWS)
        redirects = self._frame(articles.pages.map(partial(only, kind=REDIRECT)), _REDIRECTS)
        to_section = F.col("mark").isNotNull().alias("to_section")
        self._pages = Pages(
            self._cached(self._frame(articles.heads, _ARTICLES)),
            self._cached(
                redirects.select("lang", "key", F.col("words").alias("target"), to_section)
            ),
            articles.case_sensitive,
        )

    def marks(self) -> Batches:
        """Each article's `address` and `mark`, with the pages that page_props calls ambiguous."""
        listed = self._of_kind(DISAMBIGUATION).select("lang", "id", "kind").distinct()
        pages = self._pages.articles.join(listed, ["lang", "id"], "left")
        return self._answers(pages.withColumn("mark", F.coalesce("kind", "mark")), _MARKED)

    def groups(self) -> tuple[Batches, Counter[str]]:
        """Each article's `address` and `group_id`, and how many links had each outcome."""
        resolved = self._cached(self._resolved())
        usable = resolved.where(f"outcome = '{USED}' AND source != target")
        pairs = self._cached(_mutual_best_pairs(usable))
        lost = pairs.where("NOT chosen").select(
            F.explode(F.array_repeat(F.lit("outvoted"), "votes"))
        )
        outcomes = resolved.select("outcome").union(lost).groupBy("outcome").count()
        counts = Counter({row[0]: row[1] for row in outcomes.collect()})
        outvoted = counts.pop("outvoted", 0)
        counts.update({USED: -outvoted, "conflict": outvoted})
        pages = self._pages.articles.select("address", "lang", "id")
        frame = _components(pages, pairs.where("chosen"), len(self._articles.counts))
        return self._answers(frame, _GROUPED), counts

    def _resolved(self) -> DataFrame:
        """All links and items' members as pairs of articles. There may be none."""
        found = []
        members = []
        if self._articles.with_items:
            own = self._pages.articles.where("item IS NOT NULL")
            members.append(
                own.select("item", "lang", "id", F.lit(None).cast("string").alias("key"))
            )
        if MEMBER in self._kinds:
            members.append(self._of_kind(MEMBER).select("item", "lang", "id", "key"))
        if members:
            found.append(resolve_members(reduce(DataFrame.union, members), self._pages))
        if LINK in self._kinds or not members:
            found.append(resolve_links(self._of_kind(LINK), self._pages))
        return reduce(DataFrame.union, found)

    def _of_kind(self, kind: str) -> DataFrame:
        return self._links.where(F.col("kind") == kind)

    def _frame(self, batches: Batches, schema: pa.Schema) -> DataFrame:
        return self._runner.to_frame(moved(batches, schema, self._runner), schema)

    def _answers(self, frame: DataFrame, schema: pa.Schema) -> Batches:
        return moved(self._runner.from_frame(frame, schema), schema, self._articles.heads.runner)

    def _cached(self, frame: DataFrame) -> DataFrame:
        self._runner.callback(frame.unpersist)
        return frame.persist()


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
