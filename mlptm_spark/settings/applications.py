"""The settings of the five applications."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mlptm_spark.settings.base import (
    AnyCase,
    Column,
    Destination,
    Entries,
    Inputs,
    Model,
    Path,
    ReadingSettings,
    Settings,
    Usage,
)

SAME_ID = "same-id"
_MOST_ANSWERS = 1000


def _one_language(inputs: dict[str, list[str]]) -> dict[str, list[str]]:
    if len(inputs) > 1:
        raise ValueError(f"give one language, not {' and '.join(inputs)}")
    return inputs


OneLanguage = Annotated[Inputs, AfterValidator(_one_language)]
Language = Annotated[str, AnyCase, Usage("LANG")]
Gold = Annotated[Entries, Usage("PATH", "files", repeats=True)]
Top = Annotated[int, Field(ge=1, le=_MOST_ANSWERS)]
Lexicons = Annotated[
    Entries,
    Usage("DIR", "output", repeats=True),
    Field(description="outputs of lexicon, for the method auto; one serves both directions"),
]


class LexiconSettings(Settings):
    """Rank the translations of words."""

    example = "--model model --corpus corpus --source fr --target en --output lexicon"

    model: Model
    source: Language = Field(description="the language to translate from")
    target: Language = Field(description="the language to translate into")
    output: Destination
    corpus: Annotated[Path | None, Usage("CORPUS", "output")] = Field(
        default=None, description="aligned documents, which give far better translations"
    )
    words: Annotated[Path | None, Usage("FILE", "files")] = Field(
        default=None, description="the words, one a line; without it, the whole vocabulary"
    )
    top: Top = Field(default=10, description="translations a word")
    method: Annotated[
        Literal["auto", "kl", "js", "tcos", "bc", "cue", "ti", "ti+cue", "basecos"], AnyCase
    ] = Field(default="auto", description="ours, or one of the papers'")
    prune: Annotated[int | None, Usage("K")] = Field(
        default=None, ge=1, description="compare on the source word's K likeliest topics only"
    )
    gold: Gold = Field(default=[], description="right answers: a word, a tab, a translation")

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.source == self.target:
            raise ValueError(f"--source and --target are both {self.source}.")
        if self.method == "basecos" and not self.corpus:
            raise ValueError("--method basecos needs --corpus.")
        if self.prune and self.method in ("auto", "basecos"):
            raise ValueError(f"--prune is for the methods that use topics, not {self.method}.")
        return self


class MatchSettings(ReadingSettings):
    """Find each document's likeliest counterparts in another language."""

    example = (
        "--model model --lexicon lexicon --source en=news.en.jsonl --target fr=news.fr.jsonl "
        "--output matches"
    )

    model: Model
    source: OneLanguage = Field(min_length=1, description="the documents to find counterparts for")
    target: OneLanguage = Field(min_length=1, description="the documents to look among")
    output: Destination
    lexicon: Lexicons = []
    top: Top = Field(default=10, description="counterparts a document")
    method: Annotated[Literal["auto", "js"], AnyCase] = Field(
        default="auto", description="ours, or the paper's"
    )
    one_to_one: bool = Field(
        default=False, description="keep only pairs that are each other's best, with confidence"
    )
    min_confidence: float = Field(
        default=0.4, ge=0, le=1, description="the least confidence of a one-to-one pair"
    )
    gold: Annotated[Entries, Usage("PATH", "files", repeats=True, keywords=(SAME_ID,))] = Field(
        default=[], description=f"right answers: a source id, a tab, a target id; or {SAME_ID}"
    )

    @model_validator(mode="after")
    def _check_confidence(self) -> Self:
        if not self.one_to_one and self.min_confidence != self.default("min_confidence"):
            raise ValueError("--min-confidence needs --one-to-one.")
        return self


class ClusterSettings(ReadingSettings):
    """Group news in several languages into events."""

    example = (
        "--model model --lexicon lexicon --input en=news.en.jsonl --input fr=news.fr.jsonl "
        "--output events"
    )

    model: Model
    input: Inputs = Field(min_length=1)
    output: Destination
    lexicon: Lexicons = []
    clusters: int | None = Field(
        default=None, ge=1, description="their number; chosen unless given"
    )
    method: Annotated[Literal["auto", "topics", "names", "topics+names"], AnyCase] = Field(
        default="auto", description="ours, or one of the paper's"
    )
    names_column: Annotated[Column | None, Usage("COLUMN")] = Field(
        default=None, description="each document's names; without it, they are found in the text"
    )
    gold: Gold = Field(default=[], description="right answers: tables with id and event")


class ClassifySettings(ReadingSettings):
    """Learn labels in one language, and give them to documents in another."""

    example = (
        "--model model --lexicon lexicon --train en=labelled.jsonl --input fr=news.fr.jsonl "
        "--output labels"
    )

    model: Annotated[Entries, Usage("MODEL", "output", repeats=True)] = Field(
        min_length=1, description="folders written by train; several give topic smoothing"
    )
    train: Inputs = Field(default={}, description="labelled documents")
    classifier: Annotated[Path | None, Usage("DIR", "output")] = Field(
        default=None, description="an earlier output of classify, in place of --train"
    )
    input: Inputs = Field(default={}, description="the documents to label")
    output: Destination
    lexicon: Lexicons = []
    label_column: Column = Field(default="label", description="holds a label, or a list of them")
    method: Annotated[Literal["auto", "svm"], AnyCase] = Field(
        default="auto", description="ours, or the paper's"
    )
    adapt: Annotated[Literal["auto", "on", "off"], AnyCase] = Field(
        default="auto", description="adjust to the input as a whole; auto does for the method auto"
    )
    gold: Gold = Field(default=[], description="right answers: tables with id and label")

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.train) == bool(self.classifier):
            raise ValueError("Give either --train or --classifier.")
        if not self.input and (self.classifier or self.gold):
            raise ValueError("--input is required.")
        return self


class SearchSettings(ReadingSettings):
    """Rank documents in one language for queries in another."""

    example = (
        "--model model --lexicon lexicon --queries fr=queries.tsv --input en=news.en.jsonl "
        "--output results"
    )

    model: Model
    queries: OneLanguage = Field(default={}, description="a TSV of id and text, or any table")
    input: OneLanguage = Field(default={}, description="the documents; they are saved as an index")
    index: Annotated[Path | None, Usage("DIR", "output")] = Field(
        default=None, description="an earlier output of search, in place of --input"
    )
    output: Destination
    lexicon: Lexicons = []
    top: Top = Field(default=100, description="documents a query")
    method: Annotated[Literal["auto", "basic", "unigram", "unigram-basic"], AnyCase] = Field(
        default="auto", description="ours, or one of the paper's"
    )
    gold: Gold = Field(default=[], description="right answers, as trec_eval's qrels")

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.input) == bool(self.index):
            raise ValueError("Give either --input or --index.")
        if not self.queries and (self.index or self.gold):
            raise ValueError("--queries is required.")
        return self
