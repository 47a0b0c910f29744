"""A row of any table as a document."""

import html
import re
from collections.abc import Mapping
from typing import Any

from mlptm_spark.readers.cell_parsing import as_id, cell_strings, joined_cell
from mlptm_spark.readers.formats.base import ARTICLE, INVALID, Page, ReadOptions
from mlptm_spark.text.languages import wiki_code

WIKI_COLUMNS = ("url", "revid")
LANGUAGE_COLUMNS = ("lang", "language")
_WIKIMEDIA_URL = re.compile(
    r"https?://([\w-]+)[\w.-]*\.(wi(?:ki(?:pedia|media|voyage|news|source|books|quote|versity)"
    r"|ktionary))\.org/"
)


def row_page(record: Mapping[str, Any], options: ReadOptions) -> Page:
    row = {name.strip().lower(): value for name, value in record.items()}
    if not (columns := options.columns_among(row)):
        return Page(INVALID, text=missing_columns(list(record), options))
    given, text = (row[name] for name in columns)
    if not (identifier := as_id(given)):
        return Page(INVALID, text=f"the id is {given!r:.60}, not a string or a whole number")
    if not isinstance(text, str | None):
        return Page(INVALID, text=f"the text of {identifier} is {text!r:.60}, not a string")
    if (values := cell_strings(row.get(options.extra_column or ""))) is None:
        cause = f"the {options.extra_column} of {identifier} is not a value or a list of values"
        return Page(INVALID, text=cause)
    for column in options.grouping_columns:
        if (cell := joined_cell(row.get(column))) is None:
            cause = f"the {column} of {identifier} is not a value or a list of values"
            return Page(INVALID, text=cause)
        values.append(cell)
    title = row.get(options.title_column)
    text = text or ""
    title = None if title is None else str(title)
    if "revid" in row:  # WikiExtractor's, which escapes what it writes
        text = html.unescape(text)
    url = row["url"].strip() if isinstance(row.get("url"), str) else None
    wiki = wiki_of_url(url or "")
    revid = as_id(row.get("revid")) or ""
    revision = int(revid) if revid.isdecimal() and len(revid) < 19 else 0
    from_wiki = "revid" in row or bool(wiki)
    page = Page(ARTICLE, identifier, title, text, revision, from_wiki, values, wiki)
    return page._replace(lang=language_cell(row), url=url)


def language_cell(row: Mapping[str, Any]) -> str:
    return next((row[x] for x in LANGUAGE_COLUMNS if isinstance(row.get(x), str)), "")


def missing_columns(names: list[str], options: ReadOptions) -> str:
    present = {name.strip().lower() for name in names}
    wanted = {options.id_column: "--id-column", options.text_column: "--text-column"}
    missing = {name: option for name, option in wanted.items() if name not in present}
    return (
        f"no {' or '.join(missing)} among the columns ({', '.join(names[:20])}). "
        f"Name the right one with {' and '.join(missing.values())}"
    )


def wiki_of_url(url: str) -> str | None:
    if not (site := _WIKIMEDIA_URL.match(url)):
        return None
    family = "wiki" if site[2] in ("wikipedia", "wikimedia") else site[2]
    return wiki_code(site[1]).replace("-", "_") + family
