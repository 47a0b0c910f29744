"""Results as trec_eval reads them, and their scores against its qrels."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlptm_spark.applications.common.collection import Collection, keys_of
from mlptm_spark.applications.common.document_names import (
    Key,
    document_names,
    loose_form,
    named_by,
    trec_names,
)
from mlptm_spark.applications.search.index_folder import StoredIndex
from mlptm_spark.applications.search.segments import Segment
from mlptm_spark.engine.batches import Batches, rows_of
from mlptm_spark.engine.runner import Runner
from mlptm_spark.evaluation.gold import Pair
from mlptm_spark.evaluation.grading import check_answers_exist, hit_ranks
from mlptm_spark.evaluation.metrics import retrieval_metrics
from mlptm_spark.storage.locations import Location

_COLUMNS = ("query_lang", "query_id", "doc_lang", "doc_id", "rank", "score")


class Run:
    """The names that the queries and the found documents have in a run file."""

    def __init__(
        self, results: Batches, queries: Sequence[Collection], index: StoredIndex, qrels: list[Pair]
    ) -> None:
        self._results = results
        self._qrels = qrels
        found = results.map(lambda own: set(own["doc_id"].to_pylist())).reduce(set.union)
        typed = {x for _, name in qrels for x in (name, name.partition(":")[2])}
        keys = (keys_of(queries), _keys_like(results.runner, index, found | typed))
        self._plain = [document_names(own) for own in keys]
        self._names = [trec_names(own) for own in self._plain]

    def write(self, file: Location, tag: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            with (local := Path(folder, file.name)).open("wb") as text:
                for query, document, rank, score in self._rows():
                    text.write(f"{query} Q0 {document} {rank} {score} {tag}\n".encode())
            file.move_from_local(local)

    def metrics(self, gold_paths: Sequence[str]) -> dict[str, float]:
        """MAP and interpolated precision. The qrels may spell an id as it is, or as the run."""
        typed = list(zip(*self._qrels, strict=True))
        queries, documents = map(named_by, typed, self._names, self._plain)
        check_answers_exist(set(typed[1]), documents, gold_paths)
        gold = sorted({(queries.get(x, x), documents.get(y, y)) for x, y in self._qrels})
        hits = hit_ranks((row[:3] for row in self._rows()), gold, gold_paths)
        relevant = Counter(query for query, _ in gold)
        return retrieval_metrics(list(hits.values()), [relevant[query] for query in hits])

    def _rows(self) -> Iterator[tuple[str, str, int, float]]:
        queries, documents = self._names
        for batch in self._results.stream():
            for row in rows_of(batch.sort_by([("query_id", "ascending")]), *_COLUMNS):
                yield queries[row[:2]], documents[row[2:4]], row[4], row[5]


def _keys_like(runner: Runner, index: StoredIndex, names: set[str]) -> list[Key]:
    """The documents that one of these names may mean, or be mistaken for."""
    wanted = runner.share(set(map(loose_form, names)))

    def keys(segment: Segment) -> list[Key]:
        return [(segment.lang, x) for x in segment.ids.to_pylist() if loose_form(x) in wanted.value]

    return index.distributed_segments(runner).flat_map(keys).collect()
