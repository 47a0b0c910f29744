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
    Field(
        description="folders written by lexicon, which the method auto uses; one serves both "
        "directions of its pair"
    ),
]


class LexiconSettings(Settings):
    """Rank the translations of words."""

    example = "--model model --corpus corpus --source fr --target en --output lexicon"

    model: Model
    source: Language = Field(description="the language to translate from")
    target: Language = Field(description="the language to translate into")
    output: Destination
    corpus: Annotated[Path | None, Usage("CORPUS", "output")] = Field(
        default=None,
        description="a prepared corpus, whose aligned articles give far better translations than "
        "topics alone",
    )
    words: Annotated[Path | None, Usage("FILE", "files")] = Field(
        default=None,
        description="the words to translate, one a line (default: the whole vocabulary)",
    )
    top: Top = Field(default=10, description="the number of translations to list for each word")
    method: Annotated[
        Literal["auto", "kl", "js", "tcos", "bc", "cue", "ti", "ti+cue", "basecos"], AnyCase
    ] = Field(
        default="auto", description="auto is the most accurate; the others are the papers' methods"
    )
    prune: Annotated[int | None, Usage("K")] = Field(
        default=None,
        ge=1,
        description="compare two words only on the K likeliest topics of the source word",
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
    top: Top = Field(
        default=10, description="the number of candidates to list for each source document"
    )
    method: Annotated[Literal["auto", "js"], AnyCase] = Field(
        default="auto", description="auto is the more accurate; the other is the paper's method"
    )
    one_to_one: bool = Field(
        default=False,
        description="keep only pairs that are each other's best, and give each a confidence",
    )
    min_confidence: float = Field(
        default=0.4,
        ge=0,
        le=1,
        description="with --one-to-one, drop pairs whose confidence is lower",
    )
    gold: Annotated[Entries, Usage("PATH", "files", repeats=True, keywords=(SAME_ID,))] = Field(
        default=[],
        description=f"right answers: lines of a source id and a target id, or {SAME_ID} if "
        "counterparts share an id",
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
        default=None,
        ge=1,
        description="the number of clusters (default: chosen from the documents)",
    )
    method: Annotated[Literal["auto", "topics", "names", "topics+names"], AnyCase] = Field(
        default="auto", description="auto is the most accurate; the others are the paper's methods"
    )
    names_column: Annotated[Column | None, Usage("COLUMN")] = Field(
        default=None,
        description="the column that lists the people and places of each document (default: found"
        " in the text)",
    )
    gold: Gold = Field(default=[], description="right answers: tables with id and event")


class ClassifySettings(ReadingSettings):
    """Learn labels in one language, and give them to documents in another."""

    example = (
        "--model model --lexicon lexicon --train en=labelled.jsonl --input fr=news.fr.jsonl "
        "--output labels"
    )

    model: Annotated[Entries, Usage("MODEL", "output", repeats=True)] = Field(
        min_length=1,
        description="folders written by train; with several, a document's mixtures from all of "
        "them are joined",
    )
    train: Inputs = Field(default={}, description="labelled documents")
    classifier: Annotated[Path | None, Usage("DIR", "output")] = Field(
        default=None, description="an earlier output of classify, in place of --train"
    )
    input: Inputs = Field(default={}, description="the documents to label")
    output: Destination
    lexicon: Lexicons = []
    label_column: Column = Field(
        default="label", description="the column that holds a document's label, or a list of labels"
    )
    method: Annotated[Literal["auto", "svm"], AnyCase] = Field(
        default="auto", description="auto is the more accurate; the other is the paper's method"
    )
    adapt: Annotated[Literal["auto", "on", "off"], AnyCase] = Field(
        default="auto",
        description="whether to correct for a bias of the whole input toward some labels; auto "
        "does so with --method auto",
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
    queries: OneLanguage = Field(
        default={},
        description="the queries: lines of an id, a tab and a text, or any table of documents",
    )
    input: OneLanguage = Field(default={}, description="the documents; they are saved as an index")
    index: Annotated[Path | None, Usage("DIR", "output")] = Field(
        default=None, description="an earlier output of search, in place of --input"
    )
    output: Destination
    lexicon: Lexicons = []
    top: Top = Field(default=100, description="the number of documents to list for each query")
    method: Annotated[Literal["auto", "basic", "unigram", "unigram-basic"], AnyCase] = Field(
        default="auto", description="auto is the most accurate; the others are the paper's methods"
    )
    gold: Gold = Field(default=[], description="right answers, as trec_eval's qrels")

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.input) == bool(self.index):
            raise ValueError("Give either --input or --index.")
        if not self.queries and (self.index or self.gold):
            raise ValueError("--queries is required.")
        return self
