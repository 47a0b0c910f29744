"""From `--links` to rows of links and of items' members."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from mlptm_spark.engine.batches import Batches, only, rows_of, summed
from mlptm_spark.engine.runner import Runner, union
from mlptm_spark.errors import InputError
from mlptm_spark.readers.checksums import checksum_faults, is_checksum_file
from mlptm_spark.readers.files import InputFile, open_files, read_or_name_damage, refuse_or_note
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.links.rows import FAULT, LINK, MEMBER
from mlptm_spark.readers.links.sql_dump import FOOTER, SqlTable
from mlptm_spark.readers.links.sql_tables import FOOTERS, PAGE_PROPS, UNCLOSED, SqlLinks, Wikis
from mlptm_spark.readers.links.user_table import UserLinkTable
from mlptm_spark.readers.sources import FileNotes
from mlptm_spark.settings.base import split_language
from mlptm_spark.storage.driver import Session
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION

log = logging.getLogger(__name__)

_UNNEEDED_TABLES = ("page", "redirect")  # a glob names them too

LinkTables = list[tuple[InputFile, SqlLinks | UserLinkTable]]


@dataclass(frozen=True)
class Links:
    batches: Batches  # of `LinkRow`
    kinds: set[str]  # that the rows have
    counts: Counter[str]  # `rows`, and those dropped by reason


def open_links(
    spark: Session,
    entries: Sequence[str],
    wikis: Wikis,
    options: ReadOptions,
    notes: FileNotes,
) -> LinkTables:
    tables: dict[str, tuple[InputFile, SqlLinks | UserLinkTable]] = {}
    skipped = {}
    outputs: list[str] = []
    for given, path in map(split_language, entries):
        for file in open_files(spark, [path], outputs):
            sql = SqlTable.from_head(file.head)
            try:
                if sql:
                    tables[str(file)] = (file, SqlLinks.of(file, sql, given, wikis))
                else:
                    tables[str(file)] = (file, UserLinkTable.of(file, wikis.databases, options))
            except InputError as error:
                is_unneeded = sql and sql.name in _UNNEEDED_TABLES
                if file.named_by_user and not is_checksum_file(file) and not is_unneeded:
                    raise
                skipped[str(file)] = str(error)
    if entries and not tables:
        raise InputError(next(iter(skipped.values())))
    if skipped:
        names = ", ".join(name.rpartition("/")[2] for name in skipped)
        log.warning("skipped, as no link tables of these wikis: %s", names)
    notes.skipped_files.extend([*skipped, *outputs])
    for problem in checksum_faults([file for file, _ in tables.values()]):
        refuse_or_note(problem, options.allow_incomplete, notes.incomplete)
    return list(tables.values())


def page_props_languages(tables: LinkTables) -> set[str] | None:
    """The languages whose page_props are given. None if another table may reach every language."""
    sql = [table for _, table in tables if isinstance(table, SqlLinks) and table.kind == PAGE_PROPS]
    return {str(table.lang) for table in sql} if len(sql) == len(tables) else None


def read_links(runner: Runner, tables: LinkTables, options: ReadOptions, notes: FileNotes) -> Links:
    def read() -> list[Batches]:
        return [table.read(runner, file).keep() for file, table in tables]

    files = [file for file, _ in tables]
    allowed = options.allow_incomplete
    rows = read_or_name_damage(runner, read, files, allowed, notes.incomplete)
    counted = Counter[tuple[str, str]]()
    faults: dict[str, str] = {}
    for file, own in zip(files, rows, strict=True):
        for by_kind, causes in own.map(_totals).collect():
            counted.update({(str(file), kind): count for kind, count in by_kind.items()})
            if causes:
                faults.setdefault(str(file), min(causes))
    for file, table in tables:
        cause = faults.get(str(file))
        if not cause and counted.get((str(file), UNCLOSED)):
            cause = "it ends inside an INSERT statement"
        promised = isinstance(table, SqlLinks) and table.table.has_footer
        if not cause and promised and not counted.get((str(file), FOOTERS)):
            cause = f"it ends without the line '{FOOTER.decode()}'"
        if cause and not file.is_damaged:
            refuse_or_note(f"{file} is cut short or damaged: {cause}", allowed, notes.incomplete)
    counts: Counter[str] = Counter()
    for (_, kind), times in counted.items():
        if kind not in (UNCLOSED, FOOTERS, FAULT):
            counts["rows"] += times
        if kind not in (UNCLOSED, FOOTERS, FAULT, LINK, MEMBER):
            counts["other_properties" if kind == DISAMBIGUATION else kind] += times
    return Links(union(rows), {kind for _, kind in counted}, counts)


def _totals(rows: pa.RecordBatch) -> tuple[dict[str, int], list[str]]:
    """The rows' `times` by kind, and the causes of their faults."""
    times = dict(rows_of(summed(rows, ["kind"], "times"), "kind", "times"))
    return times, only(rows, kind=FAULT)["key"].to_pylist()
