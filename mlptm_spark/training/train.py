"""The `train` job: open the corpus, let the chosen kind of model train on it, and publish."""

import logging

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.engine.runner import Runner
from mlptm_spark.kinds import KINDS
from mlptm_spark.model.curation import Curation
from mlptm_spark.storage.drafts import job_output
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.storage.sharing import note_corpus
from mlptm_spark.text.terminal_tables import as_label
from mlptm_spark.training.placement import fits_in_one_task, with_whole_paths
from mlptm_spark.training.settings import TrainSettings
from mlptm_spark.training.warm_start.drift_text import drift_lines

log = logging.getLogger(__name__)


def train(runner: Runner, settings: TrainSettings) -> Manifest:
    """Write a model, resuming from a checkpoint if there is one, and return its manifest."""
    corpus = TrainingCorpus.open(runner, settings.corpus)
    if getattr(settings, "dry_run", False):  # only the Gibbs kinds have the option
        from mlptm_spark.training.planning.dry_run import estimate_run  # it loads numba

        return estimate_run(corpus, settings)
    if fits_in_one_task(corpus, settings):
        log.info("Training in one task on an executor")
        return runner.distribute([with_whole_paths(settings)]).map(_train_alone).collect()[0]
    with job_output(runner.spark, settings, "model") as draft:
        trained = KINDS[settings.kind].train(corpus, settings, draft)
        draft.write_table("vocabulary", corpus.word_table)
        if corpus.output.has("phrases"):
            draft.write_table("phrases", corpus.output.table("phrases"))
        words = len(corpus.vocabulary)
        counts = {"groups": corpus.groups, "tokens": corpus.token_total, "words": words}
        common = {
            "kind": settings.kind,
            "languages": list(corpus.vocabulary.languages),
            "tokenizer": corpus.tokenizer.record(),
            "topics": settings.topic_count,
            "next_topic": settings.first_new_topic + settings.topic_count,
            "corpus_counts": corpus.output.manifest["counts"],
        }
        if "fingerprint" not in trained:
            digests = [file.digest("sha256") for file in draft.folder.files()]
            common["fingerprint"] = fingerprint(common, trained, digests)
        note_corpus(locate(runner.spark, settings.output), corpus.output.folder)
        return draft.finish(common | trained | {"counts": counts | trained.get("counts", {})})


def _train_alone(settings: TrainSettings) -> Manifest:
    with LocalRunner() as runner:
        return train(runner, settings)


def summary(result: Manifest) -> str:
    if result.get("dry_run"):
        from mlptm_spark.training.planning import dry_run

        return dry_run.summary(result)
    counts = result["counts"]
    lines = [
        f"{result['kind']} with {result['topics']:,} topics in {', '.join(result['languages'])}, "
        f"from {counts['groups']:,} groups and {counts['tokens']:,} tokens.",
        *(_dictionary_lines(result["dictionary"]) if "dictionary" in result else []),
        *KINDS[result["kind"]].describe_training(result),
        *(drift_lines(result["drift"]) if result.get("drift") else []),
    ]
    seeded = Curation.of(result).seeded
    lines += [f"Topic {topic} is seeded as {name}." for name, topic in seeded.items()]
    return "\n".join(lines)


def _dictionary_lines(record: Manifest) -> list[str]:
    entries = ", ".join(f"{n:,} {as_label(name)}" for name, n in record["entries"].items() if n)
    shares = ", ".join(f"{share:.0%} of {lang}" for lang, share in record["coverage"].items())
    tests = (
        f"On withheld words, {' and '.join(each['languages'])} agree by {each['agreement']:.2f}."
        for each in record.get("linking", [])
    )
    return [f"Dictionary entries: {entries}.", f"Tokens that they cover: {shares}.", *tests]
