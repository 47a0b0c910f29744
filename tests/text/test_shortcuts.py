"""Reading many texts at once gives what reading each alone does."""

import random

import pyarrow as pa
import pytest
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mlptm_spark.engine.local import LocalRunner
from mlptm_spark.text.languages.detector import detector
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.sounds import skeleton, skeletons, sound

PIECES = [
    *"(\"),;.?:/'+#-_@ \n    ",
    *"I İ ß C www com http :// a 7 é ́ σ ΟΔΟΣ hòa qùa".split(),
    *"학교 에서 합니다 셀 東京 です ไทย צה ל ™ ½".split(),
]


def made_up(seed, count):
    chance = random.Random(seed)
    return ["".join(chance.choices(PIECES, k=chance.randrange(14))) for _ in range(count)]


@pytest.mark.parametrize("rules", [2, 4, 5])
@pytest.mark.parametrize("lang", ["en", "tr", "he", "vi", "ko", "ja", "el", "uz"])
def test_the_words_of_chunks(lang, rules):
    analysed = frozenset({lang} & {"ko", "ja"} if rules > 3 else ())
    plain = Tokenizer.create("auto", {lang: ["com"]}, rules=rules, analysed=analysed)
    texts = made_up(rules, 600)
    for tokenizer in (plain, plain.for_searching()):
        found = tokenizer.tokenize_batch(pa.array(texts), lang)
        for text, words, others in zip(texts, found.words.to_pylist(), found.left_out, strict=True):
            assert (words.split(), others) == tokenizer.tokenize(text, lang), text


def test_a_helper_process_analyses_as_this_one_does():
    tokenizer = Tokenizer.create("auto", {"ko": []}, analysed=frozenset(["ko"]))
    texts = [f"{noun}에서 공부합니다. " * 6000 for noun in ("학교", "도서관")]
    with LocalRunner() as runner:
        found = runner.distribute(texts).map(lambda text: tokenizer.tokenize(text, "ko")).collect()
        assert "_helpers" in vars(runner)
    assert found == [tokenizer.tokenize(text, "ko") for text in texts]


def test_the_detector_agrees_with_py3langid():
    texts = ["Le chat dort.", "THE CAT SLEEPS", "Мачка спава", "Mačka spava", "", *made_up(0, 50)]
    peer = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    for text, own in zip(texts, detector().probabilities(texts), strict=True):
        found = dict(zip(detector().labels, own, strict=True))
        assert found == pytest.approx(dict(peer.rank(text)), abs=1e-3)


def test_the_skeletons_of_many_words():
    words = "Trump トランプ Трамп night hello a2b 東京 philosophy r tchaikovsky ٣abc 서울".split()
    assert skeletons(pa.array(words)).to_pylist() == [skeleton(sound(word)) for word in words]
