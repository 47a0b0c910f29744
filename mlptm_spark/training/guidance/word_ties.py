"""TiedLDA's ties: to a word's translations, and to its *neighbours*: words of similar contexts."""

import logging
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import mean
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Runner
from mlptm_spark.model.dictionary_table import dictionary_table
from mlptm_spark.settings.gibbs import TiedLdaSettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.corpus_sample import examine_sample
from mlptm_spark.training.guidance.dictionary import Dictionary

log = logging.getLogger(__name__)

_SAMPLED_TOKENS = 5_000_000  # of each language, from which one task finds the neighbours
_LEAST_LINKS = 50  # between two languages; fewer cannot lay their vectors over each other
# Where a word's translations weigh 1, its neighbours weigh the odds that a token has none.
_NEIGHBOUR_WEIGHTS = (0.1, 3.0)  # the least and the most
# Further steps would fit a mixture to differences between topics that only one language has.
_INFERENCE_STEPS = 3


@dataclass(frozen=True)
class WordTies:
    """Matrices are (word indices, word indices)."""

    dictionary: Dictionary
    neighbours: csr_array  # ones
    pseudo_counts: csr_array  # that each word gets by the topics of each other one

    @classmethod
    def of(cls, settings: TiedLdaSettings, corpus: TrainingCorpus, runner: Runner) -> Self:
        dictionary = Dictionary.read(settings.dictionary, corpus)
        links = dictionary.links
        neighbours = csr_array(links.shape)
        if settings.neighbours:
            log.info("Finding words with similar contexts")
            neighbours = _find_neighbours(links, corpus, runner, settings.neighbours)
        # A common translation is the likelier, and one that many words share tells less of each.
        likelihoods = links @ diags_array(corpus.frequencies / np.maximum(links.sum(axis=0), 1))
        translations = _rows_scaled_to(likelihoods, np.minimum(links.sum(axis=1), 1))
        coverage = mean(dictionary.record["coverage"].values())
        weight = np.clip((1 - coverage) / max(coverage, 1e-9), *_NEIGHBOUR_WEIGHTS)
        shares = translations + _rows_scaled_to(neighbours, weight)
        sums = np.minimum(shares.sum(axis=1), 1) * settings.tie_weight * corpus.frequencies
        return cls(dictionary, neighbours, _rows_scaled_to(shares, sums).astype(np.float32))

    def save(self, draft: Draft, corpus: TrainingCorpus) -> Manifest:
        table = dictionary_table(corpus.vocabulary, self.dictionary.links, self.neighbours)
        draft.write_table("dictionary", table)
        return {"dictionary": self.dictionary.record, "inference_steps": _INFERENCE_STEPS}


def _rows_scaled_to(matrix: csr_array, sums: np.ndarray | float) -> csr_array:
    scales = sums / np.maximum(matrix.sum(axis=1), 1e-30)
    return csr_array(diags_array(scales) @ matrix).sorted_indices()


def _find_neighbours(
    links: csr_array, corpus: TrainingCorpus, runner: Runner, top: int
) -> csr_array:
    vocabulary = corpus.vocabulary
    spans = {lang: vocabulary.span(lang) for lang in vocabulary.languages}
    rates = {x: _SAMPLED_TOKENS / corpus.frequencies[span].sum() for x, span in spans.items()}
    return examine_sample(corpus, runner, rates, partial(_neighbours, links, spans, top))


def _neighbours(
    links: csr_array, spans: dict[str, slice], top: int, documents: pa.Table
) -> csr_array:
    from mlptm_spark.training.guidance.word_contexts import (  # loads slowly
        context_vectors,
        nearest_words,
    )

    vectors = {}
    for lang, span in spans.items():
        tokens = documents.filter(pc.field("lang") == lang)["tokens"].combine_chunks()
        vectors[span.start] = context_vectors(tokens, span.stop - span.start)
    found = csr_array(links.shape)
    for pair in combinations(vectors, 2):
        rows, columns = (slice(start, start + len(vectors[start])) for start in pair)
        if (own := links[rows, columns]).nnz < _LEAST_LINKS:
            continue
        both = nearest_words(vectors[pair[0]], vectors[pair[1]], own, top)
        for matrix, (first_row, first_column) in zip(both, (pair, pair[::-1]), strict=True):
            cells = matrix.tocoo()
            places = (cells.row + first_row, cells.col + first_column)
            found += csr_array((cells.data, places), shape=links.shape)
    return found
