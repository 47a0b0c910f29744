"""Reading and writing the data sets of docs/benchmark-data.md, without mlptm_spark."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "fr")

Document = dict[str, Any]


def split_file(folder: Path, split: str, lang: str) -> Path:
    return folder / f"{split}.{lang}.jsonl.gz"


def read_documents(file: Path) -> list[Document]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_documents(file: Path, documents: Iterable[Document]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(file, "wt", compresslevel=6, encoding="utf-8") as lines:
        for document in documents:
            print(json.dumps(document, ensure_ascii=False), file=lines)


def training_texts(folder: Path, lang: str) -> dict[str, str]:
    """The texts by id, in the order of the ids, which is the same in every language."""
    documents = read_documents(split_file(folder, "train", lang))
    return dict(sorted((str(document["id"]), document["text"]) for document in documents))
