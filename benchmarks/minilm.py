"""A neural peer, paraphrase-multilingual-MiniLM-L12-v2: its search accuracy and encoding speed.

It needs only sentence-transformers and pyarrow, so it may run in an environment of its own. It
encodes documents that scale.py has left in --work.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from mixed_search import MixedSearch
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODED = 2000  # documents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with tasks/")
    parser.add_argument("--work", type=Path, default=Path("output/benchmarks"))
    parser.add_argument("--documents", type=int, default=100_000, help="as given to scale.py")
    options = parser.parse_args()
    model = SentenceTransformer(MODEL, device="cpu")
    task = MixedSearch.read(options.data)
    queries, documents = (
        model.encode([each["text"] for each in own], normalize_embeddings=True)
        for own in (task.queries, task.documents)
    )
    rankings = {
        query["id"]: [task.documents[row]["id"] for row in order]
        for query, order in zip(task.queries, np.argsort(-queries @ documents.T), strict=True)
    }
    task.show("MiniLM", rankings)

    file = pq.ParquetFile(options.work / f"scale-{options.documents}/pairs.en.parquet")
    texts = next(file.iter_batches(ENCODED))["text"].to_pylist()
    started = time.perf_counter()
    model.encode(texts)
    speed = round(len(texts) / (time.perf_counter() - started), 1)
    figures = {"documents_per_second": speed, "tokens_read": model.max_seq_length}
    print(json.dumps({"run": "MiniLM: encoding", **figures}))


if __name__ == "__main__":
    main()
