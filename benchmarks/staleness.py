"""What the kernel's streams cost in perplexity, against one stream, which is exact."""

from itertools import islice
from statistics import mean

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data_files import LANGUAGES
from harness import Bench, arguments, show

SWEEPS = 150


def perplexity(bench: Bench, seed: int, streams: int | None) -> float:
    _, current_counts = next(islice(bench.sweeps(seed, streams), SWEEPS - 1, None))
    counts = current_counts().toarray()
    vocabulary = bench.vocabulary()
    words, topics = np.nonzero(counts)
    table = {
        "lang": pa.array(LANGUAGES).take(vocabulary.language_of_index[words]),
        "word": vocabulary.words.take(words),
        "topic": topics,
        "count": counts[words, topics].astype(np.int64),
    }
    (bench.work / "sample").mkdir(exist_ok=True)
    pq.write_table(pa.table(table), bench.work / "sample/topic_words")
    return bench.score("sample")["perplexity"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    bench = Bench(options.data, options.work)
    bench.prepare()
    means = {}
    for name, streams in (("exact", 1), ("streams", None)):
        scores = [perplexity(bench, seed, streams) for seed in range(options.seeds)]
        means[name] = mean(scores)
        show(name, mean=means[name], perplexities=scores)
    show("cost", percent=100 * (means["streams"] / means["exact"] - 1))


if __name__ == "__main__":
    main()
