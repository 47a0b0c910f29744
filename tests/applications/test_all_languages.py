"""A lexicon of all pairs, where two of the languages share no group."""

from helpers import prepare_all, rows, write_jsonl
from world import WORDS, stories

import mlptm_spark as mlptm

GERMAN = {word: word[::-1] for word in WORDS["fr"]}


def test_languages_that_share_no_group_are_joined_through_the_pivot(tmp_path):
    found = stories(1, [1] * 800)
    german = [
        row | {"text": " ".join(map(GERMAN.get, row["text"].split()))} for row in found["fr"][400:]
    ]
    sides = {"de": german, "en": found["en"], "fr": found["fr"][:400]}
    table = [row | {"lang": lang} for lang, own in sides.items() for row in own]
    corpus, model, lexicon = (tmp_path / name for name in ("corpus", "model", "lexicon"))
    prepare_all(None, {"auto": write_jsonl(tmp_path / "all.jsonl", table)}, corpus)
    mlptm.train(None, mlptm.TrainSettings(corpus=corpus, output=model, topics=4, sweeps=2))
    result = mlptm.lexicon(None, mlptm.LexiconSettings(model=model, corpus=corpus, output=lexicon))
    pivots = {each["source"] + each["target"]: each["through"] for each in result["directions"]}
    assert pivots == dict.fromkeys(("deen", "ende", "enfr", "fren")) | {"defr": "en", "frde": "en"}
    firsts = {
        (x["source_word"], x["target_word"]) for x in rows(lexicon / "lexicon") if x["rank"] == 1
    }
    assert len(firsts & GERMAN.items()) >= 0.97 * len(GERMAN)
    word = WORDS["fr"][0]
    assert mlptm.load(model, lexicon).translate(GERMAN[word], "de", "fr")[0][0] == word
