"""Whether the topics of untidy text are fit to show, and a sheet for a blind reading of labels."""

import json
import random
from collections import Counter

from harness import arguments, mlptm, show

from mlptm_spark.text.stopwords import default_stopwords

TOPICS = 50
READ_TOPICS = 20


def main() -> None:
    parser = arguments(__doc__, "a folder of aligned documents, as LANG.jsonl")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    corpus = options.work / f"corpus-{options.data.name}"
    model = options.work / f"model-{options.data.name}"
    if not corpus.exists():
        inputs = [f"{file.stem}={file}" for file in sorted(options.data.glob("*.jsonl"))]
        show("prepare", seconds=mlptm("prepare", "--input", *inputs, "--output", corpus)[0])
    training = ("--topics", TOPICS, "--seed", options.seed, "--overwrite")
    mlptm("train", "--corpus", corpus, "--output", model, *training)
    topics = mlptm("topics", "--model", model)[1]["topics"]
    chooser = random.Random(options.seed)
    for lang in topics[0]["words"]:
        english = set(default_stopwords("en")).difference(default_stopwords(lang))
        lists = Counter(word for topic in topics for word in topic["words"][lang])
        show(lang, english=sorted(english & lists.keys()), most_lists=lists.most_common(3))
        read = chooser.sample(topics, READ_TOPICS)
        order = chooser.sample(range(READ_TOPICS), READ_TOPICS)
        sheet = {
            "words": dict(enumerate(" ".join(topic["spellings"][lang]) for topic in read)),
            "labels": [read[place]["labels"][lang] for place in order],
        }
        for name, content in (("sheet", sheet), ("answers", order)):
            text = json.dumps(content, ensure_ascii=False, indent=1)
            (options.work / f"{name}.{lang}.json").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
