"""py3langid's naive Bayes model of languages, applied by a kernel in place of its Python loop."""

import threading
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib import metadata

import numpy as np
import pyarrow as pa
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mlptm_spark.jit.compiler import kernel
from mlptm_spark.jit.kernel_cache import kept_on_disk
from mlptm_spark.strings.spans import Spans

_LOADING = threading.Lock()


class Detector:
    def __init__(self, model: LanguageIdentifier) -> None:
        self.labels: list[str] = model.labels
        # A language with two scripts has two classes.
        self._label_of_class = np.equal.outer(model.nb_classes, self.labels).astype(np.float32)
        states = (model.tk_nextmove, model.tk_row)
        self._automaton = (*map(np.asarray, states), np.array(model.tk_output, np.int32))
        # Numba has no float16, so the weights are looked up by their bits.
        of_bits = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
        self._weights = (model.nb_ptc.view(np.uint16), of_bits, model.nb_pc)

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, labels)."""
        forms = (unicodedata.normalize("NFC", x.lower() if x.isupper() else x) for x in texts)
        spans = Spans.of(pa.array([x.encode(errors="replace") for x in forms], pa.binary()))
        scores = _log_posteriors(tuple(spans), self._automaton, self._weights)
        scores /= np.sqrt(np.maximum(spans.ends - spans.starts, 1, dtype=np.float32))[:, None]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds @ self._label_of_class / odds.sum(axis=1, keepdims=True))


def detector() -> Detector:
    with _LOADING:  # or two threads would both unpack it
        return _loaded()


@cache
def _loaded() -> Detector:
    return kept_on_disk(__name__, f"py3langid-{metadata.version('py3langid')}", _unpacked)


def _unpacked() -> Detector:
    """It takes half a second."""
    return Detector(LanguageIdentifier.from_model_file(MODEL_FILE))


@kernel
def _log_posteriors(
    texts: tuple[np.ndarray, ...],
    automaton: tuple[np.ndarray, ...],
    weights: tuple[np.ndarray, ...],
) -> np.ndarray:
    """(texts, classes). The automaton finds a text's features, which are runs of bytes."""
    content, starts, ends = texts
    moves, row_of_state, feature_of_state = automaton
    bits, of_bits, priors = weights
    scores = np.zeros((len(starts), len(priors)), np.float32)
    counts = np.zeros(len(bits), np.int32)
    features = np.empty(len(bits) + 1, np.int32)
    for text in range(len(starts)):
        state = np.int64(0)
        found = 0
        for at in range(starts[text], ends[text]):
            state = np.int64(moves[(np.int64(row_of_state[state]) << 8) + content[at]])
            feature = feature_of_state[state]
            if feature >= 0:
                features[found] = feature
                found += counts[feature] == 0
                counts[feature] += 1
        own = scores[text]
        for met in features[:found]:
            damped = np.float32(np.log1p(counts[met]))
            counts[met] = 0
            row = bits[met]
            for number in range(len(priors)):
                own[number] += damped * of_bits[row[number]]
        for number in range(len(priors) if found else 0):
            own[number] += priors[number]
    return scores
