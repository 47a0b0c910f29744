"""Turn aligned articles into the benchmark corpus: fixed tokens that every sampler reads alike."""

import argparse
import json
from collections import Counter
from pathlib import Path

import regex
from data_files import LANGUAGES, read_documents, split_file, write_documents

MIN_DOCUMENTS = 3
MAX_DOCUMENT_SHARE = 0.25
URL = regex.compile(r"https?://\S+")
# The source lost its line breaks, which glued headings to the next word: "HistoryThe".
GLUED_WORDS = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
WORD = regex.compile(r"[\p{L}\p{M}]{2,}")


def tokenize(text: str) -> list[str]:
    return list(WORD.findall(GLUED_WORDS.sub(" ", URL.sub(" ", text)).lower()))


def choose_vocabulary(documents: list[list[str]]) -> set[str]:
    frequencies = Counter(word for tokens in documents for word in set(tokens))
    most = MAX_DOCUMENT_SHARE * len(documents)
    return {word for word, frequency in frequencies.items() if MIN_DOCUMENTS <= frequency <= most}


def build(articles: Path, output: Path, lang: str) -> dict[str, int]:
    """Writes one language's two files, and returns their counts."""
    counts = {}
    for split in ("train", "test"):
        documents = read_documents(split_file(articles, split, lang))
        texts = [tokenize(document["text"]) for document in documents]
        if split == "train":
            vocabulary = choose_vocabulary(texts)
            counts["words"] = len(vocabulary)
        texts = [[word for word in tokens if word in vocabulary] for tokens in texts]
        counts[f"{split}_tokens"] = sum(map(len, texts))
        rows = (
            {"id": document["id"], "lang": lang, "text": " ".join(tokens)}
            for document, tokens in zip(documents, texts, strict=True)
        )
        write_documents(split_file(output, split, lang), rows)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("articles", type=Path, help="a folder with {train,test}.{en,fr}.jsonl.gz")
    parser.add_argument("output", type=Path, help="a new folder, for files of the same names")
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} exists already")
    for lang in LANGUAGES:
        print(json.dumps({"lang": lang, **build(options.articles, options.output, lang)}))
