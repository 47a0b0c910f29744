"""Interlanguage links, from `langlinks` SQL dumps."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.files import InputFile, damaged, naming_damage, open_files, read_records
from mlptm_spark.corpus.sql_dump import FOOTER, SqlTable, open_statements, unquote
from mlptm_spark.corpus.titles import title_key
from mlptm_spark.errors import InputError
from mlptm_spark.settings.base import split_language
from mlptm_spark.storage.frames import Cache, batch_of_rows, map_batches

log = logging.getLogger(__name__)

_COLUMNS = ("ll_from", "ll_lang", "ll_title")
# A row is a link, or else a tally of `times` things of its kind.
_ROWS = pa.schema(
    [("kind", pa.string()), ("times", pa.int64())]
    + [(name, pa.string()) for name in ("id", "to_lang", "to_key")]
)
_LINK, _FAULT, _OPEN, _FOOTER = "link", "fault", "open_statements", "footer"


@dataclass(frozen=True)
class Links:
    frame: DataFrame  # lang, id, to_lang, to_key
    counts: Counter[str]  # `rows`, and those dropped by reason
    skipped_files: list[str]


def read_links(
    spark: SparkSession, entries: Sequence[str], wikis: Mapping[str, str | None], cache: Cache
) -> Links:
    # Dumps that all claim one wiki were put together by hand, and their claim says nothing.
    claimed = list(wikis.values())
    databases = {lang: wiki for lang, wiki in wikis.items() if wiki and claimed.count(wiki) == 1}
    language_of = {_code(databases.get(lang, "")) or lang: lang for lang in wikis}
    files: dict[str, tuple[InputFile, SqlTable, str]] = {}
    skipped = {}
    for given, path in map(split_language, entries):
        for file in open_files(spark, [path]):
            try:
                table = _langlinks_table(file)
                lang = _language(file, table, given, language_of, databases)
            except InputError as error:
                if file.named:
                    raise
                skipped[str(file.location)] = str(error)
            else:
                files[str(file.location)] = (file, table, lang)
    if not files:
        raise InputError(next(iter(skipped.values())))
    for name in skipped:
        log.warning("%s is no langlinks table of these wikis, and is skipped", name)

    frames = [
        map_batches(read_records(spark, [file]), partial(_parse, table, lang, language_of), _ROWS)
        .withColumn("file", F.lit(name))
        .withColumn("lang", F.lit(lang))
        for name, (file, table, lang) in files.items()
    ]
    rows = cache.keep(reduce(DataFrame.union, frames))
    with naming_damage([file for file, _, _ in files.values()]):
        sums = rows.groupBy("file", "kind").agg(F.sum("times"), F.min("to_key")).collect()
    tallies = {(name, kind): times for name, kind, times, _ in sums}
    counts: Counter[str] = Counter()
    for name, kind, times, fault in sums:
        if kind == _FAULT:
            raise damaged(name, fault)
        if kind not in (_OPEN, _FOOTER):
            counts.update({"rows": times} if kind == _LINK else {"rows": times, kind: times})
    for name, (_, table, _) in files.items():
        if tallies.get((name, _OPEN)):
            raise damaged(name, "it ends inside an INSERT statement")
        if table.has_footer and not tallies.get((name, _FOOTER)):
            raise damaged(name, f"it ends without the line '{FOOTER.decode()}'")
    links = rows.where(F.col("kind") == _LINK).select("lang", "id", "to_lang", "to_key")
    return Links(links, counts, list(skipped))


def _code(database: str) -> str:
    """`zh_yuewiki` is linked to as `zh-yue`."""
    return database.rpartition("wik")[0].replace("_", "-")


def _langlinks_table(file: InputFile) -> SqlTable:
    table = SqlTable.from_head(file.head)
    if table is None or not set(_COLUMNS) <= set(table.columns):
        found = f"holds the table {table.name}" if table else "has no CREATE TABLE statement"
        raise InputError(
            f"{file.location} {found}. --links takes a wiki's langlinks table, "
            "such as frwiki-latest-langlinks.sql.gz."
        )
    return table


def _language(
    file: InputFile,
    table: SqlTable,
    given: str | None,
    language_of: Mapping[str, str],
    databases: Mapping[str, str],
) -> str:
    """The input whose page ids the table uses."""
    database = table.database or file.location.name.partition("-")[0]
    lang = given or language_of.get(_code(database))
    if lang is None or lang not in language_of.values():
        raise InputError(
            f"{file.location} holds the links of {given or database}, which is none of the inputs "
            f"({', '.join(language_of.values())}). If it is one of them, give --links LANG=PATH."
        )
    if (table.database or not given) and databases.get(lang, database) != database:
        raise InputError(
            f"{file.location} holds the links of {database}, but the {lang} input is a dump of "
            f"{databases[lang]}, whose page ids differ. Give that wiki's langlinks."
        )
    return lang


def _parse(
    table: SqlTable, lang: str, language_of: Mapping[str, str], batch: pa.RecordBatch
) -> pa.RecordBatch:
    page_at, code_at, title_at = map(table.columns.index, _COLUMNS)
    wanted = {f"'{code}'".encode(): other for code, other in language_of.items() if other != lang}
    rows: list[tuple[object, ...]] = []
    tallies: Counter[str] = Counter()
    for record in batch["record"]:
        line = record.as_py()
        tallies[_OPEN] += open_statements(line)
        tallies[_FOOTER] += line.startswith(FOOTER)
        try:
            for values in table.rows(line):
                if (other := wanted.get(values[code_at])) is None:
                    tallies["to_other_languages"] += 1
                    continue
                # A title cut inside a character then matches no page, and is counted as such.
                title = unquote(values[title_at]).decode(errors="replace")
                if "#" in title:
                    tallies["to_a_section"] += 1
                else:
                    rows.append(
                        (_LINK, 1, str(int(unquote(values[page_at]))), other, title_key(title))
                    )
        except ValueError as error:
            rows.append((_FAULT, 1, None, None, str(error)))
    rows += [(kind, times, None, None, None) for kind, times in tallies.items()]
    return batch_of_rows(rows, _ROWS)
