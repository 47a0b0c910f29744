import json
import logging
import pickle

import pytest
from helpers import write_model

from mlptm_spark import InputError
from mlptm_spark.cli.main import main
from mlptm_spark.cli.terminal import (
    logging_to_terminal,
    printable,
    printable_json,
    printable_values,
)
from mlptm_spark.pipeline.jobs import JOBS


def summary(job, result):
    return JOBS[job].summary(printable_values(result))


ESCAPES = {
    "\n": r"\n",
    "\r": r"\r",
    "\t": r"\t",
    "\x1b": r"\x1b",
    "\x7f": r"\x7f",
    "\x85": r"\x85",
    "\x9b": r"\x9b",
    "\u061c": r"\u061c",
    "\u200f": r"\u200f",
    "\u2028": r"\u2028",
    "\u202e": r"\u202e",
    "\u2067": r"\u2067",
    "\udcff": r"\udcff",
}


@pytest.mark.parametrize(("mark", "escape"), ESCAPES.items(), ids=ESCAPES.values())
def test_a_mark_is_escaped_in_summaries_logs_errors_and_json(capsys, monkeypatch, mark, escape):
    # pytest would keep the raw record, and its workers cannot send a lone surrogate.
    monkeypatch.setattr(logging.root, "handlers", [])
    word = f"a{mark}b"
    words = {"en": [word], word: ["c"]}
    topic = {"topic": 0, "share": 1.0, "label": "", "phrases": {}, "spellings": words}
    listing = {"topics": [topic | {"words": words, "stability": None, "parent": None}]}
    listing["topics"][0]["label"] = word
    heading, first, second = summary("topics", listing).split("\n")
    assert heading.endswith(f"a{escape}b")
    assert first.endswith(f"a{escape}b")
    assert first.index(f"a{escape}b") == second.rindex("c")

    assert printable_json(listing).isprintable()
    assert json.loads(printable_json(listing)) == listing

    with logging_to_terminal(verbose=False):
        logging.getLogger("mlptm_spark.job").warning("skipped %s", word)
    assert capsys.readouterr().err == f"warning: skipped a{escape}b\n"

    assert main([word]) == 2
    assert capsys.readouterr().err.startswith(f"error: There is no job a{escape}b. ")


def test_joiners_and_other_scripts_stay():
    words = "می\u200cخواهم ශ්\u200dරී 東京 \U0001f680"
    assert printable(words) == words
    assert printable_json(words) == f'"{words}"'


def test_a_models_words_come_back_from_json(tmp_path, capsys):
    word = "a\n\x9b\u202eb"
    model = write_model(tmp_path / "model", {"en": {word: [1, 1]}})
    assert main(["topics", "--model", str(model), "--json"]) == 0
    printed = capsys.readouterr().out
    assert printed.removesuffix("\n").isprintable()
    assert json.loads(printed)["topics"][0]["words"] == {"en": [word]}


def test_an_errors_own_lines_stay(monkeypatch, capsys):
    error = pickle.loads(pickle.dumps(InputError("a\nb is wrong.", "Mend it.")))

    def parse(_):
        raise error

    monkeypatch.setattr("mlptm_spark.cli.options.parse", parse)
    assert str(error) == "a\nb is wrong.\nMend it."
    assert main(["topics"]) == 2
    assert capsys.readouterr().err == "error: a\\nb is wrong.\nMend it.\n"
