"""`infer --csv`: a row for each document, with the input's columns and its top topics."""

import csv
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.errors import InputError
from mlptm_spark.readers.articles import Articles
from mlptm_spark.readers.formats.base import ARTICLE, OTHER_LANGUAGE
from mlptm_spark.text.spreadsheets import ENCODING, MOST_CHARACTERS, MOST_ROWS, as_cell

_TOPICS = 3
_RESULTS = [
    name + f"_{rank}" * (rank > 1)
    for rank in range(1, _TOPICS + 1)
    for name in ("topic", "label", "weight")
]


def require_room(articles: Articles) -> None:
    rows = sum(own["articles"] + own["duplicates"] for own in articles.counts.values())
    if (rows := rows + sum(articles.notes.get("other_languages", {}).values())) > MOST_ROWS:
        raise InputError(
            f"The input has {rows:,} documents, and a spreadsheet holds {MOST_ROWS:,}. "
            "Leave out --csv, or give less."
        )


def write_spreadsheet(
    articles: Articles, mixtures: Batches, labels: Mapping[int, str], file: Path
) -> dict[str, int]:
    """A document that has no topic keeps its row. Returns the manifest's counts."""
    tops = dict(mixtures.flat_map(_tops).collect())
    names = list(dict.fromkeys(articles.pages.flat_map(_column_names).collect()))
    taken = {*_RESULTS, "lang"}
    header = [kept_name(name, taken, names) for name in names]
    counts = Counter(rows=0, shortened_cells=0)
    with file.open("w", encoding=ENCODING, newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(as_cell, ["lang", *_RESULTS, *header]))
        for batch in articles.pages.stream():
            for key, cells in _documents(batch):
                found = [
                    x for k, share in tops.get(key, ()) for x in (k, labels[k], f"{share:.4f}")
                ]
                padded = found + [""] * (len(_RESULTS) - len(found))
                row = list(map(_text, [key[0], *padded, *map(cells.get, names)]))
                counts.update(rows=1, shortened_cells=sum(len(x) > MOST_CHARACTERS for x in row))
                writer.writerow(map(as_cell, row))
    return dict(counts)


def kept_name(name: str, results: set[str], names: list[str]) -> str:
    """An input's column that is named like a result becomes `input_NAME`."""
    if name.lower() not in results:
        return name
    while name.lower() in results or name in names:
        name = f"input_{name}"
    return name


def _tops(mixtures: pa.RecordBatch) -> Iterator[tuple[tuple[str, str], list[tuple[int, float]]]]:
    lists = (pc.list_slice(mixtures[x], 0, _TOPICS).to_pylist() for x in ("topics", "weights"))
    for key, *both in zip(rows_of(mixtures, "lang", "id"), *lists, strict=True):
        yield key, list(zip(*both, strict=True))


def _documents(pages: pa.RecordBatch) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """A document that is no table's row has only its id and title."""
    for kind, lang, identifier, title, values in rows_of(
        pages, "kind", "lang", "id", "title", "values"
    ):
        if kind in (ARTICLE, OTHER_LANGUAGE):
            is_row = values and values[-1].startswith('{"')
            cells = json.loads(values[-1]) if is_row else {"id": identifier, "title": title}
            yield (lang, identifier), cells


def _column_names(pages: pa.RecordBatch) -> list[str]:
    return list(dict.fromkeys(name for _, cells in _documents(pages) for name in cells))


def _text(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else str(cell)
