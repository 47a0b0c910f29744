"""`auto=PATH`. The sentences are model-written."""

import pytest
from helpers import dump, page, read_documents, write

from mlptm_spark import InputError
from mlptm_spark.text.languages.detection import declared_language, detected_language
from mlptm_spark.text.words.tokenizer import Tokenizer

SENTENCES = {
    "en": "The night train to the coast will run again from next summer.",
    "fr": "Le train de nuit vers la côte circulera de nouveau dès cet été.",
    "ja": "海岸へ向かう夜行列車は来年の夏から再び運行されます。",
    "de": "Der Nachtzug an die Küste soll ab dem nächsten Sommer wieder fahren.",
}
TOKENIZER = Tokenizer.create("auto", {"en": ["the"], "fr": ["le"], "ja": []})


def read(spark, *paths):
    found, articles = read_documents(spark, {"auto": paths}, TOKENIZER)
    return {row.id: (row.lang, row.words) for row in articles}, found.notes


def test_a_rows_language_is_declared_or_detected_and_a_dumps_is_its_wikis(tmp_path):
    lines = ["ID;Language;Text", *(f"{lang};;{text}" for lang, text in SENTENCES.items())]
    lines += ["declared;fr_CA;Le the", "empty;;"]
    table = write(tmp_path / "news.csv", "\r\n".join(lines).encode("utf-8-sig"))
    dumps = [write(tmp_path / f"{x}.xml", dump(x, page(7, "T", "Le mot"))) for x in ("fr", "de")]
    found, notes = read(None, table, *dumps)
    expected = {
        x: (x, " ".join(TOKENIZER.tokenize(SENTENCES[x], x)[0])) for x in ("en", "fr", "ja")
    }
    assert found == expected | {"declared": ("fr", "the"), "7": ("fr", "mot")}
    assert notes["other_languages"] == {"de": 1, "und": 1}
    assert notes["skipped_files"] == [str(dumps[1])]


def test_a_file_with_none_of_the_languages_is_refused(tmp_path):
    table = write(tmp_path / "news.tsv", f"id\ttext\n1\t{SENTENCES['de']}\n".encode())
    with pytest.raises(InputError, match=r"no document is in en, fr, ja \(there are 1 in 'de'\)"):
        read(None, table)


@pytest.mark.parametrize("cell", ["fr", " FR ", "fr-CA", "fr_FR", "fra", "French", "français"])
def test_a_language_may_be_written_in_many_ways(cell):
    assert declared_language(cell, ("en", "fr")) == "fr"


def test_tags_of_other_standards_name_their_languages():
    tags = "fra_Latn fre ger iw cmn arb spa-ES".split()
    languages = ("ar", "de", "es", "fr", "he", "zh")
    assert [declared_language(tag, languages) for tag in tags] == "fr fr de he zh ar es".split()


def test_a_query_always_gets_one_of_the_models_languages():
    assert detected_language(SENTENCES["de"], ("en", "fr"))[0] == "de"
    assert detected_language(SENTENCES["de"], ("en", "ja"), only_expected=True)[0] == "en"


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "-", "\\N", "?", "other", "n/a", "None"])
def test_a_mark_for_no_language_leaves_it_to_detection(cell):
    assert declared_language(cell, ("en", "fr")) is None


def test_without_a_model_regions_are_one_language_and_wikis_stay_apart():
    cells = ("en-US", "en_GB", "es-419", "zh-yue")
    assert [declared_language(cell, ()) for cell in cells] == ["en", "en", "es", "zh-yue"]


def test_a_folder_of_a_partitioned_table_names_the_language(spark, tmp_path):
    table = spark.createDataFrame([("1", "fr", SENTENCES["en"])], ["id", "lang", "text"])
    table.write.partitionBy("lang").parquet(str(tmp_path / "news"))
    assert read(spark, tmp_path / "news")[0]["1"][0] == "fr"
