"""Wikimedia's SQL dumps that say which pages belong together."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from mlptm_spark.engine.batches import Batches, batch_of_rows
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import TO_SECTION
from mlptm_spark.readers.links.rows import FAULT, LINK, LINK_ROWS, MEMBER, LinkRow, counted_rows
from mlptm_spark.readers.links.sql_dump import FOOTER, SqlTable, open_statements, unquote
from mlptm_spark.readers.records import read_records, shared_out
from mlptm_spark.readers.titles import title_key
from mlptm_spark.text.languages.codes import all_codes, code_of_database, wiki_code, wikipedia_of
from mlptm_spark.text.wiki.page_marks import DISAMBIGUATION

LANGLINKS = "langlinks"
PAGE_PROPS = "page_props"
ITEMS_PER_SITE = "wb_items_per_site"
UNCLOSED = "open_statements"  # a kind of row that counts the INSERTs opened, less those closed
FOOTERS = "footer"  # a kind of row that counts the lines that end a complete dump
# The three columns that are read: a page's or an item's id, the selector that tells whether the row
# is wanted, and the value.
_COLUMNS = {
    LANGLINKS: ("ll_from", "ll_lang", "ll_title"),
    PAGE_PROPS: ("pp_page", "pp_propname", "pp_value"),
    ITEMS_PER_SITE: ("ips_item_id", "ips_site_id", "ips_site_page"),
}
_MAX_SELECTORS = 4096  # more than Wikimedia has languages or sites


@dataclass(frozen=True)
class Wikis:
    """The input languages, with their databases where the dumps name them."""

    databases: Mapping[str, str | None]

    @classmethod
    def of(cls, stated: Mapping[str, str | None]) -> Self:
        """Dumps that all claim one wiki were put together by hand, and their claim says nothing."""
        names = list(stated.values())
        return cls({x: wiki if names.count(wiki) == 1 else None for x, wiki in stated.items()})

    def database(self, lang: str) -> str:
        return self.databases[lang] or wikipedia_of(lang)

    def language(self, code: str) -> str | None:
        by_code = {code_of_database(self.database(lang)): lang for lang in self.databases}
        return by_code.get(wiki_code(code))


@dataclass(frozen=True)
class SqlLinks:
    table: SqlTable
    kind: str  # LANGLINKS, PAGE_PROPS or ITEMS_PER_SITE
    lang: str | None  # whose page ids the table uses
    wikis: Wikis

    @classmethod
    def of(cls, file: InputFile, table: SqlTable, given: str | None, wikis: Wikis) -> Self:
        kinds = (kind for kind, columns in _COLUMNS.items() if set(columns) <= set(table.columns))
        if not (kind := next(kinds, None)):
            raise InputError(
                f"{file} holds the table {table.name}. --links takes a wiki's langlinks table, "
                f"such as frwiki-latest-langlinks.sql.gz, or {PAGE_PROPS} or {ITEMS_PER_SITE}."
            )
        lang = None if kind == ITEMS_PER_SITE else _language(file, table, given, wikis)
        return cls(table, kind, lang, wikis)

    def read(self, runner: Runner, file: InputFile) -> Batches:
        lines = read_records(runner, [file])
        if file.compression == "gz":
            lines = shared_out(lines, file.text_size)
        return lines.map(lambda own: batch_of_rows(self.parse(x[2] for x in own), LINK_ROWS))

    def parse(self, lines: Iterable[bytes]) -> Iterator[LinkRow]:
        number_at, selector_at, value_at = map(self.table.columns.index, _COLUMNS[self.kind])
        reader_of = lru_cache(_MAX_SELECTORS)(lambda selector: self._readers.get(unquote(selector)))
        counted = Counter[str]()
        unwanted = "other_properties" if self.kind == PAGE_PROPS else "to_other_languages"
        for line in lines:
            counted[UNCLOSED] += open_statements(line)
            counted[FOOTERS] += line.startswith(FOOTER)
            try:
                for values in self.table.rows(line):
                    if not (reader := reader_of(values[selector_at])):
                        counted[unwanted] += 1
                        continue
                    # A title cut inside a character then matches no page, and is counted as such.
                    value = unquote(values[value_at]).decode(errors="replace")
                    title, _, section = value.partition("#")
                    if section.strip():
                        counted[TO_SECTION] += 1
                    else:
                        yield reader(str(int(unquote(values[number_at]))), title)
            except ValueError as error:
                yield LinkRow(FAULT, key=str(error)[:200])
        yield from counted_rows(counted)

    @cached_property
    def _readers(self) -> dict[bytes, Callable[[str, str], LinkRow]]:
        """For each wanted value of the selector column, a function that builds the row."""
        own = self.lang
        readers = {}

        def link_to(lang: str) -> Callable[[str, str], LinkRow]:
            return lambda page, title: LinkRow(LINK, own, page, title_key(title), lang)

        def member_in(lang: str) -> Callable[[str, str], LinkRow]:
            return lambda item, title: LinkRow(MEMBER, lang, key=title_key(title), item=f"Q{item}")

        if self.kind == PAGE_PROPS:
            return {
                b"wikibase_item": lambda page, item: LinkRow(MEMBER, own, page, item=item.upper()),
                b"disambiguation": lambda page, _: LinkRow(DISAMBIGUATION, own, page),
            }
        for lang in self.wikis.databases.keys() - {own}:
            database = self.wikis.database(lang)
            if self.kind == ITEMS_PER_SITE:
                readers[database] = member_in(lang)
            else:
                readers |= dict.fromkeys(all_codes(code_of_database(database)), link_to(lang))
        return {selector.encode(): reader for selector, reader in readers.items()}


def _language(file: InputFile, table: SqlTable, given: str | None, wikis: Wikis) -> str:
    database = table.database or file.location.name.partition("-")[0]
    lang = given or wikis.language(code_of_database(database))
    if lang is None or lang not in wikis.databases:
        raise InputError(
            f"{file} holds the links of {given or database}, which is none of the inputs "
            f"({', '.join(wikis.databases)}). If it is one of them, give --links LANG=PATH."
        )
    if (table.database or not given) and (wikis.databases[lang] or database) != database:
        raise InputError(
            f"{file} holds the links of {database}, but the {lang} input is a dump of "
            f"{wikis.databases[lang]}, whose page ids differ. Give that wiki's {table.name}."
        )
    return lang
