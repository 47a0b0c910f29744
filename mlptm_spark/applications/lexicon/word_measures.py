"""The similarities of two words' topics in Vulić et al. 2015, section 5.2. Higher is more alike."""

from collections.abc import Callable, Iterator

import numpy as np

from mlptm_spark.model.encoder import Encoder, MixtureEncoder
from mlptm_spark.vectors.divergence import jensen_shannon_tile
from mlptm_spark.vectors.ranking import top_k
from mlptm_spark.vectors.sparse_vectors import row_chunks

Words = tuple[str, np.ndarray]  # a language and word ids
Measure = Callable[[slice], np.ndarray]  # from a chunk of the source words to its tile

_TI_WEIGHT = 0.1  # in ti+cue; the paper's value
_MIN_COUNT = 0.5  # a word counts as in a topic if its mean count there is at least this
_BLOCK_WORDS = 16_000  # the most words in a block
_BLOCK_CELLS = 16_000_000  # the most words times topics in a block: 64 MB


def word_id_blocks(model: Encoder, words: np.ndarray) -> list[np.ndarray]:
    """Divide word ids into blocks that are small enough for a dense (words, topics) array."""
    size = min(_BLOCK_WORDS, _BLOCK_CELLS // len(model.topic_ids))
    return np.array_split(words.astype(np.int32), -(-len(words) // size))


def topic_tiles(
    model: MixtureEncoder, method: str, pruned: int | None, top: int, sources: Words, targets: Words
) -> Iterator[np.ndarray]:
    """Tiles of (source words, target words), by one of the paper's methods.

    Most methods compare the two words' P(topic | word). With `pruned`, a pair is compared only on
    that many of the source word's likeliest topics. `top` sizes the shortlist of `js`.
    """
    word_given_topic = model.word_probabilities(*targets)
    source = _topic_given_word(model.word_probabilities(*sources))
    target = _topic_given_word(word_given_topic)
    masks = None
    if pruned:
        masks = np.zeros_like(source)
        np.put_along_axis(masks, top_k(source, pruned)[1], 1, axis=1)
        source *= masks

    def product(left: np.ndarray, right: np.ndarray) -> Measure:
        return lambda chunk: left[chunk] @ right.T

    def cosine(left: np.ndarray, right: np.ndarray) -> Measure:
        if masks is None:
            return product(_normalized(left), _normalized(right))
        left = _normalized(left * masks)
        squares = right**2
        return lambda chunk: left[chunk] @ right.T / np.sqrt(masks[chunk] @ squares.T + 1e-20)

    def kl() -> Measure:
        cross = product(source, np.log(target))
        entropies = -(source * np.log(source + 1e-30)).sum(axis=1, keepdims=True)
        return lambda chunk: cross(chunk) + entropies[chunk]

    def js() -> Measure:
        roots = np.sqrt(target)
        return lambda chunk: jensen_shannon_tile(
            source[chunk], target, roots, top, None if masks is None else masks[chunk]
        )

    def ti() -> Measure:
        return cosine(_ttf_itf(model, *sources), _ttf_itf(model, *targets))

    def ti_and_cue() -> Measure:
        first = ti()
        second = product(source, word_given_topic)
        return lambda chunk: _TI_WEIGHT * first(chunk) + (1 - _TI_WEIGHT) * second(chunk)

    measures: dict[str, Callable[[], Measure]] = {
        "kl": kl,
        "js": js,
        "tcos": lambda: cosine(source, target),
        "bc": lambda: product(np.sqrt(source), np.sqrt(target)),
        "cue": lambda: product(source, word_given_topic),
        "ti": ti,
        "ti+cue": ti_and_cue,
    }
    return map(measures[method](), row_chunks(len(source), len(target)))


def _topic_given_word(word_given_topic: np.ndarray) -> np.ndarray:
    """P(topic | word) from P(word | topic), under a uniform prior. Both are (words, topics)."""
    return np.asarray(word_given_topic / word_given_topic.sum(axis=1, keepdims=True))


def _ttf_itf(model: MixtureEncoder, lang: str, words: np.ndarray) -> np.ndarray:
    """(words, topics): term-topic frequency times inverse topic frequency, for the method `ti`."""
    counts = model.topic_counts(lang, words).astype(np.float32).toarray()
    itf = np.log(counts.shape[1] / (1 + (counts >= _MIN_COUNT).sum(axis=1, keepdims=True)))
    return np.asarray(counts * np.float32(itf))


def _normalized(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20))
