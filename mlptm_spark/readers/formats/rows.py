"""A row of any table as a document."""

import html
import re
import zlib
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from mlptm_spark.readers.cell_parsing import as_id, cell_strings, joined_cell
from mlptm_spark.readers.formats.base import ARTICLE, INVALID, Page, ReadOptions
from mlptm_spark.text.languages.codes import wiki_code

WIKI_COLUMNS = ("url", "revid")
LANGUAGE_COLUMNS = ("lang", "language")
ROW_PLACE = "mlptm row"  # a reader adds this column, as FILE:NUMBER, to rows that may lack an id
_ABSENT = object()
_LONGEST_CATEGORY = 60  # characters
_SITE = re.compile(r"https?://(?:[^/@]*@)?(?:www\.)?([^/?#\s]+)")
_WIKIMEDIA_URL = re.compile(
    r"https?://([\w-]+)[\w.-]*\.(wi(?:ki(?:pedia|media|voyage|news|source|books|quote|versity)"
    r"|ktionary))\.org/"
)


def row_page(record: Mapping[str, Any], options: ReadOptions) -> Page:
    row = {name.strip().lower(): value for name, value in record.items()}
    if not (columns := options.columns_among(row)):
        return Page(INVALID, text=missing_columns(list(record), options))
    id_column, text_columns = columns
    texts = [_cell(row, name) for name in text_columns]
    absent = sum(1 << place for place, cell in enumerate(texts) if cell is _ABSENT)
    paragraphs = [x for cell in texts for x in _items(cell) if x is not None and x is not _ABSENT]
    if odd := [x for x in paragraphs if not isinstance(x, str)]:
        whose = f" of {cell_of(row, id_column)}" if id_column else ""
        remedy = f"; name a field of it, as in {text_columns[0]}.FIELD" * isinstance(odd[0], dict)
        return Page(INVALID, text=f"the text{whose} is {odd[0]!r:.60}, not a string{remedy}")
    text = "\n".join(paragraphs)
    if id_column and not (ROW_PLACE in row and cell_of(row, id_column) is None):
        given = cell_of(row, id_column)
    elif ROW_PLACE in row:
        # The hash keeps today's export apart from yesterday's of the same name.
        given = f"{row[ROW_PLACE]}:{zlib.crc32(text.encode(errors='replace')):08x}"
    else:
        return Page(INVALID, text=f"no {options.id_column}, though the file's first row has one")
    if not (identifier := as_id(given)):
        return Page(INVALID, text=f"the id is {given!r:.60}, not a string or a whole number")
    if (values := cell_strings(cell_of(row, options.extra_column or ""))) is None:
        cause = f"the {options.extra_column} of {identifier} is not a value or a list of values"
        return Page(INVALID, text=cause)
    for column in options.grouping_columns:
        if (cell := joined_cell(cell_of(row, column))) is None:
            cause = f"the {column} of {identifier} is not a value or a list of values"
            return Page(INVALID, text=cause)
        values.append(cell)
    values += categories(row, options)
    if options.keeps_cells:
        values.append(to_json({x: y for x, y in record.items() if x != ROW_PLACE}).decode())
    title = cell_of(row, options.title_column)
    title = None if title is None else str(title)
    if "revid" in row:  # WikiExtractor's, which escapes what it writes
        text = html.unescape(text)
    url = row["url"].strip() if isinstance(row.get("url"), str) else None
    wiki = wiki_of_url(url or "")
    revid = as_id(row.get("revid")) or ""
    revision = int(revid) if revid.isdecimal() and len(revid) < 19 else 0
    from_wiki = "revid" in row or bool(wiki)
    page = Page(ARTICLE, identifier, title, text, revision, from_wiki, values, wiki)
    return page._replace(lang=language_cell(row), url=url, absent_texts=absent)


def categories(row: Mapping[str, Any], options: ReadOptions) -> list[str]:
    """Name, value, name, value: the other cells that could be a category, if the job keeps those.

    A web address stands for its site.
    """
    if not options.keeps_categories:
        return []
    used = (options.id_column, options.title_column, ROW_PLACE, "lang")
    skipped = {*used, *options.text_columns, *options.grouping_columns}
    found = []
    for name, cell in row.items():
        if name not in skipped and isinstance(cell, str | int | float) and cell == cell:
            text = (as_id(cell) or str(cell)).strip()
            if text := (site[1].lower() if (site := _SITE.match(text)) else text):
                found += [name, text[:_LONGEST_CATEGORY]]
    return found


def cell_of(row: Mapping[str, Any], name: str) -> Any:
    """`a.b` is the field `b` of the column `a`, or of each item of that. None if it is absent."""
    return None if (cell := _cell(row, name)) is _ABSENT else cell


def _cell(row: Mapping[str, Any], name: str) -> Any:
    if name in row or "." not in name:
        return row.get(name, _ABSENT)
    first, _, rest = name.partition(".")
    objects = (x for x in _items(row.get(first)) if isinstance(x, dict))
    cells = (_cell({key.strip().lower(): x[key] for key in x}, rest) for x in objects)
    if not (found := [cell for cell in cells if cell is not _ABSENT]):
        return _ABSENT
    return [x for cell in found for x in _items(cell)] if isinstance(row[first], list) else found[0]


def _items(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def language_cell(row: Mapping[str, Any]) -> str:
    cells = (row.get(name) for name in LANGUAGE_COLUMNS)
    return next((cell for cell in cells if cell and isinstance(cell, str)), "")


def missing_columns(names: list[str], options: ReadOptions) -> str:
    present = {name.strip().lower() for name in names}
    wanted = {} if options.may_lack_ids else {options.id_column: "--id-column"}
    wanted |= dict.fromkeys(options.text_columns, "--text-column")
    missing = {x: option for x, option in wanted.items() if x not in present}
    shown = ", ".join(name for name in names[:20] if name != ROW_PLACE)
    return (
        f"no {' or '.join(missing)} among the columns ({shown}). "
        f"Name the right one with {' and '.join(dict.fromkeys(missing.values()))}"
    )


def wiki_of_url(url: str) -> str | None:
    if not (site := _WIKIMEDIA_URL.match(url)):
        return None
    family = "wiki" if site[2] in ("wikipedia", "wikimedia") else site[2]
    return wiki_code(site[1]).replace("-", "_") + family
