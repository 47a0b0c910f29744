"""Each job's result, as text for a person."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from mlptm_spark.cli.terminal import printable

Result = Mapping[str, Any]

_LISTED = 10  # topic ids in a line


def summary(job: str, result: Result) -> str:
    return _SUMMARIES[job](_escaped(result))


def _escaped(value: Any) -> Any:
    """Before the layout, so that only our own line breaks remain and the columns stay in line."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, Mapping):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    return value


def _width(text: str) -> int:
    return sum(
        0
        if unicodedata.category(c) in ("Mn", "Cf")
        else 2
        if unicodedata.east_asian_width(c) in "WF"
        else 1
        for c in text
    )


def _table(rows: Sequence[Sequence[str]], numbers: bool = True) -> str:
    """Columns in line; with `numbers`, all but the first to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            gap + cell if numbers and n else cell + gap
            for n, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        lines.append("   ".join(cells).rstrip())
    return "\n".join(lines)


def _words(name: str) -> str:
    return re.sub(r"(min|max) (df|words)", r"--\1-\2", name.replace("_", " "))


def _prepare(result: Result) -> str:
    counts = result["counts"]
    languages = list(counts["languages"].values())
    rows = [["", *counts["languages"]]]

    def add(label: str, values: list[int]) -> None:
        if any(values):
            rows.append([label, *(f"{value:,}" for value in values)])

    for level, reasons in languages[0]["dropped"].items():
        add(f"{level} read", [each["read"][level] for each in languages])
        for reason in reasons:
            add(
                f"  dropped: {_words(reason)}",
                [each["dropped"][level][reason] for each in languages],
            )
        add("  kept", [each["kept"].get(level, 0) for each in languages])
        add("  of them withheld", [each["kept"].get(f"test_{level}", 0) for each in languages])
        add("  of them empty", [each["kept"].get(f"empty_{level}", 0) for each in languages])
    lines = [_table(rows)]
    if links := dict(counts["links"]):
        read, used = links.pop("rows"), links.pop("used", 0)
        dropped = "".join(f", {n:,} {_words(reason)}" for reason, n in sorted(links.items()) if n)
        lines.append(f"Links: {read:,} read, {used:,} used{dropped}.")
    if skipped := counts["skipped_files"]:
        lines.append(f"Files skipped: {len(skipped):,}.")
    lines += [f"Incomplete: {problem}." for problem in counts.get("incomplete", [])]
    groups = counts["groups"]
    lines.append(f"Groups: {groups['train']:,} for training, {groups['test']:,} withheld.")
    return "\n".join(lines)


def _train(result: Result) -> str:
    training, counts = result["training"], result["counts"]
    reason = {"convergence": "converged", "sweeps": "as asked", "limit": "not converged"}
    languages = ", ".join(result["languages"])
    lines = [
        f"{result['kind']} with {result['topics']:,} topics in {languages}, from "
        f"{counts['groups']:,} groups and {counts['tokens']:,} tokens.",
        f"{training['end']:,} sweeps ({reason[training['stopped_by']]}) in "
        f"{result['seconds']['total']:.1f} s; log-likelihood "
        f"{training['history'][-1]['log_likelihood']:.3f} a token.",
    ]
    if drift := result.get("drift"):
        lines += _drift(drift)
    elif search := training["search"]:
        course = [result["settings"]["topics"], *search["topics_after_cycles"]]
        state = "steady" if search["stopped_by"] == "steady" else "not steady"
        limit = ", at --max-topics" if search["reached_max_topics"] else ""
        lines.append(f"Topics in the search: {' > '.join(map(str, course))} ({state}{limit}).")
    if without := counts.get("groups_without_pivot"):
        lines.append(f"{without:,} groups lack the pivot language, and were sampled as BiLDA.")
    return "\n".join(lines)


def _drift(drift: Result) -> list[str]:
    topics = [f"{drift['topics']['kept']:,} kept"]
    for change in ("drifted", "appeared", "went"):
        ids = drift["topics"][change]
        listed = ", ".join(map(str, ids[:_LISTED])) + (", ..." if len(ids) > _LISTED else "")
        topics.append(f"{len(ids):,} {change}" + (f" ({listed})" if ids else ""))
    return [f"Topics: {', '.join(topics)}."] + [
        f"{name.title()}: {drift[name]['appeared']:,} appeared, {drift[name]['went']:,} went."
        for name in ("words", "groups")
    ]


def _topics(result: Result) -> str:
    """A block for each topic, with a line for each language."""
    languages = list(result["topics"][0]["words"])
    rows: list[list[str]] = []
    for topic in result["topics"]:
        label = f"topic {topic['topic']} ({topic['share']:.1%})"
        for lang in languages:
            rows.append([label, lang, " ".join(topic["words"][lang]) or "-"])
            label = ""
        rows.append(["", "", ""])
    return _table(rows[:-1], numbers=False)


def _infer(result: Result) -> str:
    languages = result["counts"]["languages"]
    names = ("documents", "without_known_words", "known_tokens", "unknown_tokens")
    rows = [[_words(name), *(f"{each[name]:,}" for each in languages.values())] for name in names]
    return _table([["", *languages], *rows])


def _evaluate(result: Result) -> str:
    models = result["models"]
    names = [model["model"].rpartition("/")[2] for model in models]
    if len(set(names)) < len(names):
        names = [model["model"] for model in models]
    rows = [["", *names], ["kind", *(f"{model['kind']}, K={model['topics']}" for model in models)]]
    for name in ("documents", "tokens", "unknown_tokens"):
        totals = [sum(each[name] for each in model["held_out"].values()) for model in models]
        if any(totals):
            rows.append([f"held-out {_words(name)}", *(f"{total:,}" for total in totals)])
    for metric, label, form in (
        ("perplexity", "perplexity", ",.0f"),
        ("token_log_likelihood", "withheld tokens' log-likelihood", ".3f"),
        ("mrr", "counterpart MRR", ".3f"),
        ("coherence", "coherence (NPMI)", ".3f"),
    ):
        for languages in dict.fromkeys(key for model in models for key in model[metric]):
            values = (model[metric].get(languages) for model in models)
            rows.append(
                [f"{label} {languages}", *("-" if v is None else format(v, form) for v in values)]
            )
    notes = dict.fromkeys(note for model in models for note in model["notes"])
    short = {model["model"]: name for model, name in zip(models, names, strict=True)}
    return "\n".join([_table(rows), *_comparisons(result["comparisons"], short), *notes])


def _comparisons(tests: Sequence[Result], names: Mapping[str, str]) -> list[str]:
    """A row for each pair of models, and a column for each test."""
    if not tests:
        return []
    labels = {"perplexity": "perplexity", "token_log_likelihood": "tokens", "mrr": "MRR"}
    cells: dict[str, dict[str, str]] = {}
    for test in tests:
        mark = {test["first"]: "+", test["second"]: "-", None: "="}[test["better"]]
        pair = cells.setdefault(f"{names[test['first']]} / {names[test['second']]}", {})
        pair[f"{labels[test['metric']]} {test['languages']}"] = f"{mark} {test['p_value']:.2g}"
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [[pair, *(row.get(column, "") for column in columns)] for pair, row in cells.items()]
    legend = "Wilcoxon signed-rank tests: + the first model is better, - the second; then p."
    return ["", legend, _table([["", *columns], *rows])]


def _figures(counts: Mapping[str, int], result: Result) -> str:
    """An application's counts, then its metrics if it had gold answers."""
    rows = [[name, f"{count:,}"] for name, count in counts.items()]
    rows += [[name.replace("_", " "), f"{value:.3f}"] for name, value in result["metrics"].items()]
    return _table(rows)


def _documents(collections: Mapping[str, Result]) -> dict[str, int]:
    rows = {}
    for name, counts in collections.items():
        rows[name] = counts["documents"]
        if counts["without_known_words"]:
            rows[f"{name} with no known word"] = counts["without_known_words"]
    return rows


def _lexicon(result: Result) -> str:
    return _figures({_words(name): count for name, count in result["counts"].items()}, result)


def _match(result: Result) -> str:
    counts = result["counts"]
    sides = _documents({f"{role} documents": counts[role] for role in ("source", "target")})
    return _figures(sides | {"sources matched": counts["matched"]}, result)


def _cluster(result: Result) -> str:
    counts, rows = result["counts"], []
    for found in result["largest"]:
        label = f"cluster {found['cluster']} ({found['documents']:,})"
        for number, (lang, words) in enumerate(found["words"].items()):
            rows.append(["" if number else label, lang, " ".join(words)])
    totals = _documents({f"{lang} documents": each for lang, each in counts["languages"].items()})
    totals |= {"clusters": counts["clusters"], "  of one document": counts["of_one_document"]}
    return f"{_table(rows, numbers=False)}\n\n{_figures(totals, result)}"


def _classify(result: Result) -> str:
    counts = result["counts"]
    read = {
        f"{x} {role} documents": n for role in ("train", "input") for x, n in counts[role].items()
    }
    given = {f"labelled {label}": count for label, count in counts["labels"].items()}
    return _figures(_documents(read) | given, result)


def _search(result: Result) -> str:
    counts = dict(result["counts"])
    answered = {"queries answered": counts.pop("answered")} if "answered" in counts else {}
    return _figures(_documents(counts) | answered, result)


def _report(result: Result) -> str:
    line = "{topics:,} topics, {flagged:,} of them flagged because their languages disagree."
    return f"{line.format(**result['counts'])}\nOpen {result['page']}"


def _export(result: Result) -> str:
    rows = [
        [name, f"{counts['rows']:,}", f"{counts['left_out']:,}" if "left_out" in counts else ""]
        for name, counts in result["counts"].items()
    ]
    return _table([["", "words", "rarer words left out"], *rows])


def _download(result: Result) -> str:
    counts, fetched = result["counts"], "files" in result
    sizes = (f"{counts[name] / 1e6:,.1f} MB" for name in ("bytes", "bytes_lacking"))
    state = "were fetched and checked" if fetched else "would be fetched"
    line = "The dumps of {}: {:,} files and {}, of which {} {}."
    lines = [line.format(result["date"], counts["files"], *sizes, state)]
    if fetched:
        options = [f"--input {x}={_shared_glob(paths)}" for x, paths in result["input"].items()]
        options += [f"--links {_shared_glob([path])}" for path in result["links"]]
        lines.append(" \\\n  ".join(["mlptm prepare --output corpus", *options]))
    return "\n".join(lines)


def _shared_glob(paths: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*paths, strict=False))
    glob = "".join(letters[0] for letters in shared) + "*" * (len(paths) > 1)
    return shlex.quote(glob.removeprefix("file:"))


def _refresh(result: Result) -> str:
    lines = _drift(result["drift"]) if result.get("drift") else []
    if gate := result.get("gate"):
        rows = [["", "current", "new", "limit", ""]]
        for check in gate["checks"]:
            form = ",.0f" if check["name"] == "perplexity" else ".3f"
            figures = (format(check[name], form) for name in rows[0][1:4])
            label = _words(check["name"]).replace("mrr", "MRR")
            rows.append([label, *figures, "passed" if check["passed"] else "FAILED"])
        own = f"Perplexity {gate['own']['perplexity']:,.0f}"
        own += f" and MRR {gate['own']['mrr']:.3f}" if "mrr" in gate["own"] else ""
        lines.append(_table(rows) if gate["checks"] else f"{own} on the withheld groups.")
    outcome = {
        "published": "Published.",
        "unchanged": "Nothing has changed.",
        "rolled_back": "Rolled back.",
        "refused": f"The quality gate refused {result.get('candidate')}.",
    }[result["status"]]
    return "\n".join(
        [*lines, f"{outcome} Version {result['version']} is current: {result['path']}"]
    )


def _run(result: Result) -> str:
    return "\n\n".join(
        f"[{job}]{' up to date, skipped' if stage['status'] == 'skipped' else ''}\n"
        + _SUMMARIES[job](stage["result"])
        for job, stage in result["stages"].items()
    )


_SUMMARIES: dict[str, Callable[[Result], str]] = {
    "run": _run,
    "refresh": _refresh,
    "download": _download,
    "prepare": _prepare,
    "train": _train,
    "topics": _topics,
    "infer": _infer,
    "evaluate": _evaluate,
    "lexicon": _lexicon,
    "match": _match,
    "cluster": _cluster,
    "classify": _classify,
    "search": _search,
    "report": _report,
    "export": _export,
}
