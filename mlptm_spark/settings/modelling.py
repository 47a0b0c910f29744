"""The settings of the jobs that make and examine a model."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mlptm_spark.settings.base import (
    STOPWORD_MODES,
    Destination,
    Entries,
    Inputs,
    Model,
    Path,
    ReadingSettings,
    Settings,
    Usage,
    same_code,
    split_language,
)

MAX_TOPICS = 65_535  # a token's topic is stored in 16 bits
MAX_LEARNED_TOPICS = 5000  # merging weighs every pair
_KINDS_OF_SETTING = {
    "eta": ("switchlda",),
    "pivot": ("corrlda",),
    **dict.fromkeys(("sigma", "flags"), ("symcorrlda", "npsymcorrlda")),
    **dict.fromkeys(("gamma", "max_topics", "resolution"), ("npsymcorrlda",)),
}

Links = Annotated[
    Entries,
    Usage("PATH", "files", repeats=True),
    Field(description="langlinks, page_props or wb_items_per_site dumps, or your own table"),
]
Align = Annotated[
    Literal["auto", "id", "links"],
    Field(description="how articles form groups; auto takes links for dumps and id for tables"),
]
MixtureMass = Annotated[
    float,
    Usage("F"),
    Field(gt=0, le=1, description="a stored mixture lists topics up to this total weight"),
]
Prior = Annotated[float, Field(ge=1e-6, le=1e6)]
Restart = Annotated[
    bool, Usage(role="manner"), Field(description="discard an unfinished run's checkpoint")
]
ResultFolder = Annotated[
    Path | None, Usage("DIR", "destination"), Field(description="also keep the result here")
]


class PrepareSettings(ReadingSettings):
    """Turn dumps or tables into a corpus of aligned, tokenized articles."""

    input: Inputs = Field(min_length=1)
    links: Links = []
    output: Annotated[Path, Usage("CORPUS", "destination")] = Field(
        description="the folder to write"
    )
    align: Align = "auto"
    tokenizer: Literal["auto", "whitespace"] = Field(
        default="auto", description="auto finds and case-folds words; whitespace only splits"
    )
    tokenizer_rules: int | None = Field(
        default=None,
        ge=1,
        description="read text by the rules of an older corpus; without it, by the newest",
    )
    stopwords: Annotated[
        Entries, Usage("default|none|LANG=FILE", "files", repeats=True, keywords=STOPWORD_MODES)
    ] = Field(
        default=["default"], description="words to leave out; a file replaces that language's list"
    )
    stem: bool = Field(
        default=False, description="count a word's forms as one, shown as the commonest"
    )
    skip_disambiguation: bool = Field(default=False, description="drop disambiguation pages")
    skip_stubs: bool = Field(default=False, description="drop articles that are marked as stubs")
    sample: float = Field(
        default=1.0, gt=0, le=1, description="keep this share of the groups, the same each time"
    )
    min_df: int = Field(default=3, ge=1, description="drop words found in fewer articles")
    max_df: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="drop words found in a larger share of articles (0.8; 0.5 with no stop words)",
    )
    max_words: int | None = Field(
        default=None, ge=1, description="keep only each language's most frequent words"
    )
    min_tokens: int = Field(
        default=5, ge=0, description="drop articles with fewer words, stop words not counted"
    )
    min_languages: int | None = Field(
        default=None, ge=1, description="drop groups with fewer languages (2 if there are several)"
    )
    test_fraction: float = Field(
        default=0.0, ge=0, lt=1, description="the share of groups withheld for evaluate"
    )
    test_tokens: float = Field(
        default=0.0, ge=0, lt=1, description="the share of each training article's tokens withheld"
    )

    @model_validator(mode="after")
    def _check_languages(self) -> Self:
        if (self.min_languages or 1) > len(self.input):
            raise ValueError(
                f"--min-languages is more than the {len(self.input)} given by --input."
            )
        for entry in set(self.stopwords).difference(STOPWORD_MODES):
            if not any(same_code(split_language(entry)[0] or "", lang) for lang in self.input):
                raise ValueError(
                    f"--stopwords {entry}: give default, none, or LANG=FILE for one of "
                    f"{', '.join(self.input)}."
                )
        if set(STOPWORD_MODES) <= set(self.stopwords):
            raise ValueError("--stopwords cannot be both default and none.")
        return self


class TrainSettings(Settings):
    """Learn the topics that a corpus's languages share."""

    corpus: Annotated[Path, Usage("CORPUS", "output")] = Field(
        description="a folder written by prepare"
    )
    output: Annotated[Path, Usage("MODEL", "destination")] = Field(
        description="the folder to write"
    )
    kind: Literal["bilda", "mixlda", "switchlda", "corrlda", "symcorrlda", "npsymcorrlda"] = Field(
        default="bilda", description="the model; cilda is another name for bilda"
    )
    topics: Annotated[int, Usage("K")] = Field(
        default=100, ge=1, le=MAX_TOPICS, description="the number of topics; npsymcorrlda's start"
    )
    start_from: Annotated[Path | None, Usage("MODEL", "output")] = Field(
        default=None, description="go on from this model, keeping its topics and their ids"
    )
    first_new_topic: Annotated[int, Usage("ID")] = Field(
        default=0, ge=0, le=1 << 30, description="the least id for a topic that inherits none"
    )
    max_topics: Annotated[int, Usage("K")] = Field(
        default=2000, ge=1, le=MAX_LEARNED_TOPICS, description="npsymcorrlda never has more"
    )
    resolution: Annotated[float, Usage("R")] = Field(
        default=1.0, ge=1e-3, le=1e3, description="how fine npsymcorrlda's topics are"
    )
    pivot: Annotated[str | None, Usage("LANG")] = Field(
        default=None, description="the language whose topics the others copy, for corrlda"
    )
    flags: Literal["sampled", "lengths"] = Field(
        default="sampled", description="what a symmetric model's choice of pivots follows"
    )
    sweeps: int | None = Field(
        default=None, ge=1, description="passes over the corpus; without it, until converged"
    )
    alpha: Annotated[Prior | None, Usage("A")] = Field(
        default=None,
        description="the prior per topic (npsymcorrlda: over all topics); learned unless given",
    )
    beta: Annotated[Prior | None, Usage("B")] = Field(
        default=None, description="the prior per word; learned unless given"
    )
    gamma: Annotated[Prior | None, Usage("G")] = Field(
        default=None, description="npsymcorrlda's corpus-level concentration; learned unless given"
    )
    sigma: Annotated[Prior | None, Usage("S")] = Field(
        default=None, description="a symmetric model's prior on pivots; learned unless given"
    )
    eta: Annotated[Prior, Usage("E")] = Field(
        default=1.0, description="switchlda's prior on a topic's languages"
    )
    partitions: Annotated[int | None, Usage("P")] = Field(
        default=None, ge=1, le=100_000, description="parts sampled at once; without it, one a core"
    )
    sweeps_per_round: int | None = Field(
        default=None, ge=1, description="sweeps between synchronizations; follows --partitions"
    )
    seed: Annotated[int, Usage("S")] = Field(default=0, ge=0, description="the random seed")
    mixture_mass: MixtureMass = 0.99
    checkpoint_seconds: Annotated[float | None, Usage("SECONDS", "manner")] = Field(
        default=None, ge=0, description="between checkpoints; 60, or more if they take long"
    )
    skip_memory_check: Annotated[bool, Usage(role="manner")] = Field(
        default=False, description="train even if the estimated memory is not there"
    )
    restart: Restart = False

    @property
    def learns_sigma(self) -> bool:
        return self.sigma is None and self.flags == "sampled"

    @field_validator("kind", "pivot", "flags", mode="before")
    @classmethod
    def _ignore_case(cls, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        return "bilda" if name.lower() == "cilda" else name.lower()

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind == "corrlda" and not self.pivot:
            raise ValueError(
                "--kind corrlda needs --pivot LANG, the language that the others copy."
            )
        for name, kinds in _KINDS_OF_SETTING.items():
            if self.kind not in kinds and getattr(self, name) != self.default(name):
                option = name.replace("_", "-")
                raise ValueError(
                    f"--{option} is for --kind {' and '.join(kinds)}, not {self.kind}."
                )
        if self.sigma and self.flags == "lengths":
            raise ValueError("--sigma has no bearing on --flags lengths. Leave one out.")
        if self.kind == "npsymcorrlda" and self.topics > self.max_topics:
            if "topics" in self.model_fields_set:
                raise ValueError(f"--topics {self.topics} is above --max-topics {self.max_topics}.")
            object.__setattr__(self, "topics", self.max_topics)
        return self


class TopicsSettings(Settings):
    """Show each topic's top words, languages side by side."""

    model: Model
    top: int = Field(default=10, ge=1, description="words a topic and language")
    output: ResultFolder = None


class InferSettings(ReadingSettings):
    """Give new documents their topic mixtures."""

    model: Model
    input: Inputs = Field(min_length=1)
    output: Destination
    mixture_mass: MixtureMass = 0.99


class EvaluateSettings(ReadingSettings):
    """Measure held-out perplexity, coherence and counterpart MRR."""

    model: Annotated[Entries, Usage("MODEL", "output", repeats=True)] = Field(
        min_length=1, description="folders written by train"
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "output")] = Field(
        default=None, description="test on its withheld groups; without it, the model's own corpus"
    )
    input: Inputs = {}
    links: Links = []
    align: Align = "auto"
    max_pairs: int = Field(
        default=1000, ge=2, le=10_000, description="the most groups among which MRR ranks"
    )
    output: ResultFolder = None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if self.corpus and self.input:
            raise ValueError("Give --corpus or --input, not both.")
        return self


class RunSettings(Settings):
    """Run the stages of a pipeline file, skipping those that are up to date."""

    config: Annotated[Path, Usage("CONFIG.toml", "manner")] = Field(description="the pipeline file")
    output: Annotated[Path | None, Usage("DIR", "destination")] = Field(
        default=None, description="where the stages' folders go; without it, output/NAME"
    )
    skip_report: bool = Field(default=False, description="write no report of the model")
    restart: Restart = False
