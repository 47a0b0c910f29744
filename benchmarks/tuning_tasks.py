"""`classify` on the tasks for choosing its weights: training articles that the model never saw."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scoring
from data_files import Document, write_documents
from four_languages import PARTNERS, articles, is_for_tuning, model_and_lexicon
from harness import arguments, show
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from tasks import DATA_HELP, Tasks

from mlptm_spark.cli.session import session

_CHARACTERS_PER_WORD = {"ja": 2}
_LABELS = 10
_PASSAGES = 4  # from each article
_PASSAGE_WORDS = (25, 200)


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[str]


class ClassifyingTask(NamedTuple):
    name: str
    lang: str  # of the test documents; the training documents are English
    train: Labelled
    test: Labelled


def held_out_pairs(data: Path, lang: str) -> list[tuple[Document, Document]]:
    """Each is an English article and its counterpart."""
    english = {each["id"]: each for each in articles(data, "en", (lang,))}
    return [(english[x["id"]], x) for x in articles(data, lang) if is_for_tuning(x)]


def passages(text: str, lang: str, words: int) -> list[str]:
    """The text, cut into pieces of about so many words."""
    if lang in _CHARACTERS_PER_WORD:
        step = words * _CHARACTERS_PER_WORD[lang]
        return [text[first : first + step] for first in range(0, len(text), step)]
    tokens = text.split()
    return [" ".join(tokens[first : first + words]) for first in range(0, len(tokens), words)]


def classifying_tasks(data: Path) -> Iterator[ClassifyingTask]:
    """Short and long passages. In a skewed task, the labels' shares differ from training's."""
    random = np.random.default_rng(0)
    for lang in (PARTNERS[0], PARTNERS[-1]):
        pairs = held_out_pairs(data, lang)
        labels = _labels([english for english, _ in pairs])
        common = [label for label, _ in Counter(labels).most_common(_LABELS)]
        in_training = random.random(len(pairs)) < 0.5
        kept_share = dict(
            zip(common, random.permutation(np.geomspace(0.1, 1, len(common))), strict=True)
        )
        for words in _PASSAGE_WORDS:
            for is_skewed in (False, True):
                train = Labelled([], [])
                test = Labelled([], [])
                for pair, label, trains in zip(pairs, labels, in_training, strict=True):
                    if label in common and (
                        trains or not is_skewed or random.random() < kept_share[label]
                    ):
                        text, own_lang = (
                            (pair[0]["text"], "en") if trains else (pair[1]["text"], lang)
                        )
                        own = passages(text, own_lang, words)[:_PASSAGES]
                        (train if trains else test).texts.extend(own)
                        (train if trains else test).labels.extend([label] * len(own))
                name = f"{lang}, {words} words" + ", skewed" * is_skewed
                yield ClassifyingTask(name, lang, train, test)


def _labels(english: list[Document]) -> list[str]:
    """The articles' own labels, or else clusters of their English words."""
    if "label" in english[0]:
        return [each["label"] for each in english]
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=3, stop_words="english")
    weights = vectorizer.fit_transform(each["text"] for each in english)
    vectors = normalize(TruncatedSVD(30, random_state=0).fit_transform(weights))
    return list(map(str, KMeans(_LABELS, n_init=10, random_state=0).fit_predict(vectors)))


def _written(file: Path, labelled: Labelled) -> Path:
    rows = enumerate(zip(*labelled, strict=True))
    write_documents(file, ({"id": str(n), "text": text, "label": x} for n, (text, x) in rows))
    return file


def main() -> None:
    options = arguments(__doc__, DATA_HELP).parse_args()
    with session() as spark:
        tasks = Tasks(spark, options.data, options.work)
        given = model_and_lexicon(tasks, for_tuning=True)
        for task in classifying_tasks(options.data):
            train = _written(options.work / "labelled.jsonl.gz", task.train)
            test = _written(options.work / "to-label.jsonl.gz", task.test)
            tasks.job("classify", "labels", train={"en": train}, input={task.lang: test}, **given)
            show(task.name, **scoring.score_classify(options.work / "labels", test))


if __name__ == "__main__":
    main()
