"""From `--links` to rows of links and of items' members."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError
from mlptm_spark.readers.checksums import checksum_faults, is_listing
from mlptm_spark.readers.files import InputFile, naming_damaged_files, note_incomplete, open_files
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.links.own_table import OwnTable
from mlptm_spark.readers.links.rows import FAULT, LINK, MEMBER
from mlptm_spark.readers.links.sql_dump import FOOTER, SqlTable
from mlptm_spark.readers.links.sql_tables import ENDED, OPEN, PAGE_PROPS, SqlLinks, Wikis
from mlptm_spark.readers.sources import FileNotes
from mlptm_spark.settings.base import split_language
from mlptm_spark.storage.frames import Cache
from mlptm_spark.text.page_marks import DISAMBIGUATION

log = logging.getLogger(__name__)

_UNNEEDED_TABLES = ("page", "redirect")  # a glob names them too

LinkTables = list[tuple[InputFile, SqlLinks | OwnTable]]


@dataclass(frozen=True)
class Links:
    frame: DataFrame  # of `LinkRow`
    kinds: set[str]  # that the frame has
    counts: Counter[str]  # `rows`, and those dropped by reason


def open_links(
    spark: SparkSession,
    entries: Sequence[str],
    wikis: Wikis,
    options: ReadOptions,
    notes: FileNotes,
) -> LinkTables:
    tables: dict[str, tuple[InputFile, SqlLinks | OwnTable]] = {}
    skipped = {}
    outputs: list[str] = []
    for given, path in map(split_language, entries):
        for file in open_files(spark, [path], outputs):
            sql = SqlTable.from_head(file.head)
            try:
                tables[str(file)] = (
                    file,
                    SqlLinks.of(file, sql, given, wikis)
                    if sql
                    else OwnTable.of(file, wikis.databases, options),
                )
            except InputError as error:
                if (
                    file.named
                    and not is_listing(file)
                    and not (sql and sql.name in _UNNEEDED_TABLES)
                ):
                    raise
                skipped[str(file)] = str(error)
    if entries and not tables:
        raise InputError(next(iter(skipped.values())))
    if skipped:
        names = ", ".join(name.rpartition("/")[2] for name in skipped)
        log.warning("skipped, as no link tables of these wikis: %s", names)
    notes.skipped_files.extend([*skipped, *outputs])
    for problem in checksum_faults([file for file, _ in tables.values()]):
        note_incomplete(problem, options.allow_incomplete, notes.incomplete)
    return list(tables.values())


def item_languages(tables: LinkTables) -> set[str] | None:
    """The languages whose page_props are given. None if another table may reach every language."""
    sql = [table for _, table in tables if isinstance(table, SqlLinks) and table.kind == PAGE_PROPS]
    return {str(table.lang) for table in sql} if len(sql) == len(tables) else None


def read_links(
    spark: SparkSession, tables: LinkTables, options: ReadOptions, notes: FileNotes, cache: Cache
) -> Links:
    def read() -> tuple[DataFrame, list[Row]]:
        frames = (t.read(spark, file).withColumn("file", F.lit(str(file))) for file, t in tables)
        rows = cache.keep(reduce(DataFrame.union, frames))
        return rows, rows.groupBy("file", "kind").agg(F.sum("times"), F.min("key")).collect()

    files = [file for file, _ in tables]
    allowed = options.allow_incomplete
    rows, sums = naming_damaged_files(read, files, allowed, notes.incomplete)
    counted = {(name, kind): times for name, kind, times, _ in sums}
    faults = {name: cause for name, kind, _, cause in sums if kind == FAULT}
    for file, table in tables:
        cause = faults.get(str(file))
        if not cause and counted.get((str(file), OPEN)):
            cause = "it ends inside an INSERT statement"
        promised = isinstance(table, SqlLinks) and table.table.has_footer
        if not cause and promised and not counted.get((str(file), ENDED)):
            cause = f"it ends without the line '{FOOTER.decode()}'"
        if cause and not file.cut:
            note_incomplete(f"{file} is cut short or damaged: {cause}", allowed, notes.incomplete)
    counts: Counter[str] = Counter()
    for (_, kind), times in counted.items():
        if kind not in (OPEN, ENDED, FAULT):
            counts["rows"] += times
        if kind not in (OPEN, ENDED, FAULT, LINK, MEMBER):
            counts["other_properties" if kind == DISAMBIGUATION else kind] += times
    return Links(rows, {kind for _, kind in counted}, counts)
