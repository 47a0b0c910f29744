"""The indexes of earlier formats, as today's `StoredIndex`. No other module knows of them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mlptm_spark.applications.search.collection_words import token_counts, words_table
from mlptm_spark.applications.search.index_folder import SegmentRecord, StoredIndex
from mlptm_spark.applications.search.segments import segment_rows
from mlptm_spark.engine.batches import as_batch
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import model_at
from mlptm_spark.model.encoder import require_mixtures
from mlptm_spark.model.lexicon_folder import lexicons_by_pair, pivots_of, read_translations
from mlptm_spark.model.model_folder import find_input
from mlptm_spark.storage.driver import session_with_jvm
from mlptm_spark.storage.outputs import Output, read_parts
from mlptm_spark.vectors.words import WordFrequencies

log = logging.getLogger(__name__)


def removed_ids(index: Output) -> dict[str, list[str]]:
    """An index of format 1 kept its removed documents, and listed them in a table."""
    files = {each["file"].rpartition("/")[2]: each["file"] for each in index.manifest["segments"]}
    removed = defaultdict(list)
    for row in index.table("removed").to_pylist() if index.has("removed") else ():
        removed[files[row["segment"]]].append(row["id"])
    return dict(removed)


def index_of_search(saved: Output, model: Output | None, lexicons: Sequence[Output]) -> StoredIndex:
    """An output of `search` of format 1 or 2 has the table `index`, with whole mixtures.

    It holds no model or lexicon, so those that are not given are found again.
    """
    model = model or _recorded(saved, "model")[0]
    by_pair = lexicons_by_pair(lexicons or _recorded(saved, "lexicon"))
    encoder = require_mixtures(model_at(model.folder)[0], "search")
    if not by_pair and len(encoder.vocabulary.languages) > 1:
        log.warning("%s has no lexicon, so queries are not translated", saved.folder)
    records = []
    tokens: dict[str, WordFrequencies] = {}
    for file in saved.files_of("index"):
        if len(part := as_batch(read_parts([file], ["lang", "words"]))):
            lang = part["lang"][0].as_py()
            own = token_counts(part)
            tokens[lang] = tokens[lang] + own if lang in tokens else own
            name = f"index/{file.name}"
            records.append(
                SegmentRecord(file=name, lang=lang, documents=len(part), tokens=int(own.total))
            )
    tables = (words_table(tokens), read_translations(by_pair), pivots_of(by_pair))
    convert = partial(_segment_rows, encoder.topic_ids)
    return StoredIndex(saved.folder, encoder, model, records, *tables, convert=convert)


def _segment_rows(topic_ids: np.ndarray, part: pa.Table) -> pa.RecordBatch:
    block = as_batch(part)
    mixtures = np.asarray(block["mixture"].flatten()).reshape(len(block), -1)
    return segment_rows(block["lang"][0].as_py(), block, mixtures, topic_ids)


def _recorded(saved: Output, setting: str) -> list[Output]:
    found = []
    for entry in saved.manifest["inputs"][setting]:
        if not (output := find_input(session_with_jvm(), saved, entry)):
            raise InputError(
                f"{saved.folder} was made with the {setting} {entry['path']}, which is gone or has "
                "changed. Give --model and --lexicon, or use mlptm index, which stores both."
            )
        found.append(output)
    return found
