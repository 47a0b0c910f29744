"""The documents of scale.py.

A document is 400 words: passages from the starts of four training articles. Documents made from the
same four are one event.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES, training_texts

ARTICLES_PER_EVENT = 4
PASSAGE_WORDS = 100
QUERIES = 1000
_ROW_GROUP = 5000
_SCHEMA = pa.schema({"id": pa.int64(), "event": pa.int64(), "text": pa.string()})


def write_collections(data: Path, folder: Path, size: int) -> None:
    """`pairs` has one document an event and language; `news` has events of any size."""
    random = np.random.default_rng(0)
    passages = {}
    for lang in LANGUAGES:
        texts = training_texts(data / "wikipedia/en-fr", lang).values()
        passages[lang] = [text.split()[: 2 * PASSAGE_WORDS] for text in texts]
    articles = random.integers(len(passages["en"]), size=(size, ARTICLES_PER_EVENT))
    news = np.repeat(np.arange(size), np.minimum(random.zipf(2.2, size), 100))[:size]
    in_french = random.random(size) < 0.5

    def write(name: str, lang: str, events: np.ndarray, length: int = PASSAGE_WORDS) -> None:
        own = passages[lang]
        slack = np.array([max(1, len(words) - length) for words in own])
        with pq.ParquetWriter(folder / f"{name}.{lang}.parquet", _SCHEMA) as writer:
            for first in range(0, len(events), _ROW_GROUP):
                group = events[first : first + _ROW_GROUP]
                chosen = articles[group]
                starts = random.integers(slack[chosen])
                texts = [
                    " ".join(" ".join(own[x][at : at + length]) for x, at in zip(*row, strict=True))
                    for row in zip(chosen.tolist(), starts.tolist(), strict=True)
                ]
                writer.write_table(
                    pa.table([first + np.arange(len(group)), group, texts], _SCHEMA.names)
                )

    for lang, in_language in zip(LANGUAGES, (~in_french, in_french), strict=True):
        write("pairs", lang, np.arange(size))
        write("news", lang, news[in_language])
    write("queries", "fr", np.arange(QUERIES), length=3)
