"""The options of the kinds that Gibbs sampling trains.

`TrainSettings` inherits from all of these, so each check asks first which kind was chosen.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mlptm_spark.settings.base import AnyCase, Entries, Path, Usage, option
from mlptm_spark.settings.modelling import CommonTrainSettings

MAX_LEARNED_TOPICS = 5000  # merging weighs every pair
ENCODER = "encoder:"

Prior = Annotated[float, Field(ge=1e-6, le=1e6)]
Alpha = Annotated[
    Prior | None,
    Usage("A"),
    option(
        "the prior on a mixture, for each topic; for npsymcorrlda, its sum over all topics "
        "(default: learned)"
    ),
]
Beta = Annotated[
    Prior | None,
    Usage("B"),
    option("the prior on a topic's words, for each word (default: learned)"),
]
Dictionaries = Annotated[
    Entries,
    Usage("LANG-LANG=PATH", "files", repeats=True, keywords=(ENCODER,), output_kind="lexicon"),
    option(
        "what links languages whose documents have no counterparts: a file of word pairs or, "
        "without LANG-LANG, a folder written by lexicon, or encoder:NAME for a pretrained "
        "multilingual model (default for tiedlda: word pairs that the corpus itself suggests)"
    ),
]


class GibbsSettings(CommonTrainSettings):
    start_from: Annotated[Path | None, Usage("MODEL", "earlier")] = option(
        "start from this earlier model, and keep its topics and their ids", default=None
    )
    seed_words: Annotated[Path | None, Usage("FILE.toml", "files")] = option(
        "topics that you want: a table for each, named by its label, with a list of words for any "
        "of the languages",
        default=None,
    )
    runs: int | None = option(
        "train from this many seeds, start the model from their consensus, and give each topic its "
        "stability (default: 4 where that takes seconds, or with several --topics; otherwise 1)",
        default=None,
        ge=1,
        le=100,
    )
    alpha: Alpha = None
    beta: Beta = None
    replicas: Annotated[int | None, Usage("R")] = option(
        "the number of tasks that sample, each with one copy of the counts and its share of the "
        "partitions (default: one for each executor; with --partitions, one for every 8)",
        default=None,
        ge=1,
        le=100_000,
    )
    pilot_tokens: int | None = option(
        "burn in on at most about this many tokens; with 0, no phase takes a sample for the sake "
        "of speed (default: 30,000 for each topic, and at least 10 million)",
        default=None,
        ge=0,
        le=10**15,
    )
    sweeps_per_round: int | None = option(
        "the sweeps that a replica makes before it gets the others' counts (default: 1 to 10, by "
        "the phase and the number of replicas)",
        default=None,
        ge=1,
    )
    checkpoint_seconds: Annotated[float | None, Usage("SECONDS", "execution")] = option(
        "the seconds between checkpoints (default: 60, or more if writing one takes long)",
        default=None,
        ge=0,
    )
    skip_memory_check: Annotated[bool, Usage(role="execution")] = option(
        "train even if the job estimates that there is too little memory", default=False
    )
    dry_run: Annotated[bool, Usage(role="execution")] = option(
        "train nothing, but print the time and memory to expect, and the Spark settings to use; "
        "--output may then be left out",
        default=False,
    )
    executors: Annotated[int | None, Usage("N", "execution")] = option(
        "with --dry-run, plan for this many executors (default: those that the job has)",
        default=None,
        ge=1,
        le=100_000,
    )
    executor_cores: Annotated[int | None, Usage("N", "execution")] = option(
        "with --dry-run, plan for executors with this many cores (default: as the job's, or 8)",
        default=None,
        ge=1,
        le=1000,
    )

    @model_validator(mode="before")
    @classmethod
    def _let_dry_run_lack_output(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"output": "model"} | values if values.get("dry_run") is True else values

    @property
    def has_ties(self) -> bool:
        return self.kind == "tiedlda"

    @property
    def destination(self) -> str:
        return "" if self.dry_run else super().destination

    @model_validator(mode="after")
    def _check_dry_run(self) -> Self:
        if (self.executors or self.executor_cores) and not self.dry_run:
            raise ValueError(
                "--executors and --executor-cores only plan a --dry-run. "
                "To train on a cluster, give its size to spark-submit."
            )
        return self

    @model_validator(mode="after")
    def _check_runs(self) -> Self:
        if self.start_from and (self.runs or 1) > 1:
            raise ValueError("A run with --start-from keeps that model's topics. Leave out --runs.")
        if self.runs == 1 and len(self.topic_counts) > 1 and not self.start_from:
            raise ValueError("Choosing among several --topics needs --runs 2 or more.")
        return self

    @model_validator(mode="after")
    def _check_division(self) -> Self:
        if self.replicas and self.partitions and self.replicas > self.partitions:
            raise ValueError(
                f"--replicas {self.replicas} is above --partitions {self.partitions}, "
                "and each replica needs a partition."
            )
        if self.pilot_tokens and self.start_from:
            raise ValueError("A run with --start-from has no pilot. Leave out --pilot-tokens.")
        return self


class SwitchLdaSettings(GibbsSettings):
    eta: Annotated[Prior, Usage("E")] = option(
        "switchlda's prior on a topic's languages", default=1.0
    )


class CorrLdaSettings(GibbsSettings):
    pivot: Annotated[str | None, AnyCase, Usage("LANG")] = option(
        "the language whose topics the others copy, for corrlda", default=None
    )

    @model_validator(mode="after")
    def _check_pivot(self) -> Self:
        if self.kind == "corrlda" and not self.pivot:
            raise ValueError(
                "--kind corrlda needs --pivot LANG, the language that the others copy."
            )
        return self


class SymCorrLdaSettings(GibbsSettings):
    flags: Annotated[Literal["sampled", "lengths"], AnyCase] = option(
        "for the symmetric kinds: sampled learns how often each side of a group is the pivot, and "
        "lengths fixes that in proportion to the sides' lengths",
        default="sampled",
    )
    sigma: Annotated[Prior | None, Usage("S")] = option(
        "a symmetric model's prior on the choice of pivots (default: learned)", default=None
    )

    @model_validator(mode="after")
    def _check_sigma(self) -> Self:
        if self.sigma and self.flags == "lengths":
            raise ValueError("--sigma has no bearing on --flags lengths. Leave one out.")
        return self


class NpSymCorrLdaSettings(SymCorrLdaSettings):
    max_topics: Annotated[int, Usage("K")] = option(
        "the most topics that npsymcorrlda may reach", default=2000, ge=1, le=MAX_LEARNED_TOPICS
    )
    resolution: Annotated[float, Usage("R")] = option(
        "how fine npsymcorrlda's topics are; a larger value gives more topics",
        default=1.0,
        ge=1e-3,
        le=1e3,
    )
    gamma: Annotated[Prior | None, Usage("G")] = option(
        "a larger value makes npsymcorrlda's new topics likelier (default: learned)", default=None
    )

    @model_validator(mode="after")
    def _check_max_topics(self) -> Self:
        if self.kind == "npsymcorrlda" and self.topic_count > self.max_topics:
            if "topics" in self.model_fields_set:
                raise ValueError(f"--topics {self.topics} is above --max-topics {self.max_topics}.")
            object.__setattr__(self, "topics", self.max_topics)
        return self


class TiedLdaSettings(GibbsSettings):
    dictionary: Dictionaries = []
    tie_weight: Annotated[float, Usage("W")] = option(
        "how much a word's translations weigh in tiedlda, beside its own tokens",
        default=2.0,
        gt=0,
        le=20,
    )
    neighbours: int = option(
        "how many words with similar contexts tiedlda adds to each word's translations",
        default=4,
        ge=0,
        le=50,
    )


class AnyGibbsSettings(TiedLdaSettings, SwitchLdaSettings, CorrLdaSettings, NpSymCorrLdaSettings):
    """What the one trainer of all these kinds reads."""
