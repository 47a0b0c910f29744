"""The settings of the five applications."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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
    option,
)

SAME_ID = "same-id"
MOST_ANSWERS = 1000


Language = Annotated[str | None, AnyCase, Usage("LANG")]
OptionalModel = Annotated[Path | None, Usage("MODEL", "earlier")]
Gold = Annotated[Entries, Usage("PATH", "files", repeats=True)]
Top = Annotated[int, Field(ge=1, le=MOST_ANSWERS)]
Lexicons = Annotated[
    Entries,
    Usage("DIR", "earlier", repeats=True),
    option(
        "folders written by lexicon, which the method auto uses; one serves both directions of "
        "each pair that it has"
    ),
]


AllPairs = Annotated[
    bool,
    option("score every pair of documents, which is exact but slow for large collections"),
]


KnownIds = Annotated[
    Literal["auto", "replace", "add"],
    AnyCase,
    option(
        "whether a document with the language and id of an earlier one replaces it, or is added "
        "under a new id; auto replaces, but stops if such documents are mostly unrelated"
    ),
]


class LexiconSettings(Settings):
    """Rank the translations of words."""

    example = "--model model --corpus corpus --output lexicon"

    model: Model
    source: Language = option(
        "the language to translate from (default: every pair of the model's languages)",
        default=None,
    )
    target: Language = option("the language to translate into", default=None)
    output: Destination
    corpus: Annotated[Path | None, Usage("CORPUS", "earlier")] = option(
        "a prepared corpus, whose aligned articles give far better translations than topics alone",
        default=None,
    )
    words: Annotated[Path | None, Usage("FILE", "files")] = option(
        "the words to translate, one a line (default: the whole vocabulary)", default=None
    )
    top: Top = option("the number of translations to list for each word", default=10)
    method: Annotated[
        Literal["auto", "kl", "js", "tcos", "bc", "cue", "ti", "ti+cue", "basecos"], AnyCase
    ] = option("auto is the most accurate; the others are the papers' methods", default="auto")
    prune: Annotated[int | None, Usage("K")] = option(
        "compare two words only on the K likeliest topics of the source word", default=None, ge=1
    )
    gold: Gold = option("right answers: a word, a tab, a translation", default=[])

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if bool(self.source) != bool(self.target):
            raise ValueError("Give both --source and --target or, for all languages, neither.")
        if not self.source and (self.words or self.gold or self.method != "auto"):
            raise ValueError("--words, --gold and --method need --source and --target.")
        if self.source and self.source == self.target:
            raise ValueError(f"--source and --target are both {self.source}.")
        if self.method == "basecos" and not self.corpus:
            raise ValueError("--method basecos needs --corpus.")
        if self.prune and self.method in ("auto", "basecos"):
            raise ValueError(f"--prune is for the methods that use topics, not {self.method}.")
        return self


class MatchSettings(ReadingSettings):
    """Find each document's likeliest counterparts in other languages."""

    example = (
        "--model model --lexicon lexicon --source en=news.en.jsonl --target fr=news.fr.jsonl "
        "--output matches"
    )

    model: Model
    source: Inputs = option("the documents to find counterparts for", min_length=1)
    target: Inputs = option("the documents to look among", min_length=1)
    output: Destination
    lexicon: Lexicons = []
    top: Top = option("the number of candidates to list for each source document", default=10)
    method: Annotated[Literal["auto", "js", "cosine"], AnyCase] = option(
        "auto is the most accurate; js is the paper's method; cosine compares the model's vectors "
        "alone, such as lsi's",
        default="auto",
    )
    one_to_one: bool = option(
        "keep only pairs that are each other's best, and give each a confidence", default=False
    )
    min_confidence: float = option(
        "with --one-to-one, drop pairs whose confidence is lower", default=0.4, ge=0, le=1
    )
    all_pairs: AllPairs = False
    gold: Annotated[Entries, Usage("PATH", "files", repeats=True, keywords=(SAME_ID,))] = option(
        f"right answers: lines of a source id and a target id, or {SAME_ID} if "
        "counterparts share an id",
        default=[],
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
    clusters: int | None = option(
        "the number of clusters (default: chosen from the documents)", default=None, ge=1
    )
    method: Annotated[Literal["auto", "topics", "names", "topics+names"], AnyCase] = option(
        "auto suits any number of documents; the others are Vulić et al.'s methods", default="auto"
    )
    names_column: Annotated[Column | None, Usage("COLUMN")] = option(
        "the column that lists the people and places of each document (default: found in the text)",
        default=None,
    )
    start_from: Annotated[Path | None, Usage("DIR", "earlier")] = option(
        "an earlier output of cluster, whose events keep their numbers and documents", default=None
    )
    known_ids: KnownIds = "auto"
    all_pairs: AllPairs = False
    gold: Gold = option("right answers: tables with id and event", default=[])

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.start_from and (self.clusters or self.method != "auto"):
            raise ValueError("--start-from takes no --clusters or --method.")
        return self


class ClassifySettings(ReadingSettings):
    """Learn labels in one language, and give them to documents in another."""

    example = (
        "--model model --lexicon lexicon --train en=labelled.jsonl --input fr=news.fr.jsonl "
        "--output labels"
    )

    model: Annotated[Entries, Usage("MODEL", "earlier", repeats=True)] = option(
        "folders written by train; with several, a document's mixtures from all of them are joined",
        min_length=1,
    )
    train: Inputs = option("labelled documents", default={})
    classifier: Annotated[Path | None, Usage("DIR", "earlier")] = option(
        "an earlier output of classify, in place of --train", default=None
    )
    input: Inputs = option("the documents to label", default={})
    output: Destination
    lexicon: Lexicons = []
    label_column: Column = option(
        "the column that holds a document's label, or a list of labels", default="label"
    )
    method: Annotated[Literal["auto", "svm"], AnyCase] = option(
        "auto is the more accurate; the other is the paper's method", default="auto"
    )
    adapt: Annotated[Literal["auto", "on", "off"], AnyCase] = option(
        "whether to correct for a bias of the whole input toward some labels; the default means "
        "on, except with --method svm",
        default="auto",
    )
    gold: Gold = option("right answers: tables with id and label", default=[])

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.train) == bool(self.classifier):
            raise ValueError("Give either --train or --classifier.")
        if not self.input and (self.classifier or self.gold):
            raise ValueError("--input is required.")
        return self


class IndexSettings(ReadingSettings):
    """Store documents of any languages for searching, or add to and remove from such an index."""

    example = "--model model --lexicon lexicon --input auto=news.jsonl --output index"
    shows_topics = True

    model: OptionalModel = option("a folder written by train", default=None)
    lexicon: Lexicons = []
    input: Inputs = option(
        "the documents to add; each replaces any of the same language and id", default={}
    )
    output: Annotated[Path | None, Usage("INDEX", "destination")] = option(
        "the folder to write", default=None
    )
    update: Annotated[Path | None, Usage("INDEX", "destination")] = option(
        "an index to change, in place of --model, --lexicon and --output", default=None
    )
    remove: Annotated[Entries, Usage("FILE", "files", repeats=True)] = option(
        "with --update, the documents to remove: a language and an id a line", default=[]
    )
    known_ids: KnownIds = "auto"

    @property
    def destination(self) -> str:
        return self.update or super().destination

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.output) == bool(self.update):
            raise ValueError("Give either --output or --update.")
        if self.update and (self.model or self.lexicon):
            raise ValueError("--update takes no --model or --lexicon: the index holds its own.")
        if self.output and not (self.model and self.input):
            raise ValueError("A new index needs --model and --input.")
        if self.output and self.remove:
            raise ValueError("--remove needs --update.")
        return self


class SearchSettings(ReadingSettings):
    """Rank documents of any languages for queries in any."""

    example = "--index index --queries fr=queries.tsv --output results"

    model: OptionalModel = option("a folder written by train; --index needs none", default=None)
    query: Annotated[str | None, Usage("TEXT")] = option(
        "one query for --index, whose 10 best hits are printed unless --top is given", default=None
    )
    lang: Language = option(
        "the language of --query (default: any that it may be in)", default=None
    )
    queries: Inputs = option(
        "the queries: lines of an id, a tab and a text, or any table of documents", default={}
    )
    input: Inputs = option("the documents; they are saved as an index", default={})
    index: Annotated[Path | None, Usage("INDEX", "earlier")] = option(
        "an output of index or of search, in place of --input", default=None
    )
    output: Annotated[Path | None, Usage("DIR", "destination")] = option(
        "the folder to write (required, except with --query)", default=None
    )
    lexicon: Lexicons = []
    top: Top = option("the number of documents to list for each query", default=100)
    method: Annotated[Literal["auto", "basic", "unigram", "unigram-basic"], AnyCase] = option(
        "auto is the most accurate; the others are the paper's methods", default="auto"
    )
    gold: Gold = option("right answers, as trec_eval's qrels", default=[])

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if bool(self.input) == bool(self.index):
            raise ValueError("Give either --input or --index.")
        if self.query is not None:
            if self.input or self.queries or self.output or self.gold or self.method != "auto":
                raise ValueError(
                    "--query prints hits from an --index. For --input, --output, --gold or "
                    "--method, give --queries instead."
                )
            return self
        if not self.queries and (self.index or self.gold):
            raise ValueError("--queries is required, or --query for just one.")
        if self.lang:
            raise ValueError("--lang is for --query. Write --queries LANG=PATH.")
        if self.input and not self.model:
            raise ValueError("--model is required.")
        if not self.output:
            raise ValueError("--output is required.")
        return self
