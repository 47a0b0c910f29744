"""A prepared corpus, as the trainer of a model sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.model.vocabulary import Vocabulary
from mlptm_spark.storage import schemas
from mlptm_spark.storage.frames import language_index
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.text.tokenizer import Tokenizer


class CorpusSize(NamedTuple):
    """Of the training split."""

    groups: int
    sides: int
    tokens: int


@dataclass(frozen=True)
class TrainingCorpus:
    spark: SparkSession | None  # None only for a kind that does not always need Spark
    output: Output
    tokenizer: Tokenizer

    @classmethod
    def open(cls, spark: SparkSession | None, path: str) -> Self:
        output = open_output(locate(spark, path), "corpus")
        return cls(spark, output, Tokenizer.from_record(output.manifest["tokenizer"]))

    @cached_property
    def word_table(self) -> pa.Table:
        """Its `vocabulary`, in the order of the words' indices."""
        order = [("lang", "ascending"), ("word_id", "ascending")]
        return self.output.table("vocabulary").sort_by(order)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_table(self.word_table, self.output.manifest["languages"])

    @property
    def frequencies(self) -> np.ndarray:
        """Each word's training tokens, by its index."""
        return np.asarray(self.word_table["count"].to_numpy())

    @property
    def token_total(self) -> int:
        return int(self.frequencies.sum())

    @property
    def groups(self) -> int:
        return int(self.output.manifest["counts"]["groups"][TRAIN])

    @property
    def size(self) -> CorpusSize:
        """From the manifest alone, so a run is planned before the vocabulary is read."""
        kept = [each["kept"] for each in self.output.manifest["counts"]["languages"].values()]
        sides = sum(each["articles"] - each["test_articles"] for each in kept)
        tokens = sum(each["tokens"] - each["test_tokens"] for each in kept)
        return CorpusSize(self.groups, sides, tokens)

    @property
    def has_counterparts(self) -> bool:
        return self.size.sides > self.groups

    @property
    def has_lines(self) -> bool:
        manifest = self.output.manifest
        return manifest["format_version"] > 1 and not manifest["settings"]["test_tokens"]

    def sides(self, column: str = "tokens") -> DataFrame:
        """A row for each training document: `group_id`, `language` (its place among the
        vocabulary's languages) and `tokens` (word ids, which count within the language)."""
        assert self.spark is not None
        documents = self.output.frame(self.spark, "documents", schemas.DOCUMENTS)
        language = language_index(self.vocabulary.languages)
        training = documents.where(F.col("split") == TRAIN)
        return training.select("group_id", language, F.col(column).alias("tokens"))
