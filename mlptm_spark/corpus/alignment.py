"""Articles into groups: at most one article a language, all on one subject."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import ADDRESS, Batches, with_answers, with_columns
from mlptm_spark.engine.choosing import spark_for_a_step
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.links.link_files import (
    LinkTables,
    open_links,
    page_props_languages,
    read_links,
)
from mlptm_spark.readers.links.sql_tables import Wikis
from mlptm_spark.readers.links.user_table import UserLinkTable
from mlptm_spark.readers.parsing import PAGES
from mlptm_spark.readers.sources import FileNotes
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION

log = logging.getLogger(__name__)


_MARK = pa.schema([PAGES.field("mark")])
# Null where another article of its language took the place.
_GROUP = pa.schema([("group_id", pa.string())])
MEMBERS = pa.schema([ADDRESS, *map(PAGES.field, ("lang", "id")), *_MARK, *_GROUP])


@dataclass(frozen=True)
class Alignment:
    method: str  # none, id or links
    members: Batches  # of `MEMBERS`, in the places of their articles
    link_counts: Counter[str]
    notes: FileNotes


def require_java_for_links(runner: Runner, link_paths: Sequence[str]) -> None:
    """Before the articles are read, which may take long."""
    if link_paths and runner.spark is None:
        from mlptm_spark.engine.spark.java import java_home  # it loads Spark

        java_home()


def align(articles: Articles, method: str, link_paths: Sequence[str]) -> Alignment:
    runner = articles.batches.runner
    options = articles.formats[0].options
    wikis = Wikis.of(articles.wikis)
    notes = FileNotes([], [])
    alone = len(articles.counts) == 1
    if method == "none" and link_paths and DISAMBIGUATION not in options.marks:
        raise InputError("With --align none, --links would be ignored. Leave one of them out.")
    if alone and DISAMBIGUATION not in options.marks:
        link_paths = []
    tables = open_links(runner.spark, link_paths, wikis, options, notes)
    method = "none" if alone or method == "none" else _method(method, articles, tables, wikis)
    links = read_links(runner, tables, options, notes) if tables else None
    for note in notes.incomplete:
        log.warning("%s", note)
    may_collide = method == "none" and not alone
    members = articles.heads.map(partial(_grouped_by_id, may_collide))
    counts = Counter[str]()
    if links or method == "links":
        from mlptm_spark.corpus.links.groups import LinkJoins  # it loads Spark

        with spark_for_a_step(runner) as spark:
            joins = LinkJoins(spark, articles, links)
            if links and DISAMBIGUATION in links.kinds.intersection(options.marks):
                members = with_answers(members, joins.marks(), _MARK)
            if method == "links":
                groups, counts = joins.groups()
                members = with_answers(members, groups, _GROUP)
                counts += links.counts if links else Counter()
                # So far `rows` counts the link files' rows. The manifest's sums all outcomes.
                counts["rows"] = counts.total() - counts["rows"]
    return Alignment(method, members.keep(), counts, notes)


def _grouped_by_id(may_collide: bool, articles: pa.RecordBatch) -> pa.RecordBatch:
    ids = articles["id"]
    groups = pc.binary_join_element_wise(articles["lang"], ids, ":") if may_collide else ids
    return with_columns(articles, group_id=groups).select(MEMBERS.names)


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
