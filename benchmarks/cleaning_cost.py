"""The time of `prepare`, and the coherence of the topics. Run it with and without --code."""

from harness import arguments, mlptm, parse_with_training_options, show


def main() -> None:
    parser = arguments(__doc__, "a folder with train.LANG.jsonl.gz; further options go to train")
    options, of_train = parse_with_training_options(parser)
    inputs = [f"{file.name.split('.')[1]}={file}" for file in sorted(options.data.glob("train.*"))]
    corpus = options.work / "corpus"
    model = options.work / "model"
    seconds, _ = mlptm("prepare", "--input", *inputs, "--output", corpus, "--overwrite")
    mlptm("train", "--corpus", corpus, "--output", model, "--overwrite", *of_train)
    (figures,) = mlptm("evaluate", "--model", model)[1]["models"]
    show(options.data.name, prepare_seconds=seconds, **figures["coherence"])


if __name__ == "__main__":
    main()
