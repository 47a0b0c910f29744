"""A model-written English-French corpus on three subjects, with the faults of real text."""

import numpy as np
from helpers import write_jsonl

SUBJECTS = {
    "en": [
        "solar system,planet,orbit,comet,Jupiter,telescope,crater,eclipse",
        "olive oil,garlic,sauce,oven,eggs,butter,flour,cream",
        "penalty kick,referee,stadium,striker,league,coach,trophy,goalkeeper",
    ],
    "fr": [
        "système solaire,planète,orbite,comète,Jupiter,télescope,cratère,éclipse",
        "huile d'olive,ail,sauce,four,œufs,beurre,farine,crème",
        "coup de pied,arbitre,stade,attaquant,ligue,entraîneur,trophée,gardien",
    ],
}
SENTENCE = {"en": "The {} is with the {} and the {}.", "fr": "Le {} est avec le {} et le {}."}
FOOTER = {"en": "Subscribe to our newsletter", "fr": "Abonnez-vous à notre infolettre"}
UNTRANSLATED = "This paragraph was left in English by the translators, number {}."
GROUPS = 90


def write_untidy(folder):
    """Group n is on subject n % 3. Every third French text has an English sentence."""
    random = np.random.default_rng(0)
    inputs = {}
    for lang, subjects in SUBJECTS.items():
        rows = []
        for n in range(GROUPS):
            terms = subjects[n % 3].split(",")
            lines = [SENTENCE[lang].format(*random.choice(terms, 3, False)) for _ in range(12)]
            lines += [UNTRANSLATED.format(n)] * (lang == "fr" and n < GROUPS // 3)
            text = f"{' '.join(lines)}\n{FOOTER[lang]}"
            url = f"https://example.org/{lang}/{n}" if n % 3 else "javascript:alert(1)"
            rows.append({"id": n, "title": f"{lang} <b>{n}", "url": url, "text": text})
        inputs[lang] = write_jsonl(folder / f"{lang}.jsonl", rows)
    return inputs


def topic_with(listing, word):
    (topic,) = (each for each in listing if word in each["words"]["en"][:9])
    return topic
