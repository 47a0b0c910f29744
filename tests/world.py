"""Two invented languages that share no spelling, with a known dictionary, subjects and events."""

from string import ascii_lowercase

import numpy as np
from helpers import write_jsonl

from mlptm_spark import load

SUBJECTS, SUBJECT_WORDS, EVENTS = 4, 60, 24
_letters = np.random.default_rng(0).choice(list(ascii_lowercase), (2, SUBJECTS * SUBJECT_WORDS, 8))
WORDS = {x: list(map("".join, rows)) for x, rows in zip(("en", "fr"), _letters, strict=True)}


def stories(seed, copies):
    """Event n has `copies[n]` stories a language, mostly on seven of its subject's words."""
    random, found = np.random.default_rng(seed), {"en": [], "fr": []}
    for event, count in enumerate(copies):
        subject = event % SUBJECTS
        own = subject * SUBJECT_WORDS + np.arange(SUBJECT_WORDS)
        chosen = random.choice(own, 7, replace=False)
        for copy in range(count):
            for lang, words in WORDS.items():
                numbers = random.permutation(
                    np.r_[random.choice(chosen, 40), random.choice(own, 4)]
                )
                found[lang].append(
                    {
                        "id": f"story {event}.{copy}",
                        "title": f"{lang} title {event}",
                        "text": " ".join(words[n] for n in numbers),
                        "label": f"subject{subject}",
                        "event": event,
                    }
                )
    return found


def write_stories(folder, name, found):
    return {x: write_jsonl(folder / f"{name}.{x}.jsonl", rows) for x, rows in found.items()}


def subjects_of_topics(model):
    """For each topic, the subjects of its top words in both languages."""
    subject = {word: n // SUBJECT_WORDS for own in WORDS.values() for n, word in enumerate(own)}
    lists = (topic["words"].values() for topic in load(model).topics(8))
    return sorted(({subject[word] for words in own for word in words} for own in lists), key=sorted)


PAIRS = stories(2, [1] * EVENTS)
