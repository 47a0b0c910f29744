"""The file that `curate --edits` names, and what it makes of a model's curation."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.model.curation import EVERY_LANGUAGE, LONGEST_LABEL, Curation
from mlptm_spark.readers.toml_files import read_toml
from mlptm_spark.settings.modelling import MAX_TOPICS
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.text.languages.detection import declared_language

log = logging.getLogger(__name__)

_KEYS = ("hide", "show", "merge", "split", "labels")
_MOST_PARTS = 1000


class Edits(NamedTuple):
    hide: list[int]
    show: list[int]  # that an earlier edit hid
    merge: list[list[int]]  # each list's first topic takes the others
    labels: dict[int, dict[str, str]]  # by language; an empty one undoes an earlier label
    split: dict[int, int]  # each topic's number of parts

    @property
    def topics(self) -> set[int]:
        merged = (topic for own in self.merge for topic in own)
        return {*self.hide, *self.show, *self.labels, *self.split, *merged}

    @property
    def digest(self) -> str:
        """Stored models have it, so edits without a split keep theirs."""
        return fingerprint(repr(self).replace(", split={})", ")"))


class Edited(NamedTuple):
    """What edits make of a model."""

    curation: Curation
    merged: dict[int, int]  # the id that each of its topics goes into, also one that is then split
    parts: dict[int, list[int]]  # the ids that each split topic becomes
    gone: list[int]  # the topics that the edits name, but that the model no longer has


def read_edits(file: Location, languages: Sequence[str]) -> Edits:
    tables = {key.lower(): value for key, value in read_toml(file, str(file)).items()}
    if unknown := sorted(tables.keys() - set(_KEYS)):
        raise InputError(f"{file}: there is no key {unknown[0]}. {suggestion(unknown[0], _KEYS)}")
    labels = tables.get("labels", {})
    if not isinstance(labels, dict):
        raise InputError(f'{file}: labels must be a table: [labels], and lines as 3 = "Sport".')
    splits = tables.get("split", {})
    if not isinstance(splits, dict):
        raise InputError(f"{file}: split takes each topic's number of parts: split = {{ 3 = 2 }}.")
    for name, table in (("labels", labels), ("split", splits)):
        if misplaced := [key for key in table if key.lower() in _KEYS]:
            raise InputError(
                f"{file}: {misplaced[0]} stands under [{name}]. Move it above that line."
            )
    merges = _listed(tables.get("merge", []))
    if merges and not any(isinstance(each, list) for each in merges):
        merges = [merges]
    edits = Edits(
        [_id(file, "hide", x) for x in _listed(tables.get("hide", []))],
        [_id(file, "show", x) for x in _listed(tables.get("show", []))],
        [list(dict.fromkeys(_id(file, "merge", x) for x in _listed(own))) for own in merges],
        {_id(file, "labels", x): _labels(file, x, own, languages) for x, own in labels.items()},
        {_id(file, "split", x): _part_count(file, x, own) for x, own in splits.items()},
    )
    _check(file, edits)
    return edits


def edited(
    before: Curation, edits: Edits, topics: set[int], next_topic: int, file: Location
) -> Edited:
    """A topic that was merged earlier stands for the one that it went into."""
    missing = sorted(edits.topics - topics - before.merged.keys())
    if missing and 0 <= missing[-1] - next_topic < sum(edits.split.values()):
        raise InputError(
            f"{file}: topic {missing[-1]} does not exist until its split is made. Put its edits "
            "into a second file, and curate the new model with that."
        )
    if missing and missing[-1] >= next_topic:
        raise InputError(
            f"{file}: the model has no topic {missing[-1]}. Its ids run from {min(topics)} to "
            f"{max(topics)}, and mlptm topics lists them."
        )
    if missing:
        log.warning("%s names topics that are gone: %s", file, ", ".join(map(str, missing)))
    merged = dict(before.merged)
    labels = {topic: dict(own) for topic, own in before.labels.items()}
    hidden = set(before.hidden)
    for group in edits.merge:
        present = list(dict.fromkeys(merged.get(x, x) for x in group if x not in missing))
        for topic in present[1:]:
            heir = present[0]
            merged = {x: heir if own == topic else own for x, own in merged.items()} | {topic: heir}
            labels[heir] = labels.get(heir) or labels.get(topic, {})
            if topic not in hidden:
                hidden.discard(heir)
    for topic in sorted(edits.labels, key=lambda topic: topic not in merged):  # an heir's own wins
        heir = merged.get(topic, topic)
        kept = {} if EVERY_LANGUAGE in edits.labels[topic] else labels.get(heir, {})
        labels[heir] = {x: text for x, text in (kept | edits.labels[topic]).items() if text}
    hidden |= {merged.get(topic, topic) for topic in edits.hide}
    hidden -= {merged.get(topic, topic) for topic in edits.show}
    remaining = topics - merged.keys()
    parts: dict[int, list[int]] = {}
    parents = dict(before.parents)
    for named in (topic for topic in edits.split if topic not in missing):
        if (topic := merged.get(named, named)) in parts:
            raise InputError(f"{file}: topic {named} is merged with another that is split too.")
        parts[topic] = list(range(next_topic, next_topic := next_topic + edits.split[named]))
        parents |= dict.fromkeys(parts[topic], topic)
        remaining = (remaining - {topic}).union(parts[topic])
        hidden.update(parts[topic] if topic in hidden else ())
    if lost := sorted(
        x for x, own in edits.labels.items() if merged.get(x, x) in parts and any(own.values())
    ):
        raise InputError(f"{file}: topic {lost[0]} is split, so nothing would have its label.")
    if len(remaining) > MAX_TOPICS:
        raise InputError(f"{file} makes {len(remaining):,} topics, and the most is {MAX_TOPICS:,}.")
    if remaining <= hidden:
        raise InputError(f"{file} hides every topic.")
    seeded = {name: merged.get(topic, topic) for name, topic in before.seeded.items()}
    after = Curation(
        {x: own for x, own in labels.items() if own}, frozenset(hidden), merged, seeded, parents
    )
    own_merges = {topic: heir for topic, heir in merged.items() if topic in topics}
    return Edited(after.restricted_to(remaining), own_merges, parts, missing)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _id(file: Location, key: str, value: Any) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdecimal() and len(text) < 12):
        raise InputError(f"{file}: {key} has {value!r:.60}, which is no topic's id.")
    return int(text)


def _part_count(file: Location, topic: str, value: Any) -> int:
    text = str(value).strip()
    if not (
        text.isascii() and text.isdecimal() and len(text) < 12 and 2 <= int(text) <= _MOST_PARTS
    ):
        raise InputError(
            f"{file}: topic {topic} can have 2 to {_MOST_PARTS:,} parts, not {value!r:.60}."
        )
    return int(text)


def _labels(file: Location, topic: str, value: Any, languages: Sequence[str]) -> dict[str, str]:
    labels = {}
    for typed, text in (value if isinstance(value, dict) else {EVERY_LANGUAGE: value}).items():
        lang = typed if typed == EVERY_LANGUAGE else declared_language(typed, tuple(languages))
        if lang is None or lang not in (EVERY_LANGUAGE, *languages):
            raise InputError(
                f"{file}: topic {topic} has a label in {typed}, and the model has only "
                f"{', '.join(languages)}."
            )
        if not isinstance(text, str) or len(text) > LONGEST_LABEL:
            raise InputError(
                f"{file}: the label of topic {topic} must be text in quotes, of at most "
                f"{LONGEST_LABEL} characters."
            )
        labels[lang] = " ".join(text.split())
    return labels


def _check(file: Location, edits: Edits) -> None:
    if not edits.topics:
        raise InputError(f"{file} has no edit. It takes hide, show, merge, split and [labels].")
    if alone := [own for own in edits.merge if len(own) < 2]:
        raise InputError(f"{file}: merge has {alone[0]}, and a merge takes two topics or more.")
    counts = Counter(topic for own in edits.merge for topic in own)
    if twice := [topic for topic, count in counts.items() if count > 1]:
        raise InputError(f"{file}: topic {twice[0]} is in two merges. Make them one list.")
    if both := sorted({*edits.hide} & {*edits.show}):
        raise InputError(f"{file}: topic {both[0]} is under both hide and show.")
    for own in edits.merge:
        if (
            0 < len(hidden := [x for x in own if x in edits.hide]) < len(own)
            and own[0] not in hidden
        ):
            raise InputError(
                f"{file}: topic {hidden[0]} is hidden, and merged into {own[0]}, which is not. "
                f"Hide {own[0]}, or take {hidden[0]} out of the merge."
            )
