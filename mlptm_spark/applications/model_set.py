"""What an application knows besides its documents: models, and the lexicons induced from them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from mlptm_spark.applications.collection import Collection
from mlptm_spark.errors import InputError
from mlptm_spark.kinds import open_model
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.model_folder import require_made_with
from mlptm_spark.similarity.documents import BACKGROUND, DocumentEmbedder, FeatureWeights
from mlptm_spark.similarity.translations import Translations
from mlptm_spark.similarity.words import WordFrequencies
from mlptm_spark.storage.locations import locate
from mlptm_spark.storage.outputs import Output, open_output

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSet:
    spark: SparkSession
    models: Sequence[Encoder]
    outputs: Sequence[Output]  # the models' folders

    @classmethod
    def open(cls, spark: SparkSession, paths: Sequence[str], languages: Iterable[str]) -> Self:
        models, outputs = zip(*(open_model(spark, path) for path in paths), strict=True)
        for model, path in zip(models, paths, strict=True):
            model.require_languages(languages, path)
            if model.tokenizer != models[0].tokenizer:
                raise InputError(
                    f"The models {paths[0]} and {path} read text differently. "
                    "Train them on corpora with the same --tokenizer, --tokenizer-rules and "
                    "--stopwords."
                )
        return cls(spark, models, outputs)

    @property
    def fingerprints(self) -> list[str]:
        return [output.manifest["fingerprint"] for output in self.outputs]

    def saved(self, path: str, kind: str, whole: bool = False) -> Output:
        """An output that was made with these models: with one of them, or the `whole` list."""
        output = open_output(locate(self.spark, path), kind)
        require_made_with(output, self.fingerprints, whole)
        return output

    def tally(self, lang: str, column: str = "count") -> WordFrequencies:
        """The training corpus's words by id, with their `count` or `doc_count`."""
        words = self.outputs[0].table("vocabulary").filter(pc.field("lang") == lang)
        words = words.sort_by("word_id")
        counts = words[column].to_numpy()
        total = counts.sum() if column == "count" else self.outputs[0].manifest["counts"]["groups"]
        return WordFrequencies(words["word"].combine_chunks(), counts, total)

    def translations(
        self, lexicons: Sequence[str], languages: set[str], among: set[str] | None = None
    ) -> dict[str, Translations]:
        """By the language that they start from. Says so where a pair of languages has none."""
        by_pair = {}
        for output in (self.saved(path, "lexicon") for path in lexicons):
            if not among or among.issuperset(output.manifest["languages"]):
                by_pair[frozenset(output.manifest["languages"])] = output
        for pair in combinations(sorted(languages), 2):
            if frozenset(pair) not in by_pair:
                log.warning(
                    "no --lexicon for %s and %s: only topics and shared spellings link them, which "
                    "is much less accurate. Make one with mlptm lexicon --corpus.",
                    *pair,
                )
        found = {}
        for lang in sorted(languages):
            if tables := [
                out.table("translations") for pair, out in by_pair.items() if lang in pair
            ]:
                pairs = pa.concat_tables(tables).filter(pc.field("source_lang") == lang)
                found[lang] = Translations.of(self.tally(lang).words, pairs)
        return found

    def space(
        self,
        lexicons: Sequence[str] | None,
        collections: Sequence[Collection],
        feature_weights: FeatureWeights,
    ) -> DocumentEmbedder:
        """A word's rarity is taken from the collections, and a little from the training corpus."""
        languages = {collection.lang for collection in collections}
        frequencies = {x: self.tally(x, "doc_count").out_of(BACKGROUND) for x in languages}
        for collection in collections:
            frequencies[collection.lang] += collection.frequencies
        translations = {} if lexicons is None else self.translations(lexicons, languages)
        return DocumentEmbedder(self.models, frequencies, translations, feature_weights)
