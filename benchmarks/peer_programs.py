"""The programs that a peer's user would write. Each imports only its peer."""

import gzip
import json
import re
import sys
from collections import defaultdict

_WORD = re.compile(r"[^\W\d_]{2,}")


def tomotopy_topics(topics: str, sweeps: str, stopwords: str, *files: str) -> None:
    """A pair of articles is one document."""
    import tomotopy

    dropped = set(stopwords.split())
    pairs: dict[str, list[str]] = defaultdict(list)
    for file in files:
        with gzip.open(file) as lines:
            for article in map(json.loads, lines):
                words = _WORD.findall(article["text"].lower())
                pairs[article["id"]] += [word for word in words if word not in dropped]
    model = tomotopy.LDAModel(k=int(topics), min_df=5, seed=0)
    for words in pairs.values():
        model.add_doc(words)
    model.train(int(sweeps), workers=0)
    for topic in range(model.k):
        print(*(word for word, _ in model.get_topic_words(topic)))
    print(model.num_words)


def tomotopy_rows(topics: str, sweeps: str, stopwords: str, file: str) -> None:
    """Each row's top topic, as the training left it."""
    import pandas
    import tomotopy

    dropped = set(stopwords.split())
    model = tomotopy.LDAModel(k=int(topics), min_df=3, seed=0)
    for text in pandas.read_parquet(file)["text"]:
        model.add_doc([word for word in _WORD.findall(text.lower()) if word not in dropped])
    model.train(int(sweeps), workers=0)
    print(len([document.get_topic_dist().argmax() for document in model.docs]))


def bm25s_index(file: str, folder: str) -> None:
    import bm25s

    with open(file, "rb") as lines:
        articles = list(map(json.loads, lines))
    index = bm25s.BM25()
    index.index(bm25s.tokenize([article["text"] for article in articles], stopwords="en"))
    index.save(folder, corpus=[article["id"] for article in articles])


def bm25s_query(folder: str, query: str) -> None:
    import bm25s

    index = bm25s.BM25.load(folder, mmap=True, load_corpus=True)
    print(index.retrieve(bm25s.tokenize(query, stopwords="en"), k=10))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
