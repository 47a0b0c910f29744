"""Reading an application's documents, into blocks that a task can hold."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from operator import add
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import Batches, by_key, hashes, only, rows_of, with_columns
from mlptm_spark.engine.runner import Dataset, Runner, Shared, Value, union
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.readers.articles import Articles, read_articles
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.settings.base import AUTO
from mlptm_spark.vectors.words import WordFrequencies, count_words

log = logging.getLogger(__name__)

# A block has about so many documents or tokens, whichever limit comes first.
BLOCK_DOCUMENTS = 10_000
BLOCK_TOKENS = 3_000_000
AnyEncoder = TypeVar("AnyEncoder", bound=Encoder)

# With at most this many documents, it is no error if the model knows none of their words.
_FEW_DOCUMENTS = 3
# `words` holds the tokens, joined by spaces. `values` is the extra column: labels, or names.
BLOCK_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "title", "words", "text")),
        ("values", pa.list_(pa.string())),
    ]
)


@dataclass(frozen=True)
class Collection:
    """One language's documents, tokenized and cached."""

    lang: str
    blocks: Dataset[tuple[int, pa.RecordBatch]]  # each after its number; none is empty
    counts: dict[str, Any]  # the manifest's `counts`: how many documents were read and usable
    sizes: dict[int, int]  # documents by block number, in order
    frequencies: WordFrequencies  # document frequencies

    def each_block(self, function: Callable[[str, pa.RecordBatch], Value]) -> Dataset[Value]:
        """The function gets the language and a block."""
        lang = self.lang
        return self.blocks.map(lambda numbered: function(lang, numbered[1]))

    def rows(self) -> Batches:
        """The blocks, with the further column `lang`."""
        return self.each_block(lambda lang, x: with_columns(x, lang=pa.repeat(lang, len(x))))

    @staticmethod
    def total_counts(collections: "Sequence[Collection]") -> dict[str, Any]:
        """The counts of several languages as one collection's, with their own as `languages`."""
        languages = {each.lang: each.counts for each in collections}
        totals = {
            name: sum(counts.get(name, 0) for counts in languages.values())
            for name in ("documents", "without_known_words")
        }
        read = sum((Counter(counts["read"]) for counts in languages.values()), Counter[str]())
        first = collections[0].counts
        return first | totals | {"read": first["read"] | read, "languages": languages}


def keys_of(collections: Iterable[Collection]) -> list[tuple[str, str]]:
    """Each document's language and id, on the driver."""
    rows = union(each.rows() for each in collections)
    return rows.flat_map(lambda batch: rows_of(batch, "lang", "id")).collect()


class _Statistics(NamedTuple):
    """What one pass learns about a block. Those of several blocks add up."""

    sizes: dict[int, int]
    frequencies: WordFrequencies
    unknown_documents: int  # how many have no word that the model knows
    example_ids: list[str]  # the smallest id of such a document; empty if there is none
    with_extra: int  # how many documents have something in the extra column

    def __add__(self, other: Self) -> "_Statistics":  # type: ignore[override]
        return _Statistics(
            self.sizes | other.sizes,
            self.frequencies + other.frequencies,
            self.unknown_documents + other.unknown_documents,
            sorted(self.example_ids + other.example_ids)[:1],
            self.with_extra + other.with_extra,
        )


def read_collections(
    runner: Runner,
    inputs: Mapping[str, Sequence[str]],
    model: Shared[AnyEncoder],
    options: ReadOptions,
    block_scale: int = 1,
) -> dict[str, Collection]:
    """Read each language's files, and refuse those of which the model knows nothing.

    Blocks are `block_scale` times their usual size.
    """
    articles = read_for_model(runner, inputs, model.value, options)
    return collections_of(articles, inputs, model, block_scale)


def read_for_model(
    runner: Runner,
    inputs: Mapping[str, Sequence[str]],
    model: Encoder,
    options: ReadOptions,
) -> Articles:
    """Text is tokenized as the model's training text was, except that numbers are kept."""
    tokenizer = replace(model.tokenizer, keeps_numbers=True)
    if options.for_searching or options.queries:
        tokenizer = tokenizer.for_searching()
    return read_articles(runner, inputs, tokenizer, options)


def collections_of(
    articles: Articles,
    inputs: Mapping[str, Sequence[str]],
    model: Shared[AnyEncoder],
    block_scale: int = 1,
) -> dict[str, Collection]:
    options = articles.formats[0].options
    collections = {}
    for lang, read in articles.counts.items():
        count = _block_count(read["articles"], read["tokens"] - read["stop_words_and_numbers"])
        blocks = _blocks(articles.batches, lang, ceil(count / block_scale), BLOCK_COLUMNS)
        stats = blocks.map(partial(_statistics, model, lang)).reduce(add)
        paths = [*inputs.get(lang, []), *inputs.get(AUTO, [])]
        # Under `auto`, one of the languages may well have just a few odd documents.
        may_fail = lang in inputs or (len(articles.counts) == 1 and not options.queries)
        may_fail &= bool(len(stats.frequencies.words)) or not options.may_keep_none
        _check_known(stats, lang, paths, read["articles"], may_fail)
        counts = {
            "documents": read["articles"],
            "without_known_words": stats.unknown_documents,
            "read": dict(read),
            **articles.notes,
        }
        if options.extra_column:
            counts["without_column"] = read["articles"] - stats.with_extra
            if lang in inputs:
                _check_column([counts], options.extra_column, paths)
        sizes = dict(sorted(stats.sizes.items()))
        collections[lang] = Collection(lang, blocks, counts, sizes, stats.frequencies)
    found = [each.counts for lang, each in collections.items() if lang not in inputs]
    if options.extra_column and found:  # under `auto`, a whole language may well lack it
        _check_column(found, options.extra_column, inputs[AUTO])
    return collections


def collection_of_rows(
    rows: Batches, lang: str, size: int, tokens: int, columns: pa.Schema, model: Shared[AnyEncoder]
) -> Collection:
    """From `size` tokenized documents of this language, which have at least `BLOCK_COLUMNS`."""
    blocks = _blocks(rows, lang, _block_count(size, tokens), columns)
    stats = blocks.map(partial(_statistics, model, lang)).reduce(add)
    sizes = dict(sorted(stats.sizes.items()))
    return Collection(lang, blocks, {"documents": size}, sizes, stats.frequencies)


def _block_count(documents: int, tokens: int) -> int:
    return ceil(max(documents / BLOCK_DOCUMENTS, tokens / BLOCK_TOKENS))


def _blocks(
    documents: Batches, lang: str, count: int, columns: pa.Schema
) -> Dataset[tuple[int, pa.RecordBatch]]:
    """One language's documents in up to `count` blocks, assigned and ordered by a hash.

    So the start of any block is a random sample, however the files were ordered. The hash includes
    the language: otherwise counterparts that share an id would be sampled together.
    """

    def ordered(placed: tuple[int, list[pa.RecordBatch]]) -> Iterator[tuple[int, pa.RecordBatch]]:
        number, (block,) = placed
        if len(block):
            yield number, block.take(np.argsort(hashes(block, "lang", "id"))).select(columns.names)

    own = documents.map(partial(only, lang=lang))
    blocks = by_key(own, columns.append(pa.field("lang", pa.string())), ["lang", "id"], count)
    return blocks.by_place().flat_map(ordered).keep()


def _statistics(
    model: Shared[AnyEncoder], lang: str, numbered: tuple[int, pa.RecordBatch]
) -> _Statistics:
    number, block = numbered
    counts = count_words(block["words"])
    known = counts.matrix @ (model.value.vocabulary.find(lang, counts.columns) >= 0)
    unknown = block["id"].filter(known == 0)
    example_ids = [pc.min(unknown).as_py()] if len(unknown) else []
    with_extra = np.count_nonzero(block["values"].value_lengths())
    frequencies = WordFrequencies.of_documents(counts)
    return _Statistics(
        {number: len(block)}, frequencies, len(unknown), example_ids, int(with_extra)
    )


def _check_column(counts: Sequence[Mapping[str, Any]], column: str, paths: Sequence[str]) -> None:
    documents = sum(each["documents"] for each in counts)
    missing = sum(each["without_column"] for each in counts)
    if missing == documents:
        raise InputError(f"{', '.join(paths)}: no document has anything in a column {column}.")
    if missing:
        log.warning("%s of %s documents have no %s", f"{missing:,}", f"{documents:,}", column)


def _check_known(
    stats: _Statistics, lang: str, paths: Sequence[str], documents: int, may_fail: bool
) -> None:
    # A lone query may well be a name that no topic has.
    is_excused = documents <= _FEW_DOCUMENTS and len(stats.frequencies.words)
    if may_fail and stats.unknown_documents == documents and not is_excused:
        raise InputError(
            f"{lang}={', '.join(paths)}: none of the {documents:,} documents has a word that the "
            "model knows. Check the language and the text column."
        )
    if stats.unknown_documents:
        log.warning(
            "%s of %s %s documents, such as %r, have no word that the model knows",
            *(f"{stats.unknown_documents:,}", f"{documents:,}", lang, stats.example_ids[0]),
        )
