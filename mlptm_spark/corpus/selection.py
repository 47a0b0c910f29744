"""Which articles a corpus keeps, and why it drops the others."""

from collections import Counter, defaultdict
from dataclasses import replace

from pyspark.sql import DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from mlptm_spark.corpus.alignment import Alignment
from mlptm_spark.corpus.withholding import TEST, TRAIN, is_sampled, is_withheld
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import Articles, chosen_articles
from mlptm_spark.settings.modelling import PrepareSettings
from mlptm_spark.storage.frames import JobScope

CountsByLanguage = defaultdict[str, Counter[str]]

COPY = "copy"
# A text that so many documents have would be a topic. A few words may well be many people's answer.
_LEAST_COPIES = 10
_SHORTEST_COPY = 5  # tokens
_SHORTEST_WIKI_PAGE = 5  # tokens; a shorter one is a leftover of its templates


def _min_languages(settings: PrepareSettings) -> int:
    return settings.min_languages or (
        1 if settings.align == "none" else min(2, len(settings.input))
    )


def _min_tokens(settings: PrepareSettings, from_wiki: bool) -> int:
    usual = _SHORTEST_WIKI_PAGE if from_wiki else 1
    return usual if settings.min_tokens is None else settings.min_tokens


def _group() -> WindowSpec:
    """An article that lost its place in a group is alone."""
    return Window.partitionBy(F.coalesce("group_id", "id"), F.col("group_id").isNull())


def in_kept_groups(
    articles: Articles, alignment: Alignment, settings: PrepareSettings, scope: JobScope
) -> tuple[Articles, Alignment]:
    """The articles that may be kept, and the alignment of all, without its `length`."""
    groups = scope.persist(alignment.frame.drop("length"))
    sampled = groups.where(is_sampled(F.col("group_id"), settings.sample) & F.col("mark").isNull())
    sized = sampled.withColumn("sides", F.count("*").over(_group()))
    chosen = sized.where(F.col("sides") >= _min_languages(settings))
    return chosen_articles(articles, chosen, scope), replace(alignment, frame=groups)


def with_lengths(alignment: Alignment, articles: Articles) -> Alignment:
    """The `length` of any other article is null."""
    lengths = articles.frame.select("lang", "id", "length")
    return replace(alignment, frame=alignment.frame.join(lengths, ["lang", "id"], "left"))


def with_copies_marked(alignment: Alignment, articles: Articles) -> Alignment:
    """All but the first of the articles that have a much repeated text, as retweets do."""
    long_enough = articles.frame.where(F.col("length") >= _SHORTEST_COPY)
    texts = long_enough.select("lang", "id", F.xxhash64("words").alias("text"))
    alike = Window.partitionBy("lang", "text")
    is_copy = (F.count("*").over(alike) >= _LEAST_COPIES) & (F.col("id") > F.min("id").over(alike))
    copies = texts.select("lang", "id", F.when(is_copy, COPY).alias(COPY)).dropna()
    frame = alignment.frame.join(copies, ["lang", "id"], "left")
    return replace(alignment, frame=frame.withColumn("mark", F.coalesce("mark", COPY)).drop(COPY))


def article_fates(alignment: Alignment, wikis: set[str], settings: PrepareSettings) -> DataFrame:
    """Each article's `fate`: its split, or why it is dropped. `wikis` are languages."""
    group = _group()
    least = F.when(F.col("lang").isin(sorted(wikis)), _min_tokens(settings, True))
    least = least.otherwise(_min_tokens(settings, False))
    is_short = F.coalesce(F.col("length") < least, F.lit(False))
    long_enough = ~is_short & F.col("mark").isNull()
    fate = (
        F.when(F.col("group_id").isNull(), "link_conflict")
        .when(F.col("mark").isNotNull(), F.col("mark"))
        .when(~long_enough, "too_short")
        .when(
            F.count(F.when(long_enough, 1)).over(group) < _min_languages(settings),
            "too_few_languages",
        )
        .when(~is_sampled(F.col("group_id"), settings.sample), "not_sampled")
        .when(is_withheld(F.col("group_id"), settings.test_fraction), TEST)
        .otherwise(TRAIN)
    )
    counts_group = F.col("lang") == F.min(F.when(long_enough, F.col("lang"))).over(group)
    return alignment.frame.withColumns({"fate": fate, "counts_group": counts_group})


def count_fates(frame: DataFrame) -> tuple[CountsByLanguage, dict[str, int]]:
    fates: CountsByLanguage = defaultdict(Counter)
    groups = {TRAIN: 0, TEST: 0}
    group_count = F.count(F.when(F.col("counts_group"), 1))
    sums = frame.groupBy("lang", "fate").agg(F.count("*"), group_count)
    for lang, fate, articles, counted in sums.collect():
        fates[lang][fate] = articles
        if fate in groups:
            groups[fate] += counted
    return fates, groups


def require_groups(
    fates: CountsByLanguage, articles: Articles, alignment: Alignment, settings: PrepareSettings
) -> None:
    untrained = [lang for lang in articles.counts if not fates[lang][TRAIN]]
    if not untrained:
        return
    found = fates[untrained[0]]
    least = _min_tokens(settings, untrained[0] in articles.from_wiki)
    if found[TEST]:
        raise InputError(f"Every {untrained[0]} article was withheld. Lower --test-fraction.")
    if found["not_sampled"]:
        raise InputError(f"--sample {settings.sample} leaves no {untrained[0]} article. Raise it.")
    for lang in untrained:
        if fates[lang]["too_short"] == fates[lang].total():
            raise InputError(
                f"All {fates[lang].total():,} {lang} articles have fewer than "
                f"{least} words. Check the input, or lower --min-tokens."
            )
    if alignment.method == "links":
        links = ", ".join(f"{n:,} {k.replace('_', ' ')}" for k, n in alignment.link_counts.items())
        remedy = f"Of the links: {links or 'no rows'}. Check that --links is from these wikis."
    else:
        remedy = "Tables are aligned by equal id: check that counterparts share one."
        remedy += " If there are no counterparts, add --align none."
    raise InputError(
        f"No aligned group has an article in {', '.join(untrained)}: a group needs "
        f"{_min_languages(settings)} languages with {least} words or more. {remedy}"
    )
