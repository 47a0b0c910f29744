"""The similarities of two words' topics in Vulić et al. 2015, section 5.2. Higher is more alike."""

from collections.abc import Callable, Iterator

import numpy as np

from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.similarity.divergence import jensen_shannon_tile
from mlptm_spark.similarity.ranking import best
from mlptm_spark.similarity.sparse_vectors import bands

Words = tuple[str, np.ndarray]  # a language and word ids
Measure = Callable[[slice], np.ndarray]

_TI_WEIGHT = 0.1
_HAS_COUNT = 0.5  # of a count that is averaged over samples
BLOCK_WORDS = 16_000
_BLOCK_CELLS = 16_000_000


def word_id_blocks(model: Encoder, words: np.ndarray) -> list[np.ndarray]:
    """Few enough words a block for each to have a dense row of topics."""
    size = min(BLOCK_WORDS, _BLOCK_CELLS // len(model.topic_ids))
    return np.array_split(words.astype(np.int32), -(-len(words) // size))


def topic_tiles(
    model: MixtureEncoder, method: str, pruned: int | None, top: int, sources: Words, targets: Words
) -> Iterator[np.ndarray]:
    """With `pruned`, a pair is compared on so many of the source word's likeliest topics."""
    generated = model.word_probabilities(*targets)
    own = _conditional(model.word_probabilities(*sources))
    other = _conditional(generated)
    masks = None
    if pruned:
        masks = np.zeros_like(own)
        np.put_along_axis(masks, best(own, pruned)[1], 1, axis=1)
        own *= masks

    def product(left: np.ndarray, right: np.ndarray) -> Measure:
        return lambda band: left[band] @ right.T

    def cosine(left: np.ndarray, right: np.ndarray) -> Measure:
        if masks is None:
            return product(_unit(left), _unit(right))
        left = _unit(left * masks)
        squares = right**2
        return lambda band: left[band] @ right.T / np.sqrt(masks[band] @ squares.T + 1e-20)

    def kl() -> Measure:
        cross = product(own, np.log(other))
        entropies = -(own * np.log(own + 1e-30)).sum(axis=1, keepdims=True)
        return lambda band: cross(band) + entropies[band]

    def js() -> Measure:
        roots = np.sqrt(other)
        return lambda band: jensen_shannon_tile(
            own[band], other, roots, top, None if masks is None else masks[band]
        )

    def ti() -> Measure:
        return cosine(_ttf_itf(model, *sources), _ttf_itf(model, *targets))

    def ti_and_cue() -> Measure:
        first = ti()
        second = product(own, generated)
        return lambda band: _TI_WEIGHT * first(band) + (1 - _TI_WEIGHT) * second(band)

    measures: dict[str, Callable[[], Measure]] = {
        "kl": kl,
        "js": js,
        "tcos": lambda: cosine(own, other),
        "bc": lambda: product(np.sqrt(own), np.sqrt(other)),
        "cue": lambda: product(own, generated),
        "ti": ti,
        "ti+cue": ti_and_cue,
    }
    return map(measures[method](), bands(len(own), len(other)))


def _conditional(generated: np.ndarray) -> np.ndarray:
    """P(topic | word), where all topics are as likely beforehand."""
    return np.asarray(generated / generated.sum(axis=1, keepdims=True))


def _ttf_itf(model: MixtureEncoder, lang: str, words: np.ndarray) -> np.ndarray:
    counts = model.word_weights(lang, words).astype(np.float32).toarray()
    rarity = np.log(counts.shape[1] / (1 + (counts >= _HAS_COUNT).sum(axis=1, keepdims=True)))
    return np.asarray(counts * np.float32(rarity))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20))
