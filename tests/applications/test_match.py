import pytest
from helpers import rows, write_jsonl
from scipy.spatial.distance import jensenshannon
from world import PAIRS

from mlptm_spark import InferSettings, InputError, infer


def test_counterparts_come_first_whatever_their_ids_and_blocks(
    job, en, tmp_path, small_blocks, monkeypatch
):
    small_blocks()
    monkeypatch.setattr("mlptm_spark.applications.common.bundles._MOST_DOCUMENTS", 15)
    monkeypatch.setattr("mlptm_spark.applications.common.bundles.ALL_PAIRS_PER_DOCUMENT", 0)
    ids = [row["id"] for row in PAIRS["en"]]
    partners = dict(zip(ids, ids[1:] + ids[:1], strict=True))
    renamed = [row | {"id": partners[row["id"]]} for row in PAIRS["fr"]]
    (gold := tmp_path / "gold.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in partners.items()))
    target = {"fr": write_jsonl(tmp_path / "fr.jsonl", renamed)}
    assert job("match", source=en, target=target, top=3, gold=gold)["metrics"]["mrr"] == 1
    found = rows(tmp_path / "out/matches", "source_id", "rank")
    assert [row["rank"] for row in found] == [1, 2, 3] * len(ids)
    assert {row["source_id"]: row["target_id"] for row in found[::3]} == partners
    assert (found[0]["source_title"], found[0]["target_title"]) == ("en title 0", "fr title 0")

    monkeypatch.undo()
    job("match", "whole", source=en, target=target, top=3)
    whole = rows(tmp_path / "whole/matches", "source_id", "rank")
    assert found == [pytest.approx(row, abs=1e-5) for row in whole]


def test_without_a_lexicon_match_says_what_it_loses(job, en, fr, caplog):
    assert job("match", source=en, target=fr, lexicon=[], gold="same-id")["metrics"]["mrr"] < 0.9
    assert "no --lexicon for en and fr" in caplog.text


def test_js_is_the_divergence_of_the_mixtures_that_infer_gives(job, world, en, fr, tmp_path):
    output = tmp_path / "mixtures"
    infer(None, InferSettings(model=world / "model", input=en | fr, output=output, mixture_mass=1))
    mixtures = {
        (row["lang"], row["id"]): [
            w for _, w in sorted(zip(row["topics"], row["weights"], strict=True))
        ]
        for row in rows(output / "doc_topics")
    }
    job("match", source=en, target=fr, method="js", top=2)
    found = rows(tmp_path / "out/matches")
    assert len(found) == 2 * len(PAIRS["en"])
    for row in found:
        distance = jensenshannon(mixtures["en", row["source_id"]], mixtures["fr", row["target_id"]])
        assert row["score"] == pytest.approx(-(distance**2), abs=1e-4)


def test_one_to_one_leaves_out_documents_that_have_no_counterpart(job, tmp_path):
    source = {"en": write_jsonl(tmp_path / "en.jsonl", PAIRS["en"][:20])}
    target = {"fr": write_jsonl(tmp_path / "fr.jsonl", PAIRS["fr"][4:])}
    options = {"one_to_one": True, "min_confidence": 0.8, "gold": "same-id"}
    result = job("match", source=source, target=target, **options)
    assert result["metrics"] == {"precision": 1, "recall": 1}
    assert [row["confidence"] >= 0.8 for row in rows(tmp_path / "out/matches")] == [True] * 16


def test_another_models_lexicon_and_the_wrong_language_are_refused(job, world, en, fr):
    with pytest.raises(InputError, match="lexicon was made with another model"):
        job("match", source=en, target=fr, model=world / "other-model")
    with pytest.raises(
        InputError, match="none of the 24 documents has a word that the model knows"
    ):
        job("match", source={"fr": en["en"]}, target=en)


def test_gold_with_an_unknown_header_and_ids_saved_as_floats(job, tmp_path):
    files = {
        lang: write_jsonl(tmp_path / f"{lang}.jsonl", {n: row["text"] for n, row in enumerate(own)})
        for lang, own in PAIRS.items()
    }
    (gold := tmp_path / "gold.csv").write_text("links;rechts\n1;1.0\n2;2.0\n")
    result = job("match", source={"en": files["en"]}, target={"fr": files["fr"]}, gold=gold)
    assert result["metrics"]["mrr"] == 1


@pytest.mark.parametrize("method", ["auto", "js"])
def test_a_lone_pair_is_confident_only_if_it_is_alike(job, tmp_path, method):
    source = {"en": write_jsonl(tmp_path / "en.jsonl", PAIRS["en"][:1])}
    options = {"source": source, "one_to_one": True, "method": method}
    job("match", target={"fr": write_jsonl(tmp_path / "fr.jsonl", PAIRS["fr"][:1])}, **options)
    assert 0.5 < rows(tmp_path / "out/matches")[0]["confidence"] < 1
    with pytest.raises(InputError, match="No pair reaches --min-confidence"):
        job("match", target={"fr": write_jsonl(tmp_path / "fr.jsonl", PAIRS["fr"][1:2])}, **options)


def test_a_collection_in_several_languages_is_matched_across_them(job, en, fr, tmp_path):
    """All ids are in both languages."""
    ids = [row["id"] for row in PAIRS["en"]]
    (gold := tmp_path / "gold.tsv").write_text("".join(f"en:{x}\tfr:{x}\n" for x in ids))
    result = job("match", source=en | fr, target=en | fr, top=1, gold=gold)
    assert result["counts"]["source"]["documents"] == 2 * len(ids)
    assert result["metrics"]["accuracy_at_1"] == 1
    columns = ("source_lang", "source_id", "target_lang", "target_id")
    found = {tuple(row[name] for name in columns) for row in rows(tmp_path / "out/matches")}
    assert found == {(a, x, b, x) for x in ids for a, b in (("en", "fr"), ("fr", "en"))}


def test_one_to_one_keeps_a_counterpart_in_each_language(job, en, fr, tmp_path):
    job("match", source=en, target=en | fr, one_to_one=True, min_confidence=0.1)
    found = rows(tmp_path / "out/matches", "source_id", "rank")
    assert [row["rank"] for row in found] == [1, 2] * len(PAIRS["en"])
    assert all(row["source_id"] == row["target_id"] for row in found)
