"""The settings of prepare, train, topics, infer, evaluate and run."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mlptm_spark.settings.base import (
    AUTO,
    STOPWORD_MODES,
    Destination,
    Entries,
    Inputs,
    Model,
    Path,
    ReadingSettings,
    Settings,
    Usage,
    option,
    same_code,
    split_language,
)

MAX_TOPICS = 65_535  # a token's topic is stored in 16 bits
_MAX_CANDIDATES = 50  # numbers of topics to choose among

LinkPaths = Annotated[
    Entries,
    Usage("PATH", "files", repeats=True),
    option(
        "which articles are counterparts: Wikimedia's langlinks, page_props or wb_items_per_site "
        "dumps, or your own table"
    ),
]
Align = Annotated[
    Literal["auto", "id", "links", "none"],
    option(
        "whether articles form groups by equal id, by links or not at all; auto takes links for "
        "Wikipedia's pages or if --links is your own table, and otherwise id, unless the texts so "
        "paired are unrelated"
    ),
]
MixtureMass = Annotated[
    float,
    Usage("F"),
    option("store only a mixture's largest topics, enough to cover this share of it", gt=0, le=1),
]
Restart = Annotated[bool, Usage(role="execution"), option("discard an unfinished run's checkpoint")]
ResultFolder = Annotated[
    Path | None, Usage("DIR", "destination"), option("also write the result to this folder")
]


class PrepareSettings(ReadingSettings):
    """Turn dumps or tables into a corpus of aligned, tokenized articles."""

    example = (
        "--input en=enwiki.xml.bz2 --input fr=frwiki.xml.bz2 --links frwiki-langlinks.sql.gz "
        "--test-fraction 0.05 --output corpus"
    )

    input: Inputs = Field(min_length=1)
    links: LinkPaths = []
    output: Annotated[Path, Usage("CORPUS", "destination")] = option("the folder to write")
    align: Align = "auto"
    languages: Annotated[Entries, Usage("LANG", repeats=True)] = option(
        "the languages to keep of auto=PATH (default: those of a hundredth of its documents)",
        default=[],
    )
    tokenizer: Literal["auto", "whitespace"] = option(
        "auto cleans the text, finds its words and folds their case; whitespace only splits it at "
        "spaces",
        default="auto",
    )
    tokenizer_rules: int | None = option(
        "the version of the rules that turn text into words, to match an older corpus (default: "
        "the newest)",
        default=None,
        ge=1,
    )
    stopwords: Annotated[
        Entries, Usage("default|none|LANG=FILE", "files", repeats=True, keywords=STOPWORD_MODES)
    ] = option("words to leave out; a file replaces that language's list", default=["default"])
    analyser: Literal["auto", "mecab", "icu"] = option(
        "what finds Japanese and Korean words; auto is mecab", default="auto"
    )
    keep_foreign: bool = option(
        "keep passages that are in another language than their document", default=False
    )
    keep_boilerplate: bool = option(
        "keep passages that many documents repeat, and the copies of a much repeated text",
        default=False,
    )
    stem: bool = option(
        "count the words that share a stem as one word, and show the commonest of them",
        default=False,
    )
    skip_disambiguation: bool = option("drop disambiguation pages", default=False)
    skip_stubs: bool = option("drop articles that are marked as stubs", default=False)
    sample: float = option(
        "keep this share of the groups, the same each time", default=1.0, gt=0, le=1
    )
    min_df: int = option("drop words that occur in fewer than N articles", default=3, ge=1)
    max_df: float | None = option(
        "drop words that occur in more than this share of the articles (default: 0.8, or 0.5 for "
        "a language without stop words, and words that documents on all subjects have)",
        default=None,
        gt=0,
        le=1,
    )
    max_words: int | None = option(
        "keep only the N most frequent words of each language", default=None, ge=1
    )
    min_tokens: int | None = option(
        "drop articles that have fewer than N tokens, not counting stop words (default: 1, or 5 "
        "for Wikipedia's pages)",
        default=None,
        ge=0,
    )
    min_languages: int | None = option(
        "drop groups that have fewer than N languages (default: 2, or 1 for a single input "
        "language and with --align none); 1 keeps the documents that have no counterpart",
        default=None,
        ge=1,
    )
    test_fraction: float = option(
        "the share of groups to withhold from training, for evaluate to test on",
        default=0.0,
        ge=0,
        lt=1,
    )
    # A fraction here. A corpus's column of this name holds the withheld word ids, and its manifest
    # counts them.
    test_tokens: float = option(
        "the share of each training article's tokens to withhold, for evaluate to test on",
        default=0.0,
        ge=0,
        lt=1,
    )

    @model_validator(mode="after")
    def _check_languages(self) -> Self:
        if set(STOPWORD_MODES) <= set(self.stopwords):
            raise ValueError("--stopwords cannot be both default and none.")
        if self.align == "none" and (self.min_languages or 1) > 1:
            raise ValueError(
                "With --align none a group has one language. Leave out --min-languages."
            )
        if AUTO in self.input:  # the job checks the rest when it knows the languages
            return self
        if self.languages:
            raise ValueError("--languages chooses among those of auto=PATH, and none is given.")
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
        return self


def _topic_counts(typed: Any) -> int | list[int]:
    """One number stays a number, and several become an ascending list."""
    entries = typed if isinstance(typed, Iterable) and not isinstance(typed, str) else [typed]
    numbers = set()
    for entry in entries:
        digits = str(entry).strip().removesuffix(".0").replace("_", "")
        if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= MAX_TOPICS):
            raise ValueError(
                f"it takes whole numbers from 1 to {MAX_TOPICS}, as in 10 20 40, not {entry!r}"
            )
        numbers.add(int(digits))
    if not 0 < len(numbers) <= _MAX_CANDIDATES:
        raise ValueError(f"it takes 1 to {_MAX_CANDIDATES} numbers")
    return sorted(numbers) if len(numbers) > 1 else numbers.pop()


class CommonTrainSettings(Settings):
    """The options of `train` that every kind of model has. A kind's own are a subclass."""

    example = "--corpus corpus --topics 200 --output model"
    shows_topics = True

    corpus: Annotated[Path, Usage("CORPUS", "earlier")] = option("a folder written by prepare")
    output: Annotated[Path, Usage("MODEL", "destination")] = option("the folder to write")
    kind: str
    topics: Annotated[int | list[int], BeforeValidator(_topic_counts), Usage("K", repeats=True)] = (
        option(
            "the number of topics, or several, of which the best is kept; a kind that learns the "
            "number starts from it; unless told, bitam has 5, and a small corpus gets fewer",
            default=100,
        )
    )
    sweeps: int | None = option(
        "the number of passes over the corpus or its sample, in all phases together (default: by "
        "the size of the corpus, and by whether the model has converged)",
        default=None,
        ge=1,
    )
    partitions: Annotated[int | None, Usage("P")] = option(
        "the number of parts of the corpus that are sampled at once (default: one for each core)",
        default=None,
        ge=1,
        le=100_000,
    )
    seed: Annotated[int, Usage("S")] = option("the random seed", default=0, ge=0)
    first_new_topic: Annotated[int, Usage("ID")] = option(
        "number new topics from this id upward; an earlier model's topics keep their ids",
        default=0,
        ge=0,
        le=1 << 30,
    )
    mixture_mass: MixtureMass = 0.99
    restart: Restart = False

    @property
    def topic_counts(self) -> list[int]:
        return self.topics if isinstance(self.topics, list) else [self.topics]

    @property
    def topic_count(self) -> int:
        """The largest, if there are several."""
        return self.topic_counts[-1]


class TopicsSettings(Settings):
    """Show each topic's label, top words and phrases, languages side by side."""

    example = "--model model"
    shows_topics = True

    model: Model
    top: int = option("the number of words to show for each topic and language", default=10, ge=1)
    output: ResultFolder = None


class InferSettings(ReadingSettings):
    """Give new documents their topic mixtures."""

    example = "--model model --input fr=news.jsonl --output mixtures"
    shows_topics = True

    model: Model
    input: Inputs = Field(min_length=1)
    output: Destination
    csv: bool = option(
        "also write documents.csv for a spreadsheet: a row a document, with the input's columns, "
        "its top topics and their labels",
        default=False,
    )
    mixture_mass: Annotated[float, Usage("F")] = option(
        "store only the topics that explain this share of a document's words; 1 stores all",
        default=0.99,
        gt=0,
        le=1,
    )


class EvaluateSettings(ReadingSettings):
    """Measure coherence, and the perplexity and counterpart MRR of withheld text."""

    example = "--model model --corpus corpus"

    model: Annotated[Entries, Usage("MODEL", "earlier", repeats=True)] = option(
        "folders written by train", min_length=1
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "earlier")] = option(
        "test on this corpus's withheld groups (default: the model's own corpus)", default=None
    )
    input: Inputs = {}
    links: LinkPaths = []
    align: Align = "auto"
    max_pairs: int = option(
        "for MRR, rank counterparts among at most N groups", default=1000, ge=2, le=10_000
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

    config: Annotated[Path, Usage("CONFIG.toml", "execution")] = option("the pipeline file")
    output: Annotated[Path | None, Usage("DIR", "destination")] = option(
        "the folder that gets a subfolder for each stage (default: output/NAME for NAME.toml)",
        default=None,
    )
    skip_report: bool = option("write no report of the model", default=False)
    restart: Restart = False
