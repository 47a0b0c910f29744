"""TiedLDA's ties: to a word's translations, and to its *neighbours*: words of similar contexts."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from mlptm_spark.corpus.training_corpus import TrainingCorpus
from mlptm_spark.engine.runner import Runner
from mlptm_spark.errors import InputError
from mlptm_spark.model.dictionary_table import GIVEN, INDUCED, dictionary_table
from mlptm_spark.settings.gibbs import ENCODER, TiedLdaSettings
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.training.corpus_sample import examine_sample
from mlptm_spark.training.guidance.dictionary import Dictionary

log = logging.getLogger(__name__)

_SAMPLED_TOKENS = 5_000_000  # of each language, from which one task finds the neighbours
# Where a word's translations weigh 1, its neighbours weigh the odds that a token has none.
_NEIGHBOUR_WEIGHTS = (0.1, 3.0)  # the least and the most


@dataclass(frozen=True)
class WordTies:
    """Matrices are (word indices, word indices)."""

    dictionary: Dictionary
    neighbours: csr_array  # ones
    pseudo_counts: csr_array  # that each word gets by the topics of each other one
    # Further steps would fit a mixture to differences between topics that only one language has.
    inference_steps: ClassVar[int] = 3

    @classmethod
    def of(cls, settings: TiedLdaSettings, corpus: TrainingCorpus, runner: Runner) -> Self:
        dictionary, neighbours = _links_and_neighbours(settings, corpus, runner)
        links = dictionary.links
        # A common translation is the likelier, and one that many words share tells less of each.
        likelihoods = links @ diags_array(corpus.frequencies / np.maximum(links.sum(axis=0), 1))
        translations = _rows_scaled_to(likelihoods, np.minimum(links.sum(axis=1), 1))
        coverage = mean(dictionary.record["coverage"].values())
        weight = np.clip((1 - coverage) / max(coverage, 1e-9), *_NEIGHBOUR_WEIGHTS)
        shares = translations + _rows_scaled_to(neighbours, weight)
        sums = np.minimum(shares.sum(axis=1), 1) * settings.tie_weight * corpus.frequencies
        return cls(dictionary, neighbours, _rows_scaled_to(shares, sums).astype(np.float32))

    def save(self, draft: Draft, corpus: TrainingCorpus) -> Manifest:
        origin = INDUCED if "linking" in self.dictionary.record else GIVEN
        table = dictionary_table(corpus.vocabulary, self.dictionary.links, self.neighbours, origin)
        draft.write_table("dictionary", table)
        return {"dictionary": self.dictionary.record, "inference_steps": self.inference_steps}


def _rows_scaled_to(matrix: csr_array, sums: np.ndarray | float) -> csr_array:
    scales = sums / np.maximum(matrix.sum(axis=1), 1e-30)
    return csr_array(diags_array(scales) @ matrix).sorted_indices()


def _links_and_neighbours(
    settings: TiedLdaSettings, corpus: TrainingCorpus, runner: Runner
) -> tuple[Dictionary, csr_array]:
    vocabulary = corpus.vocabulary
    if len(vocabulary.languages) < 2 and not settings.dictionary:
        raise InputError(f"{corpus.output.folder} has one language. Leave out --kind tiedlda.")
    given = Dictionary.read(settings.dictionary, corpus) if settings.dictionary else None
    if given and not settings.neighbours:
        return given, csr_array(given.links.shape)
    from mlptm_spark.training.guidance.word_search import search_words  # loads slowly

    log.info("Finding words with similar contexts" if given else "Linking the languages")
    tokens = {x: corpus.frequencies[vocabulary.span(x)].sum() for x in vocabulary.languages}
    rates = {lang: _SAMPLED_TOKENS / own for lang, own in tokens.items()}
    links = given.links if given else None
    search = partial(search_words, vocabulary, links, settings.neighbours, runner.cluster.cores)
    found = examine_sample(corpus, runner, rates, search)
    if found.unlinked:
        raise _too_weak(found.unlinked, found.attempts, corpus)
    if given:
        return given, found.neighbours
    own = Dictionary.of(found.links, {"from_the_corpus": found.links.nnz // 2}, corpus)
    return replace(own, record=own.record | {"linking": found.attempts}), found.neighbours


def _too_weak(unlinked: list[str], attempts: list[Manifest], corpus: TrainingCorpus) -> InputError:
    from mlptm_spark.training.guidance.self_linking import LEAST_AGREEMENT, LEAST_ALIKE

    def cause(attempt: Manifest) -> str:
        languages = " and ".join(attempt["languages"])
        if (alike := attempt["alike_words"]) < LEAST_ALIKE:
            return f"{languages} have {alike} alike words, such as names, and need {LEAST_ALIKE}."
        return (
            f"{languages} seem to share too few subjects: their documents agree by "
            f"{attempt['agreement']:.2f}, and need {LEAST_AGREEMENT}."
        )

    return InputError(
        f"The text of {corpus.output.folder} does not link "
        f"{', '.join(unlinked)} to its other languages.",
        *(cause(each) for each in attempts if each["languages"][0] in unlinked),
        f"Give word pairs with --dictionary, or let a pretrained model make them with --dictionary "
        f"{ENCODER}NAME. Or leave the language out. For topics of one language each, add "
        "--kind bilda.",
    )
