"""Articles into groups: at most one article a language, all on one subject."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from mlptm_spark.corpus.links import read_links
from mlptm_spark.corpus.reading import Articles
from mlptm_spark.errors import InputError
from mlptm_spark.storage.frames import Cache

_REDIRECT_HOPS = 2


@dataclass(frozen=True)
class Alignment:
    method: str  # none, id or links
    frame: DataFrame  # lang, id, length, group_id (null where another article took the place)
    link_counts: Counter[str] = field(default_factory=Counter)
    skipped_files: list[str] = field(default_factory=list)


def align(
    spark: SparkSession, articles: Articles, method: str, link_paths: Sequence[str], cache: Cache
) -> Alignment:
    by_id = articles.frame.select("lang", "id", "length", F.col("id").alias("group_id"))
    if len(articles.counts) == 1:
        return Alignment("none", by_id)
    if method == "id" or (method == "auto" and not articles.from_wiki):
        if link_paths:
            raise InputError(
                "These inputs are aligned by id, so --links would be ignored. Leave it out, "
                "or add --align links if the ids are page ids."
            )
        return Alignment("id", by_id)
    if not link_paths:
        lang = min(articles.from_wiki or articles.counts)
        raise InputError(
            f"The ids of {lang} are page ids, which mean nothing in another wiki. Add --links "
            f"{articles.wikis[lang] or lang + 'wiki'}-DATE-langlinks.sql.gz, or --align id if "
            "counterparts do share an id."
        )
    links = read_links(spark, link_paths, articles.wikis, cache)
    resolved = cache.keep(_resolve(links.frame, articles))
    pairs = cache.keep(_pair_off(resolved.where("outcome = 'used'")))
    outcomes = resolved.select("outcome").union(
        pairs.where("NOT chosen").select(F.explode(F.array_repeat(F.lit("conflict"), "votes")))
    )
    counts = Counter({row[0]: row[1] for row in outcomes.groupBy("outcome").count().collect()})
    counts["used"] -= counts["conflict"]
    frame = _components(articles, pairs.where("chosen"))
    return Alignment("links", frame, links.counts + counts, links.skipped_files)


def _node(lang: str = "lang", page: str = "id") -> Column:
    """`LANG:ID` after one character that sorts English first.

    The first article names its group, and English is the least likely to join a group later.
    """
    return F.concat(F.when(F.col(lang) == "en", "0").otherwise("1"), F.concat_ws(":", lang, page))


def _resolve(links: DataFrame, articles: Articles) -> DataFrame:
    """Each link with the article that it reaches, directly or through redirects."""
    reached = titles = articles.frame.select("lang", "key", "id", F.lit(0).alias("hops"))
    for hops in range(1, _REDIRECT_HOPS + 1):
        targets = reached.select("lang", F.col("key").alias("target"), "id")
        reached = articles.redirects.join(targets, ["lang", "target"]).select(
            "lang", "key", "id", F.lit(hops).alias("hops")
        )
        titles = titles.union(reached)
    nearest = (
        titles.where("key != ''")
        .groupBy(F.col("lang").alias("to_lang"), F.col("key").alias("to_key"))
        .agg(F.min(F.struct("hops", "id")).alias("to"))
    )
    sources = articles.frame.select("lang", "id", F.lit(True).alias("from_article"))
    outcome = (
        F.when(F.col("from_article").isNull(), "from_no_article")
        .when(F.col("to").isNull(), "to_no_article")
        .otherwise("used")
    )
    return (
        links.join(sources, ["lang", "id"], "left")
        .join(nearest, ["to_lang", "to_key"], "left")
        .select(
            F.struct("lang", _node().alias("node")).alias("source"),
            F.struct(F.col("to_lang").alias("lang"), _node("to_lang", "to.id").alias("node")).alias(
                "target"
            ),
            "to.hops",
            outcome.alias("outcome"),
        )
    )


def _pair_off(links: DataFrame) -> DataFrame:
    """Linked pairs; `chosen` where each is the other's best in its language.

    Best is linked from both sides, then through the fewest redirects, then first by id.
    """
    ends = (F.least("source", "target").alias("a"), F.greatest("source", "target").alias("b"))
    pairs = links.groupBy(*ends).agg(
        F.count("*").cast("int").alias("votes"), F.sum("hops").alias("hops")
    )

    def best_for(end: str, other: str) -> Column:
        rivals = Window.partitionBy(f"{end}.node", f"{other}.lang")
        return F.row_number().over(rivals.orderBy(F.desc("votes"), "hops", f"{other}.node")) == 1

    return pairs.withColumn("chosen", best_for("a", "b") & best_for("b", "a"))


def _components(articles: Articles, pairs: DataFrame) -> DataFrame:
    """Name each group after its first article, by passing the smallest name along the pairs."""
    nodes = articles.frame.select("lang", "id", "length", _node().alias("node"))
    edges = (
        pairs.select(F.col("a.node").alias("node"), F.col("b.node").alias("neighbour"))
        .union(pairs.select("b.node", "a.node"))
        .union(nodes.select("node", "node"))
    )
    labels = edges.groupBy("node").agg(
        F.min("neighbour").alias("label"), F.count("*").alias("ties")
    )
    languages = len(articles.counts)
    for _ in range(languages - 2):  # a group's longest path has one step fewer than the languages
        heard = edges.join(labels.select(F.col("node").alias("neighbour"), "label"), "neighbour")
        labels = heard.groupBy("node").agg(
            F.min("label").alias("label"), F.count("*").alias("ties")
        )
    # Among three languages or more, a chain of pairs can return to a language that it has passed.
    rivals = Window.partitionBy("label", "lang").orderBy(F.desc("ties"), "node")
    group_id = F.when(F.row_number().over(rivals) == 1, F.expr("substring(label, 2)"))
    return nodes.join(labels, "node").select("lang", "id", "length", group_id.alias("group_id"))
