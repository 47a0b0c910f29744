"""`cluster` at once and in batches, on training articles that the model never saw.

An event is a pair of counterparts, and its documents are passages from both articles.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from data_files import Document
from four_languages import PARTNERS, model_and_lexicon
from harness import arguments, show
from many_languages import BATCHES, clustered
from tasks import DATA_HELP, Tasks
from tuning_tasks import held_out_pairs, passages

from mlptm_spark.cli.session import session

_EVENTS = 120
_PASSAGE_WORDS = 200
_PASSAGES = (1, 2, 5)  # from each article, at most


def clustering_tasks(data: Path) -> Iterator[tuple[str, list[Document]]]:
    for partner in PARTNERS:
        pairs = held_out_pairs(data, partner)
        random.Random(0).shuffle(pairs)
        for count in _PASSAGES:
            documents = [
                {"lang": lang, "text": text, "event": article["id"]}
                for pair in pairs[:_EVENTS]
                for article, lang in zip(pair, ("en", partner), strict=True)
                for text in passages(article["text"], lang, _PASSAGE_WORDS)[:count]
            ]
            random.Random(0).shuffle(documents)
            yield f"{partner}, {count} passages", documents


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        given = model_and_lexicon(tasks, for_tuning=True)
        for name, documents in clustering_tasks(options.data):
            at_once, in_batches = (clustered(tasks, given, documents, x) for x in (1, BATCHES))
            show(name, f1=at_once["f1"], f1_in_batches=in_batches["f1"])


if __name__ == "__main__":
    main()
