"""Putting idle topics to use: an overloaded topic gives half of its groups to an idle one.

Gibbs sampling moves one token at a time, so it does not part two subjects that share a topic, nor
fill a topic that has emptied. Here each topic's groups are clustered into two halves by the words
that they have in that topic. The split's *gain* is how much better each group's words are predicted
by the rest of its half than by the rest of the topic. The group itself is left out, so a topic with
one subject gains nothing.

A split is described by its *anchors*, the words that best tell the halves apart, so replicas that
did not propose it can apply it to their own groups.
"""

from typing import NamedTuple, Self

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel
from mlptm_spark.jit.threads import in_threads
from mlptm_spark.sampling.state import Layout

_ANCHORS = 32
_PASSES = 6  # of the clustering; clear halves settle in two or three
_SMOOTHING = 0.5  # added to each count of a word in a half
_TABLE_SIZE = 4096  # logarithms are tabulated for counts below this
_UNITS_PER_NAT = 16  # an anchor's weight is a small integer, so sums of them are exact
_MAX_TOKENS = 40_000  # of a topic: more would cost time, and tell no more
_IDLE_SHARE = 0.7  # a topic is idle only if it has under this share of the mean topic's tokens
_ORIGINAL_SHARE = 0.3  # and with under this share it is too small to have duplicates
_LOSS_PER_IDLE_TOKEN = 0.7  # nats that a split must gain for each token of the topic that it takes
_LOSS_PER_DUPLICATE_TOKEN = 0.4  # the same for a topic whose original takes its tokens


class Splits(NamedTuple):
    topics: np.ndarray  # int64 (splits,)
    gains: np.ndarray  # float64 (splits,): in nats for each of the topic's tokens
    anchors: np.ndarray  # int32 (splits, anchors): words
    weights: np.ndarray  # int8 (splits, anchors): log-odds that a word belongs to the second half

    @classmethod
    def joined(cls, several: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*several, strict=True)))

    def select(self, chosen: np.ndarray) -> "Splits":
        return Splits(*(field[chosen] for field in self))


class _ByTopic(NamedTuple):
    """Tokens, ordered by topic and then by side."""

    starts: np.ndarray  # int64 (topics + 1,)
    rows: np.ndarray  # uint32 (tokens,)
    sides: np.ndarray  # uint32 (tokens,)


def propose_splits(
    layout: Layout, topics: np.ndarray, candidates: np.ndarray, seed: int, threads: int
) -> Splits:
    """The best split found for each of the `candidates`, if it gains. Anchors are rows."""
    by_topic = _ByTopic(*_order_by_topic(layout, topics, candidates))
    group_of_side = layout.group_of_side
    first_halves = np.random.default_rng(seed).integers(2, size=layout.groups, dtype=np.int8)
    smoothings = np.array([[_SMOOTHING], [2 * _SMOOTHING]])
    logarithms = np.log(np.arange(_TABLE_SIZE) + smoothings).astype(np.float32)
    row_count = int(by_topic.rows.max(initial=0)) + 1
    shape = (len(candidates), _ANCHORS)
    splits = Splits(
        candidates, np.zeros(shape[0]), np.zeros(shape, np.int32), np.zeros(shape, np.int8)
    )

    def cluster(thread: int) -> None:
        numbers = np.arange(thread, len(candidates), threads)
        sides = (group_of_side, layout.side_vocabularies)
        _cluster(by_topic, *sides, first_halves, logarithms, row_count, numbers, splits)

    in_threads(cluster, range(threads), threads)
    splits.gains[:] = splits.gains.round(3)  # processors may differ in a logarithm's last bits
    return splits.select(splits.gains > 0)


def choose_splits(
    proposed: Splits, tokens: np.ndarray, originals: np.ndarray
) -> tuple[Splits, np.ndarray, np.ndarray]:
    """The splits that are worth it, the topic that each one takes, and where its tokens go.

    `tokens` (topics,) is each topic's size, and `originals` is from `duplicates`. The best split
    takes the topic that is least missed. A duplicate's tokens go to its original. An idle topic's
    stay, and sampling moves them elsewhere.
    """
    numbers = np.arange(len(tokens))
    is_duplicate = (originals != numbers) & (tokens[originals] >= _ORIGINAL_SHARE * tokens.mean())
    is_spare = tokens < _IDLE_SHARE * tokens.mean()
    is_spare[originals[is_duplicate]] = False
    is_spare |= is_duplicate
    losses = tokens * np.where(is_duplicate, _LOSS_PER_DUPLICATE_TOKEN, _LOSS_PER_IDLE_TOKEN)
    gains = proposed.gains * tokens[proposed.topics] * ~is_spare[proposed.topics]
    best = np.lexsort((proposed.topics, -gains))[: is_spare.sum()]
    cheapest = numbers[is_spare][np.argsort(losses[is_spare], kind="stable")][: len(best)]
    worthwhile = gains[best] > losses[cheapest]
    targets = cheapest[worthwhile]
    heirs = np.where(is_duplicate, originals, numbers)[targets]
    return proposed.select(best[worthwhile]), targets, heirs


@kernel
def apply_splits(
    layout: Layout,
    topics: np.ndarray,
    word_of_row: np.ndarray,
    splits: Splits,
    targets: np.ndarray,
    topic_count: int,
) -> None:
    """Move a group's tokens of a split topic to its target, if their anchors say so."""
    split_of_topic = np.full(topic_count, -1)
    for number, topic in enumerate(splits.topics):
        split_of_topic[topic] = number
    scores = np.zeros(topic_count, np.int64)
    for group in range(len(layout.group_starts) - 1):
        first = layout.side_starts[layout.group_starts[group]]
        end = layout.side_starts[layout.group_starts[group + 1]]
        for token in range(first, end):
            number = split_of_topic[topics[token]]
            if number >= 0:
                word = word_of_row[layout.token_rows[token]]
                score = 0
                for anchor in range(_ANCHORS):
                    score += splits.weights[number, anchor] * (
                        splits.anchors[number, anchor] == word
                    )
                scores[topics[token]] += score
        before = topics[first:end].copy()
        for token in range(first, end):
            if scores[topics[token]] > 0:
                topics[token] = targets[split_of_topic[topics[token]]]
        for topic in before:
            scores[topic] = 0


@kernel
def _order_by_topic(
    layout: Layout, topics: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `_ByTopic`, with each candidate's first `_MAX_TOKENS` tokens."""
    sizes = np.zeros(1 << 16, np.int64)
    for topic in topics:
        sizes[topic] += 1
    starts = np.zeros(len(candidates) + 1, np.int64)
    places = np.zeros(len(sizes), np.int64)
    ends = np.zeros(len(sizes), np.int64)
    for number, topic in enumerate(candidates):
        places[topic] = starts[number]
        ends[topic] = starts[number + 1] = starts[number] + min(sizes[topic], _MAX_TOKENS)
    rows = np.empty(starts[-1], np.uint32)
    sides = np.empty(starts[-1], np.uint32)
    for side in range(len(layout.side_starts) - 1):
        for token in range(layout.side_starts[side], layout.side_starts[side + 1]):
            place = places[topics[token]]
            if place < ends[topics[token]]:
                rows[place] = layout.token_rows[token]
                sides[place] = side
                places[topics[token]] = place + 1
    return starts, rows, sides


class _Topic(NamedTuple):
    """One topic's tokens, and their counts in its two halves."""

    words: np.ndarray  # int32 (tokens,): positions among the topic's distinct words
    vocabularies: np.ndarray  # (tokens,)
    word_counts: np.ndarray  # int32 (distinct words, 2)
    totals: np.ndarray  # int64 (vocabularies, 2)
    prior_sums: np.ndarray  # float64 (vocabularies,): the smoothing of all its distinct words


@kernel
def _cluster(
    by_topic: _ByTopic,
    group_of_side: np.ndarray,
    side_vocabularies: np.ndarray,
    first_halves: np.ndarray,
    logarithms: np.ndarray,
    row_count: int,
    numbers: np.ndarray,
    splits: Splits,
) -> None:
    """Fill in the splits of these `numbers`. Each pass moves every group to its likelier half."""
    word_of_row = np.full(row_count, -1, np.int32)
    vocabulary_count = side_vocabularies.max() + 1 if len(side_vocabularies) else 0
    for number in numbers:
        tokens = slice(by_topic.starts[number], by_topic.starts[number + 1])
        rows = by_topic.rows[tokens]
        groups = group_of_side[by_topic.sides[tokens]]
        topic = _Topic(
            np.empty(len(rows), np.int32),
            side_vocabularies[by_topic.sides[tokens]],
            np.zeros((len(rows), 2), np.int32),
            np.zeros((vocabulary_count, 2), np.int64),
            np.zeros(vocabulary_count),
        )
        distinct_rows = _number_words(rows, word_of_row, topic)
        starts = _run_starts(groups)
        halves = first_halves[groups[starts[:-1]]]
        for run, half in enumerate(halves):
            _count(topic, starts[run], starts[run + 1], half, 1)
        gain = 0.0
        for _ in range(_PASSES):
            gain = 0.0
            moved = 0
            for run, half in enumerate(halves):
                _count(topic, starts[run], starts[run + 1], half, -1)
                first, second = _gains(topic, starts[run], starts[run + 1], logarithms)
                halves[run] = second > first
                moved += halves[run] != half
                gain += np.logaddexp(first, second) - np.log(2)
                _count(topic, starts[run], starts[run + 1], halves[run], 1)
            if not moved:
                break
        splits.gains[number] = gain / max(1, len(rows))
        _write_anchors(topic, distinct_rows, splits.anchors[number], splits.weights[number])


@kernel
def _number_words(rows: np.ndarray, word_of_row: np.ndarray, topic: _Topic) -> np.ndarray:
    """Fill the topic's `words` and `prior_sums`. Returns each distinct word's row."""
    distinct_rows = np.empty(len(rows), np.int32)
    words = 0
    for token, row in enumerate(rows):
        if word_of_row[row] < 0:
            word_of_row[row] = words
            distinct_rows[words] = row
            topic.prior_sums[topic.vocabularies[token]] += _SMOOTHING
            words += 1
        topic.words[token] = word_of_row[row]
    for word in range(words):
        word_of_row[distinct_rows[word]] = -1
    return distinct_rows[:words]


@kernel
def _run_starts(values: np.ndarray) -> np.ndarray:
    """The offsets (runs + 1,) of the runs of equal values."""
    starts = np.empty(len(values) + 1, np.int64)
    runs = 0
    for position in range(len(values)):
        starts[runs] = position
        runs += position == 0 or values[position] != values[position - 1]
    starts[runs] = len(values)
    return starts[: runs + 1]


@inlined
def _count(topic: _Topic, start: int, end: int, half: int, change: int) -> None:
    for token in range(start, end):
        topic.word_counts[topic.words[token], half] += change
        topic.totals[topic.vocabularies[token], half] += change


@inlined
def _gains(topic: _Topic, start: int, end: int, logarithms: np.ndarray) -> tuple[float, float]:
    """For each half, the tokens' log-probability by that half, less that by the whole topic.

    The whole gets the smoothing of both halves, so equal halves gain exactly 0.
    """
    first = 0.0
    second = 0.0
    vocabulary = -1
    first_scale = 0.0
    second_scale = 0.0
    for token in range(start, end):
        if topic.vocabularies[token] != vocabulary:
            vocabulary = topic.vocabularies[token]
            first_total = topic.totals[vocabulary, 0] + topic.prior_sums[vocabulary]
            second_total = topic.totals[vocabulary, 1] + topic.prior_sums[vocabulary]
            first_scale = float(np.float32(np.log1p(second_total / first_total)))
            second_scale = float(np.float32(np.log1p(first_total / second_total)))
        in_first = topic.word_counts[topic.words[token], 0]
        in_second = topic.word_counts[topic.words[token], 1]
        whole = _logarithm(in_first + in_second, logarithms, 1)
        first += _logarithm(in_first, logarithms, 0) - whole + first_scale
        second += _logarithm(in_second, logarithms, 0) - whole + second_scale
    return first, second


@inlined
def _logarithm(count: int, logarithms: np.ndarray, is_whole: int) -> float:
    """The logarithm of a count with its smoothing, which for the whole topic is doubled."""
    if count < _TABLE_SIZE:
        return float(logarithms[is_whole, count])
    return float(np.float32(np.log(count)))


@kernel
def _write_anchors(
    topic: _Topic, distinct_rows: np.ndarray, anchors: np.ndarray, weights: np.ndarray
) -> None:
    """Choose the words that add most to the divergence between the halves."""
    first_total = topic.totals[:, 0].sum() + topic.prior_sums.sum()
    second_total = topic.totals[:, 1].sum() + topic.prior_sums.sum()
    log_odds = np.zeros(len(distinct_rows), np.int64)
    scores = np.zeros(len(distinct_rows))
    for word in range(len(distinct_rows)):
        first = (topic.word_counts[word, 0] + _SMOOTHING) / first_total
        second = (topic.word_counts[word, 1] + _SMOOTHING) / second_total
        log_odds[word] = max(-127, min(127, round(np.log(second / first) * _UNITS_PER_NAT)))
        scores[word] = (second - first) * log_odds[word]
    for anchor in range(min(_ANCHORS, len(scores))):
        word = int(scores.argmax())
        scores[word] = -1
        anchors[anchor] = distinct_rows[word]
        weights[anchor] = log_odds[word]
