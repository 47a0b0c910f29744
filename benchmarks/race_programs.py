"""For `race`: `PEER TOKENS FOLDER TOPICS SECONDS...` trains, and saves a model after each time.

Both files are big-endian, for Java. TOKENS has 32-bit integers: the number of languages, each one's
number of words, and then each group's sides as a length and word ids. A model is named
`SECONDS_SWEEPS`, and has 32-bit floats: alpha, and then a row of weights for each word. Loading and
saving are not timed. Each program imports only its peer, so it can run in another environment.
"""

import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np

ALPHA = 0.1
BETA = 0.01
_GROUPS_IN_A_BATCH = 250
_DELAY = 8.0  # the tau0 of BigARTM; its default, 1024, suits corpora with far more batches


class Race:
    def __init__(self, tokens: str, folder: str, topics: str, *seconds: str) -> None:
        self._numbers = np.fromfile(tokens, ">i4").astype(np.int32)
        self.languages = int(self._numbers[0])
        self.starts = np.r_[0, np.cumsum(self._numbers[1 : 1 + self.languages])]
        self.names = np.arange(self.starts[-1]).astype(str).astype(object)
        self.topics = int(topics)
        self.times = list(map(float, seconds))
        self._folder = Path(folder).resolve()

    def groups(self) -> Iterator[list[np.ndarray]]:
        """Each side's words, numbered through all languages."""
        place = 1 + self.languages
        while place < len(self._numbers):
            sides = []
            for start in self.starts[:-1]:
                end = place + 1 + self._numbers[place]
                sides.append(self._numbers[place + 1 : end] + start)
                place = end
            yield sides

    def run(self, sweep: Callable[[], object]) -> Iterator[tuple[float, int]]:
        """Sweep, and pause at each of the times."""
        seconds, sweeps = 0.0, 0
        for due in self.times:
            while seconds < due:
                started = time.perf_counter()
                sweep()
                seconds += time.perf_counter() - started
                sweeps += 1
            yield seconds, sweeps

    def save(
        self, point: tuple[float, int], alpha: np.ndarray, words: list[str], weights: np.ndarray
    ) -> None:
        """A word that the peer has not seen gets each topic's least weight."""
        rows = np.tile(weights.min(axis=0), (self.starts[-1], 1))
        rows[list(map(int, words))] = weights
        np.vstack([alpha, rows]).astype(">f4").tofile(self._folder / "{}_{}".format(*point))


def tomotopy(race: Race) -> None:
    """It has no languages, so a group is one document."""
    import tomotopy

    model = tomotopy.LDAModel(k=race.topics, alpha=ALPHA, eta=BETA, seed=0)
    for sides in race.groups():
        model.add_doc(race.names[np.concatenate(sides)].tolist())
    model.train(0, workers=0)
    for point in race.run(lambda: model.train(1, workers=0)):
        weights = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
        race.save(point, np.array(model.alpha), list(model.used_vocabs), weights.T)


def topica(race: Race) -> None:
    """It cannot pause, so it makes two runs. The first one's sweeps set the second one's length."""
    import topica

    sides = [[race.names[side].tolist() for side in group] for group in race.groups()]
    documents = {str(number): list(own) for number, own in enumerate(zip(*sides, strict=True))}

    def fit(sweeps: int) -> float:
        model = topica.PolylingualLDA(race.topics, alpha=ALPHA, beta=BETA)
        ends: list[float] = []
        model.fit(documents, iters=sweeps, progress=lambda *_: ends.append(time.perf_counter()))
        each = (ends[-1] - ends[0]) / (sweeps - 1)
        words = [word for lang in documents for word in model.vocabulary(lang)]
        weights = np.hstack([model.topic_word(lang) for lang in documents])
        race.save((each * sweeps, sweeps), np.array(model.alpha), words, weights.T)
        return each

    fit(max(3, round(race.times[-1] / fit(2))))


def bigartm(race: Race) -> None:
    """Online EM, with a modality for each language. A sweep is a pass over the batches."""
    import artm

    groups = list(race.groups())
    modalities = np.repeat(np.arange(race.languages), np.diff(race.starts)).astype(str)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # it writes logs there
        for first in range(0, len(groups), _GROUPS_IN_A_BATCH):
            joined = [np.concatenate(x) for x in groups[first : first + _GROUPS_IN_A_BATCH]]
            words = np.unique(np.concatenate(joined))
            batch = artm.messages.Batch(id=str(uuid.UUID(int=first + 1)))
            batch.token.extend(race.names[words].tolist())
            batch.class_id.extend(modalities[words].tolist())
            for tokens in joined:
                own, counts = np.unique(np.searchsorted(words, tokens), return_counts=True)
                batch.item.add(token_id=own.tolist(), token_weight=counts.tolist())
            Path(folder, f"{first:09}.batch").write_bytes(batch.SerializeToString())
        batches = artm.BatchVectorizer(data_path=folder)
        cores = os.cpu_count()
        model = artm.ARTM(
            num_topics=race.topics,
            num_processors=cores,
            dictionary=artm.Dictionary(data_path=folder),
            class_ids=dict.fromkeys(modalities.tolist(), 1.0),
            regularizers=[
                artm.SmoothSparsePhiRegularizer(name="beta", tau=BETA),
                artm.SmoothSparseThetaRegularizer(name="alpha", tau=ALPHA),
            ],
        )
        for point in race.run(lambda: model.fit_online(batches, _DELAY, update_every=cores)):
            weights, names, _ = model.get_phi_dense()
            race.save(point, np.full(race.topics, ALPHA), [word for _, word in names], weights)


if __name__ == "__main__":
    globals()[sys.argv[1]](Race(*sys.argv[2:]))
