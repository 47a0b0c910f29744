import numpy as np
from helpers import manifest, rows, write_jsonl
from untidy import GROUPS, topic_with

from mlptm_spark import PrepareSettings, load, prepare


def words_of(corpus, lang):
    return {row["word"]: row for row in rows(corpus / "vocabulary") if row["lang"] == lang}


def test_boilerplate_and_foreign_passages_are_dropped_and_counted(untidy):
    french = manifest(untidy / "corpus")["counts"]["languages"]["fr"]
    assert french["dropped"]["passages"] == {"boilerplate": GROUPS, "foreign": GROUPS // 3}
    assert french["dropped"]["tokens"]["in_foreign_passages"] == 11 * GROUPS // 3
    for level in ("passages", "tokens"):
        dropped = sum(french["dropped"][level].values())
        assert french["read"][level] == french["kept"][level] + dropped
    assert not {"infolettre", "translators", "the"} & words_of(untidy / "corpus", "fr").keys()
    assert not any("infolettre" in row["text"] for row in rows(untidy / "corpus/excerpts"))


def test_both_kinds_of_passage_can_be_kept(untidy, tmp_path):
    options = {"keep_foreign": True, "keep_boilerplate": True, "max_df": 1.0}
    prepare(
        None, PrepareSettings(input={"fr": untidy / "fr.jsonl"}, output=tmp_path / "c", **options)
    )
    assert {"infolettre", "translators"} <= words_of(tmp_path / "c", "fr").keys()


def test_topics_have_spellings_phrases_and_labels_in_each_language(untidy):
    listing = load(untidy / "model").topics()
    space, food = (topic_with(listing, word) for word in ("planet", "garlic"))
    assert ("jupiter", "Jupiter") in zip(
        space["words"]["fr"], space["spellings"]["fr"], strict=True
    )
    assert space["phrases"] == {"en": ["solar system"], "fr": ["système solaire"]}
    assert food["labels"]["fr"].startswith("huile d'olive, ")
    assert food["label"] == food["labels"]["en"]


def test_a_general_word_is_dropped_and_a_bursty_one_as_common_stays(tmp_path):
    random = np.random.default_rng(0)
    texts = {
        str(n): " ".join(
            [f"word{x}" for x in random.integers(900, size=40)]
            + ["clicking"] * (n % 2)
            + ["volcanoes"] * 8 * (n % 5 < 2)
        )
        for n in range(500)
    }
    inputs = {"en": write_jsonl(tmp_path / "en.jsonl", texts)}
    result = prepare(None, PrepareSettings(input=inputs, output=tmp_path / "c"))
    assert result["counts"]["languages"]["en"]["dropped"]["words"]["too_general"] == 1
    assert {"clicking", "volcanoes"} & words_of(tmp_path / "c", "en").keys() == {"volcanoes"}
