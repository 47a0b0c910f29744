"""The task `search-mixed`, and its figures for any system's rankings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

from data_files import Document, read_documents

Rankings = Mapping[str, Sequence[str]]  # by query, the documents' ids


class MixedSearch(NamedTuple):
    documents: list[Document]
    queries: list[Document]
    answers: dict[str, Document]  # by query, the one relevant document

    @classmethod
    def read(cls, data: Path) -> Self:
        folder = data / "tasks/search-mixed"
        documents = [x for file in sorted(folder.glob("*.jsonl.gz")) for x in read_documents(file)]
        queries = [
            dict(zip(("id", "text"), line.split("\t"), strict=True), lang=file.suffixes[0][1:])
            for file in sorted(folder.glob("queries.*.tsv"))
            for line in file.read_text("utf-8").splitlines()
        ]
        by_id = {each["id"]: each for each in documents}
        qrels = map(str.split, (folder / "qrels.txt").read_text("utf-8").splitlines())
        return cls(documents, queries, {query: by_id[found] for query, _, found, _ in qrels})

    def cross_map(self, rankings: Rankings) -> float:
        """MAP of the queries whose answer is in another language."""
        crossing = [x for x in self.queries if x["lang"] != self.answers[x["id"]]["lang"]]
        return self._map(rankings, crossing)

    def show(self, name: str, rankings: Rankings) -> None:
        print(json.dumps({"run": name, "map": round(self.cross_map(rankings), 4)}))
        languages = {each["id"]: each["lang"] for each in self.documents}
        for lang in sorted(set(languages.values())):
            own = [query for query in self.queries if query["lang"] == lang]
            figures = {
                other: self._map(
                    rankings, [x for x in own if self.answers[x["id"]]["lang"] == other]
                )
                for other in sorted(set(languages.values()))
            }
            firsts = [first for x in own for first in rankings[x["id"]][:1]]
            figures["own_first"] = fmean(languages[first] == lang for first in firsts)
            rounded = {key: round(value, 3) for key, value in figures.items()}
            print(json.dumps({"run": f"{name}: {lang} queries", **rounded}), flush=True)

    def _map(self, rankings: Rankings, queries: Sequence[Document]) -> float:
        """With one relevant document, average precision is 1 over its rank."""
        return fmean(
            sum(
                1 / rank
                for rank, x in enumerate(rankings[query], 1)
                if x == self.answers[query]["id"]
            )
            for query in (each["id"] for each in queries)
        )
