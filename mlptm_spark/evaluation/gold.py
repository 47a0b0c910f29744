"""Reading the files of right answers that users give with --gold."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from mlptm_spark.errors import InputError
from mlptm_spark.readers.cell_parsing import cell_strings, parse_list_cell, strip_point_zero
from mlptm_spark.readers.column_names import pair_columns
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.rows import language_cell
from mlptm_spark.readers.small_tables import read_table
from mlptm_spark.readers.text_tables import TableRow, TableShape
from mlptm_spark.settings.base import AUTO, split_language
from mlptm_spark.settings.tables import is_table
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_files
from mlptm_spark.storage.locations import Location
from mlptm_spark.text.languages.detection import declared_language

log = logging.getLogger(__name__)

LanguageAndId = tuple[str | None, str]  # the language may be unknown
Pair = tuple[str, str]

_DELIMITERS = "\t;,| "
_GRADES = {"grade", "relevance", "rel", "score", "label", "correct", "is_match"}
_WRONG = re.compile(r"\s*(?:(?:0|-1)(?:[.,]0+)?|false)\s*", re.IGNORECASE)
# The names that a header may give to the query, the document and the grade.
_QREL_COLUMNS = (
    {"query", "query_id", "query-id", "qid", "topic", "topic_id"},
    {"document", "document_id", "doc", "doc_id", "docid", "docno", "corpus-id", "corpus_id"},
    _GRADES,
)


def read_pairs(file: Location, source_lang: str, target_lang: str) -> list[Pair]:
    """The pairs of a file with a source and a target in each row.

    A header may put them in any order, among other columns. A target cell may list several.
    A pair is left out if a grade beside it, such as 0, marks it as wrong.
    """

    def is_header(names: list[str]) -> bool:
        return pair_columns(names, source_lang, target_lang) is not None

    pairs: list[Pair] = []
    left_out: Counter[str] = Counter()
    for row in _rows(file, TableShape("a source and a target", is_header, 2, _DELIMITERS)):
        source, target = pair_columns(list(row.names), source_lang, target_lang) or (0, 1)
        unnamed = [] if row.names else cell_strings(list(row.cells[2:])) or []
        grades = unnamed + [str(cell) for name, cell in row.by_name().items() if name in _GRADES]
        sources = _values(file, row, source)
        targets = _values(file, row, target)
        if any(map(_WRONG.fullmatch, grades)):
            left_out["rows that a grade marks as wrong"] += 1
            continue
        if any(character.isalpha() for character in "".join(unnamed)):
            left_out["rows' text after the second field, since no header names it"] += 1
        pairs += product(sources, cell_strings(parse_list_cell(row.cells[target])) or targets)
    for what, count in left_out.items():
        log.warning("%s: left out %s %s", file, f"{count:,}", what)
    if not pairs:
        raise InputError(f"{file}: no pair is marked right.")
    return pairs


def read_qrels(spark: Session, paths: Sequence[str]) -> list[Pair]:
    """The pairs of a query and a relevant document, from trec_eval's format or a headed table."""
    wanted = "QUERY 0 DOCUMENT GRADE"
    shape = TableShape(wanted, lambda names: bool(_qrel_columns(names)), 4, "\t ;,")
    pairs = []
    for file in (file for path in paths for file in find_files(spark, path)):
        for row in _rows(file, shape):
            indices = _qrel_columns(row.names) or (0, 2, 3)
            query, document, grade = (_values(file, row, index)[0] for index in indices)
            grade = strip_point_zero(grade)
            has_more = not row.names and any(str(cell).strip() for cell in row.cells[4:])
            if has_more or not grade.removeprefix("-").isdecimal():
                shown = " ".join(map(str, row.cells))
                raise InputError(f"{file}, line {row.line}: {shown!r:.60} is not {wanted}.")
            if float(grade) > 0:
                pairs.append((query, document))
    if not pairs:
        raise InputError(f"{', '.join(paths)}: no document is marked relevant.")
    return pairs


def read_answers(
    spark: Session,
    entries: Sequence[str],
    options: ReadOptions,
    inputs: Mapping[str, Sequence[str]],
    languages: tuple[str, ...],
) -> dict[LanguageAndId, list[str]]:
    """Each document's gold labels or events, by its language and id.

    A file is a table with an id column and `options.extra_column`, or has lines of an id and its
    answers. Its language comes from an entry `LANG=PATH`, or from the job's `inputs` if it is one.
    Under `auto` it is that of the model's `languages` which the row declares. Otherwise it is None,
    and the answers hold for that id in any language.
    """
    paths = ((lang, path) for lang, own in inputs.items() for path in own if not is_table(path))
    given = {str(file): lang for lang, path in paths for file in find_files(spark, path)}
    answers: dict[LanguageAndId, list[str]] = {}
    for lang, path in map(split_language, entries):
        for file in find_files(spark, path):
            of_file = lang or given.get(str(file))
            for cell, identifier, values in _answers(file, options):
                own = declared_language(cell, languages) if of_file == AUTO else of_file
                answers.setdefault((own, identifier), []).extend(values)
    return answers


def _answers(file: Location, options: ReadOptions) -> Iterator[tuple[str, str, list[str]]]:
    """Each row's language cell, id and answers."""
    column = str(options.extra_column)
    id_columns = (options.id_column, "id", "source_id", "doc_id")

    def is_header(names: list[str]) -> bool:
        has_id = not set(id_columns).isdisjoint(names)
        return has_id and (column in names or (len(names) > 1 and names[0] in id_columns))

    shape = TableShape(f"an id and its {column}", is_header, 2, _DELIMITERS)
    for row in _rows(file, shape, options.encoding):
        id_index = next((row.names.index(name) for name in id_columns if name in row.names), 0)
        cells = [row.by_name()[column]] if column in row.names else row.cells[1:]
        if column not in row.names and sum(map(bool, row.names)) > 2:
            raise InputError(f"{file} has no column {column}, only {', '.join(row.names)}.")
        values = [cell_strings(parse_list_cell(cell)) for cell in cells]
        if None in values:
            raise InputError(f"{file}, line {row.line}: it needs an id and its {column}.")
        answers = [each for found in values for each in found or ()]
        yield (
            language_cell(row.by_name() if row.names else {}),
            _values(file, row, id_index)[0],
            answers,
        )


def _qrel_columns(names: Sequence[str]) -> tuple[int, ...] | None:
    """Where a header has the query, the document and the grade; None if it lacks one."""
    indices = [[index for index, name in enumerate(names) if name in own] for own in _QREL_COLUMNS]
    return tuple(found[0] for found in indices) if all(indices) else None


def _rows(file: Location, shape: TableShape, encoding: str | None = None) -> list[TableRow]:
    if not (rows := read_table(file, shape, encoding)):
        raise InputError(f"{file} is empty.")
    return rows


def _values(file: Location, row: TableRow, index: int) -> list[str]:
    """The values in a cell that must not be empty."""
    if not (values := cell_strings(row.cells[index])):
        field = row.names[index] if row.names else f"field {index + 1}"
        raise InputError(f"{file}, line {row.line}: {field} is empty. Fill it, or delete the row.")
    return values
