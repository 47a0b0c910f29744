"""The settings of the jobs that make and examine a model."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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
Restart = Annotated[
    bool, Usage(role="manner"), Field(description="discard an unfinished run's checkpoint")
]
ResultFolder = Annotated[
    Path | None, Usage("DIR", "destination"), Field(description="also keep the result here")
]


class PrepareSettings(ReadingSettings):
    """Turn dumps or tables into a corpus of aligned, tokenized articles."""

    example = (
        "--input en=enwiki.xml.bz2 --input fr=frwiki.xml.bz2 --links frwiki-langlinks.sql.gz "
        "--test-fraction 0.05 --output corpus"
    )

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


class CommonTrainSettings(Settings):
    """The options of `train` that every kind of model has. A kind's own are a subclass."""

    example = "--corpus corpus --topics 200 --output model"

    corpus: Annotated[Path, Usage("CORPUS", "output")] = Field(
        description="a folder written by prepare"
    )
    output: Annotated[Path, Usage("MODEL", "destination")] = Field(
        description="the folder to write"
    )
    kind: str
    topics: Annotated[int, Usage("K")] = Field(
        default=100,
        ge=1,
        le=MAX_TOPICS,
        description="the number of topics, or the first number where they are learned",
    )
    sweeps: int | None = Field(
        default=None, ge=1, description="passes over the corpus; without it, until converged"
    )
    partitions: Annotated[int | None, Usage("P")] = Field(
        default=None, ge=1, le=100_000, description="parts sampled at once; without it, one a core"
    )
    seed: Annotated[int, Usage("S")] = Field(default=0, ge=0, description="the random seed")
    mixture_mass: MixtureMass = 0.99
    restart: Restart = False


class TopicsSettings(Settings):
    """Show each topic's top words, languages side by side."""

    example = "--model model"

    model: Model
    top: int = Field(default=10, ge=1, description="words a topic and language")
    output: ResultFolder = None


class InferSettings(ReadingSettings):
    """Give new documents their topic mixtures."""

    example = "--model model --input fr=news.jsonl --output mixtures"

    model: Model
    input: Inputs = Field(min_length=1)
    output: Destination
    mixture_mass: MixtureMass = 0.99


class EvaluateSettings(ReadingSettings):
    """Measure held-out perplexity, coherence and counterpart MRR."""

    example = "--model model --corpus corpus"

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

    example = "conf/sample.toml --output output/sample"

    config: Annotated[Path, Usage("CONFIG.toml", "manner")] = Field(description="the pipeline file")
    output: Annotated[Path | None, Usage("DIR", "destination")] = Field(
        default=None, description="where the stages' folders go; without it, output/NAME"
    )
    skip_report: bool = Field(default=False, description="write no report of the model")
    restart: Restart = False
