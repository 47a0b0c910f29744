"""What an application knows besides its documents: models, and the lexicons induced from them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import pyarrow.compute as pc

from mlptm_spark.applications.common.collection import Collection
from mlptm_spark.applications.common.embedding import (
    IDF_PRIOR_DOCUMENTS,
    DocumentEmbedder,
    FeatureWeights,
)
from mlptm_spark.errors import InputError
from mlptm_spark.kinds.opening import open_model
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.lexicon_folder import LexiconsByPair, lexicons_by_pair, read_translations
from mlptm_spark.model.model_folder import require_made_with
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.vectors.translations import Translations
from mlptm_spark.vectors.words import WordFrequencies

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSet:
    """A job's models: one, or several for `classify`. All tokenize alike."""

    spark: Session
    models: Sequence[Encoder]
    outputs: Sequence[Output]  # the models' folders, in the same order

    @classmethod
    def open(cls, spark: Session, paths: Sequence[str], languages: Iterable[str]) -> Self:
        """Load the models, and check that each has all the `languages`."""
        models, outputs = zip(*(open_model(spark, path) for path in paths), strict=True)
        for model, path in zip(models, paths, strict=True):
            model.require_languages(languages, path)
            if model.tokenizer.as_configured() != models[0].tokenizer.as_configured():
                raise InputError(
                    f"The models {paths[0]} and {path} read text differently. "
                    "Train them on corpora with the same --tokenizer, --tokenizer-rules and "
                    "--stopwords."
                )
        return cls(spark, models, outputs)

    @property
    def languages(self) -> tuple[str, ...]:
        return self.models[0].vocabulary.languages

    @property
    def fingerprints(self) -> list[str]:
        return [output.manifest["fingerprint"] for output in self.outputs]

    def open_saved(self, path: str, folder_kind: str, exact_list: bool = False) -> Output:
        """Open a saved lexicon, index or classifier, and refuse one of another model.

        It must have been made with one of these models, or if `exact_list`, with exactly this list.
        """
        output = open_output(locate(self.spark, path), folder_kind)
        require_made_with(output, self.fingerprints, exact_list)
        return output

    def frequencies(self, lang: str, column: str = "count") -> WordFrequencies:
        """The first model's words, in order of id, with their frequencies in its training corpus.

        `column` is `count` for tokens, or `doc_count` for documents.
        """
        words = self.outputs[0].table("vocabulary").filter(pc.field("lang") == lang)
        words = words.sort_by("word_id")
        counts = words[column].to_numpy()
        total = counts.sum() if column == "count" else self.outputs[0].manifest["counts"]["groups"]
        return WordFrequencies(words["word"].combine_chunks(), counts, total)

    def lexicons(
        self, paths: Sequence[str], pairs: Iterable[Iterable[str]], narrow: bool = True
    ) -> LexiconsByPair:
        """The lexicon of each pair of languages. Warns of any of the `pairs` that they lack.

        If `narrow`, a lexicon of all pairs gives only what the languages of these pairs need.
        """
        wanted = set(map(frozenset, pairs))
        outputs = [self.open_saved(path, "lexicon") for path in paths]
        by_pair = lexicons_by_pair(outputs, set().union(*wanted) if narrow else None)
        for pair in sorted(sorted(pair) for pair in wanted - by_pair.keys() if len(pair) == 2):
            log.warning(
                "no --lexicon for %s and %s: only topics and shared spellings link them, which "
                "is less accurate. Make one with mlptm lexicon --corpus.",
                *pair,
            )
        return by_pair

    def translations(
        self, lexicons: Sequence[str], languages: set[str], narrow: bool = False
    ) -> dict[str, Translations]:
        """Each language's translations, into all others together."""
        rows = read_translations(self.lexicons(lexicons, product(languages, repeat=2), narrow))
        by_language = {x: rows.filter(pc.field("source_lang") == x) for x in sorted(languages)}
        words = self.models[0].vocabulary.words_of
        return {x: Translations.of(words(x), own) for x, own in by_language.items() if len(own)}

    def embedder(
        self,
        lexicons: Sequence[str] | None,
        collections: Sequence[Collection],
        feature_weights: FeatureWeights,
    ) -> DocumentEmbedder:
        """An embedder whose IDF comes from the collections, smoothed by the training corpus.

        `lexicons` is None for a method that uses none, which spares the warning about missing ones.
        """
        languages = {collection.lang for collection in collections}
        frequencies = {
            x: self.frequencies(x, "doc_count").scaled_to(IDF_PRIOR_DOCUMENTS) for x in languages
        }
        for collection in collections:
            frequencies[collection.lang] += collection.frequencies
        translations = {} if lexicons is None else self.translations(lexicons, languages, True)
        return DocumentEmbedder(self.models, frequencies, translations, feature_weights)
