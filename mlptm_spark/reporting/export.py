"""The `export` job: a model in the formats that other tools read."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np

from mlptm_spark.kinds.opening import open_topic_model
from mlptm_spark.model.presentation import Presentation
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.topics import top_word_rows
from mlptm_spark.settings.presenting import ExportSettings
from mlptm_spark.storage.drafts import job_output, written_locally
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.text.spreadsheets import ENCODING, as_cell
from mlptm_spark.text.terminal_tables import aligned_columns

_MAX_CELLS = 25_000_000  # of pyLDAvis's dense matrix, which it copies several times


def export(spark: Session, settings: ExportSettings) -> Manifest:
    """Write the chosen formats, and return the manifest. Local paths need no session."""
    model, output = open_topic_model(spark, settings.model, "export")
    presentation = Presentation.of(model, output)
    shown = np.flatnonzero(presentation.is_shown)
    languages = model.vocabulary.languages
    counts = {}
    with job_output(spark, settings, "export") as draft:
        if "csv" in settings.format:
            with written_locally(draft.folder / "topic_words.csv") as file:
                counts["topic_words.csv"] = {"rows": _write_csv(presentation, settings.top, file)}
        if "word2vec" in settings.format:
            words = {x: _commonest_words(model, x, settings.max_words) for x in languages}
            with written_locally(draft.folder / "vectors.txt") as file:
                _write_word2vec(model, words, file)
            written = sum(map(len, words.values()))
            counts["vectors.txt"] = {"rows": written, "left_out": len(model.vocabulary) - written}
        for lang in languages if "pyldavis" in settings.format else ():
            limit = settings.max_words or max(1, _MAX_CELLS // len(model.alpha))
            ids = _commonest_words(model, lang, limit)
            name = f"pyldavis.{lang}.npz"
            with written_locally(draft.folder / name) as file:
                _write_pyldavis(model, shown, lang, ids, file)
            left_out = len(model.vocabulary.words_of(lang)) - len(ids)
            counts[name] = {"rows": len(ids), "left_out": left_out}
        topics = {
            "topic_ids": model.topic_ids.tolist(),
            "labels": presentation.main_labels,
            "shown_topic_ids": model.topic_ids[shown].tolist(),
        }
        return draft.finish(topics | {"counts": counts})


def _commonest_words(model: TopicModel, lang: str, limit: int | None) -> np.ndarray:
    """The ids of the most frequent words, which come first."""
    return np.arange(len(model.vocabulary.words_of(lang)))[:limit]


def _write_csv(presentation: Presentation, top: int, file: Path) -> int:
    """Write the top words, and return the number of rows."""
    rows = top_word_rows(presentation.listing(top))
    with file.open("w", encoding=ENCODING, newline="") as text:
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {x: as_cell(row[x]) for x in ("word", "spelling", "label")})
    return len(rows)


def _write_word2vec(model: TopicModel, words: dict[str, np.ndarray], file: Path) -> None:
    """Write word2vec's text format.

    A vector is the square roots of P(topic | word), of length 1.
    """
    topic_count = len(model.alpha)
    with file.open("w", encoding="utf-8", newline="\n") as text:
        print(sum(map(len, words.values())), topic_count, file=text)
        for lang, ids in words.items():
            counts = model.topic_counts(lang, ids)
            for row, word in enumerate(model.vocabulary.words_of(lang).take(ids).to_pylist()):
                own = slice(*counts.indptr[row : row + 2])
                cells = ["0"] * topic_count
                roots = np.sqrt(counts.data[own] / counts.data[own].sum())
                for topic, root in zip(counts.indices[own].tolist(), roots.tolist(), strict=True):
                    cells[topic] = f"{root:.4f}"
                print(f"{lang}:{word}", " ".join(cells), file=text)


def _write_pyldavis(
    model: TopicModel, shown: np.ndarray, lang: str, ids: np.ndarray, file: Path
) -> None:
    """Write the arguments of `pyLDAvis.prepare` for one language, and the `shown` topics.

    pyLDAvis only sums its documents, so one document that stands for all gives the same picture.
    """
    counts = model.counts[model.vocabulary.span(lang)][:, shown]
    tokens = counts.sum(axis=0) + model.alpha[shown]  # an empty topic would divide by zero
    by_topic = counts[ids].T.toarray() + model.beta[lang]
    by_topic /= by_topic.sum(axis=1, keepdims=True)
    np.savez_compressed(
        file,
        topic_term_dists=by_topic,
        doc_topic_dists=tokens[None] / tokens.sum(),
        doc_lengths=[round(counts.sum())],
        vocab=model.vocabulary.words_of(lang).take(ids).to_pylist(),
        term_frequency=counts[ids].sum(axis=1).round(),
    )


def summary(result: Manifest) -> str:
    rows = [
        [name, f"{counts['rows']:,}", f"{counts['left_out']:,}" if "left_out" in counts else ""]
        for name, counts in result["counts"].items()
    ]
    return aligned_columns([["", "words", "rarer words left out"], *rows])
