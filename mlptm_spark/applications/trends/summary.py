"""The findings of `trends` in words, for the terminal and the page."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlptm_spark.applications.trends import mix_columns
from mlptm_spark.storage.manifests import Manifest

_KINDS = ("rise", "fall", "mix", "gap")
_SIDES = ("lower", "higher")
_PRINTED = 4  # findings of each kind
_REASONS = {
    mix_columns.STEADY: "about the same mix throughout",
    mix_columns.RESTATES_DATE: "only the date in other words",
    mix_columns.MANY_VALUES: "too many values",
    mix_columns.TOO_FINE: "too many combinations with the others, so it may yet explain a change",
}


class Value(NamedTuple):
    """A user's text in a sentence. The page keeps it apart, for its direction and its language."""

    column: str
    text: str | None

    def __str__(self) -> str:
        return "(none)" if self.text is None else self.text


def to_print(findings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first few of each kind, so that many gaps bury no rise."""
    return [x for kind in _KINDS for x in [y for y in findings if y["kind"] == kind][:_PRINTED]]


def mix_matters(finding: Mapping[str, Any]) -> bool:
    """Whether the shares with the mix fixed are worth telling beside those as counted."""
    if finding["lower_standardised"] is None:
        return False
    moved = max(abs(finding[f"{x}_raw"] - finding[f"{x}_standardised"]) for x in _SIDES)
    return bool(moved > (finding["higher_share"] - finding["lower_share"]) / 10)


def sentence(finding: Mapping[str, Any], is_over_time: bool) -> list[str | Value]:
    rises = is_over_time and finding["lower"] < finding["higher"]
    sides = _SIDES if rises else _SIDES[::-1]

    def both(figure: str) -> str:
        shares = (_percent(finding[f"{side}_{figure}"]) for side in sides)
        return (" to " if is_over_time else " against ").join(shares)

    first, second = (_percent(finding[f"{side}_share"]) for side in sides)
    names = [Value(finding["compared"], finding[side]) for side in sides]
    parts: list[str | Value] = [f"{first} in ", names[0], f", but {second} in ", names[1]]
    if is_over_time:
        verb = "Rises" if rises else "Falls"
        parts = [f"{verb} from {first} (", names[0], f") to {second} (", names[1], ")"]
    if finding["kind"] != "mix":
        aside = f" with the mix fixed; as counted, {both('raw')}" if mix_matters(finding) else ""
        return [*parts, f"{aside}."]
    cause = Value(finding["column"], finding["value"])
    parts += [" as counted. That goes with ", Value("", cause.column), " ", cause]
    parts += [f": {both('of_value')} of the documents. "]
    if finding["lower_standardised"] is None:
        return [*parts, "Too few documents are alike to tell the two apart."]
    return [*parts, f"With the mix fixed it is {both('standardised')}, too little to count."]


def _percent(share: float) -> str:
    return f"{share:.{2 if 0 < share < 0.01 else 1 if 0 < share < 0.1 else 0}%}"


def mix_notes(mix: Mapping[str, Any], findings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Which columns were considered, and what came of each."""
    notes = [f"The mix of {', '.join(mix['fixed'])} is kept fixed."] * bool(mix["fixed"])
    for reason, words in _REASONS.items():
        if columns := [column for column, own in mix["not_fixed"].items() if own == reason]:
            notes.append(f"Not kept fixed: {', '.join(columns)} ({words}).")
    if causes := [x for x in mix["found"] if any(x == each["column"] for each in findings)]:
        notes.append(
            f"If {' or '.join(causes)} follows from a text's subject, as a section does, "
            "a mix that names it is a real change."
        )
    return notes


def summary(result: Manifest) -> str:
    counts = result["counts"]
    lines = []
    for each in result["findings"]:
        said = "".join(map(str, sentence(each, each["compared"] == result["date"])))
        lines += [f"{each['kind']:6}topic {each['topic']}  {each['label']}", f"      {said}"]
    counted = counts["documents"] - counts["without_known_words"]
    kinds = ", ".join(f"{kind} {n:,}" for kind in _KINDS if (n := result["kinds"].get(kind)))
    return "\n".join(
        [
            *(lines or ["No topic differs clearly."]),
            *mix_notes(result["mix"], result["findings"]),
            f"{counted:,} documents in {counts['cells']:,} cells; {counts['findings']:,} findings"
            + f" ({kinds})" * bool(kinds)
            + ".",
            f"Open {result['page']}",
        ]
    )
