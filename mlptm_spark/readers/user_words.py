"""A user's lists of words: stop words, and the words to translate."""

import logging
import re

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings
from mlptm_spark.readers.column_names import SOURCE, role_of
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableRow, TableShape
from mlptm_spark.storage.locations import Location

log = logging.getLogger(__name__)

WORD_COLUMNS = ("source_word", "word", "words", "term", "terms", "token", "tokens")
_STOPWORD_COLUMN = re.compile(r"stop[_ -]?words?|words?|terms?|tokens?")
_OTHER_COLUMN = re.compile(
    r"|lang(?:uage)?|count|freq(?:uency)?|rank|id|score|weight|pos|notes?|comments?|translation"
    r"|target|\w+_(?:word|lang|id|count)"
)
# Snowball's lists start a comment with a bar.
_COMMENT = re.compile(r"#.*|(?:^|\s)\|.*")
_FULL_WIDTH_SEPARATOR = re.compile(r"(?<=\w)[，、；]")  # alone on a line, it is a stop word
_QUOTED = re.compile(r"^[\[{(]?'(.+)'[\]})]?$")  # an item of a collection that Python printed


def read_stopwords(file: Location) -> list[str]:
    """Words between spaces, commas, semicolons or line breaks, or one column of a table."""
    rows = read_table(file, TableShape("a list of words", _is_stopword_header, 1, "\t"))
    lines = [_line_of_stopwords(file, row) for row in rows]
    lines = [words for words in lines if words]
    if len(lines) > 2 and len(lines[0]) > 1 and all(len(words) == 1 for words in lines[1:]):
        log.warning("%s: %r is taken for a title", file, " ".join(lines.pop(0)))
    if lines and len(lines[0]) == 1 and _STOPWORD_COLUMN.fullmatch(lines[0][0].lower()):
        log.info("%s: %r is taken for a header", file, lines.pop(0)[0])
    if not lines:
        log.warning("%s holds no stop word", file)
    return [word for words in lines for word in words]


def read_word_rows(file: Location, lang: str) -> list[list[str]]:
    """Each row's words. Where a header names the column of words, just that one."""

    def word_column(names: list[str]) -> int | None:
        roles = [role_of(name, lang, None) == SOURCE or name in WORD_COLUMNS for name in names]
        others = (name for name, is_word in zip(names, roles, strict=True) if not is_word)
        is_header = len(names) > 1 and sum(roles) == 1 and all(map(_OTHER_COLUMN.fullmatch, others))
        return roles.index(True) if is_header and sum(map(bool, names)) > 1 else None

    def is_header(names: list[str]) -> bool:
        # pandas heads its index with nothing, and a nameless column with 0.
        return word_column(names) is not None or names in (["source_word"], ["", "word"], ["", "0"])

    rows = []
    for row in read_table(file, TableShape("a word", is_header, 1, "\t;,|，、 ")):
        if row.names:
            column = word_column(list(row.names))
            rows.append(_words(file, row, [row.cells[-1 if column is None else column]]))
        else:
            rows.append(_words(file, row, list(row.cells)))
    if not any(rows):
        raise InputError(f"{file} is empty.")
    return [words for words in rows if words]


def _is_stopword_header(names: list[str]) -> bool:
    """Whether this row is the header of a table of stop words with several columns.

    A lone `word` may be a stop word, so it is a header only on the first line; see
    `read_stopwords`.
    """
    names = names[:1] + [name for name in names[1:] if name]  # pandas' index has no name
    others = [name for name in names if not _STOPWORD_COLUMN.fullmatch(name)]
    return (
        len(names) > 1
        and len(others) == len(names) - 1
        and all(map(_OTHER_COLUMN.fullmatch, others))
    )


def _line_of_stopwords(file: Location, row: TableRow) -> list[str]:
    named = [cell for name, cell in row.by_name().items() if _STOPWORD_COLUMN.fullmatch(name)]
    text = _COMMENT.sub("", " ".join(_words(file, row, named or list(row.cells))))
    words = re.findall(r'[^\s,;|"]+', _FULL_WIDTH_SEPARATOR.sub(" ", text))
    return [_QUOTED.sub(r"\1", word) for word in words]


def _words(file: Location, row: TableRow, cells: list[object]) -> list[str]:
    if (words := cell_strings(cells[0] if len(cells) == 1 else cells)) is None:
        raise InputError(f"{file}, row {row.line}: {cells!r:.60} is not a word.")
    return words
