"""What the schedule for large corpora costs in perplexity, when it is forced on real text.

The topics are so few that each has about a million tokens, as with 1,000 topics on a billion.
The piloted runs also have the 8 replicas that a billion tokens have on one machine.
"""

from statistics import mean

from harness import arguments, show

import mlptm_spark as mlptm
from mlptm_spark.cli.session import session

TOKENS_PER_TOPIC = 1_000_000
PILOT_TOKENS_PER_TOPIC = 80_000
REPLICAS = 8


def main() -> None:
    parser = arguments(__doc__, "a folder with {train,test}.LANG.jsonl.gz")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    work = options.work / f"pilot-{options.data.name}"
    train, test = (
        {file.name.split(".")[1]: [str(file)] for file in options.data.glob(f"{split}.*.jsonl.gz")}
        for split in ("train", "test")
    )
    corpus = str(work / "corpus")
    with session() as spark:
        prepared = mlptm.prepare(
            spark, mlptm.PrepareSettings(input=train, output=corpus, overwrite=True)
        )
        tokens = sum(each["kept"]["tokens"] for each in prepared["counts"]["languages"].values())
        topics = max(2, round(tokens / TOKENS_PER_TOPIC))
        models = []
        for pilot_tokens in (0, PILOT_TOKENS_PER_TOPIC * topics):
            for seed in range(options.seeds):
                models.append(str(work / f"model-{pilot_tokens}-{seed}"))
                settings = mlptm.TrainSettings(
                    corpus=corpus,
                    output=models[-1],
                    topics=topics,
                    seed=seed,
                    pilot_tokens=pilot_tokens,
                    replicas=REPLICAS if pilot_tokens else None,
                    overwrite=True,
                )
                mlptm.train(spark, settings)
        result = mlptm.evaluate(spark, mlptm.EvaluateSettings(model=models, input=test))
    perplexities = [round(model["perplexity"]["all"]) for model in result["models"]]
    usual = perplexities[: options.seeds]
    piloted = perplexities[options.seeds :]
    cost = mean(piloted) / mean(usual) - 1
    show(options.data.name, tokens=tokens, topics=topics, usual=usual, piloted=piloted, cost=cost)


if __name__ == "__main__":
    main()
