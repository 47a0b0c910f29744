"""The settings of `train`: the common ones, and those that each kind of model brings."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from pydantic import field_validator, model_validator

from mlptm_spark.kinds import KINDS
from mlptm_spark.kinds.base import Kind
from mlptm_spark.settings.base import option
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.settings.modelling import CommonTrainSettings


def merged_settings(kinds: Collection[Kind]) -> type:
    """One class with the options of all the kinds, which must agree on those that they share."""
    # A subclass must come before its base.
    bases = sorted({kind.settings: None for kind in kinds}, key=lambda base: -len(base.__mro__))
    merged: Any = type("_EveryKindsSettings", tuple(bases), {"__module__": __name__})
    for kind in kinds:
        for name, field in kind.settings.model_fields.items():
            if repr(field) != repr(merged.model_fields[name]):
                raise TypeError(f"Two kinds declare `{name}` differently. Rename one of them.")
            if field.is_required() and name not in CommonTrainSettings.model_fields:
                raise TypeError(f"`{name}` needs a default, or every kind would require it.")
    return cast(type, merged)


if TYPE_CHECKING:
    _EveryKindsSettings = AnyGibbsSettings
    _KindName = str
else:
    _EveryKindsSettings = merged_settings(KINDS.values())
    _KindName = Literal[tuple(KINDS)]


class TrainSettings(_EveryKindsSettings):
    """Learn the topics that a corpus's languages share."""

    kind: _KindName = option(
        "the kind of model, which is tiedlda unless set if there is a --dictionary, or several "
        "languages and no counterparts; cilda is another name for bilda",
        default="bilda",
    )

    @model_validator(mode="before")
    @classmethod
    def _choose_kind_for_dictionary(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "tiedlda"} | values if values.get("dictionary") else values

    @field_validator("kind", mode="before")
    @classmethod
    def _name_kind(cls, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        return "bilda" if name.lower() == "cilda" else name.lower()

    @model_validator(mode="after")
    def _refuse_other_kinds_options(self) -> Self:
        for name, value in self:
            takers = [kind.name for kind in KINDS.values() if name in kind.settings.model_fields]
            if self.kind not in takers and value != self.default(name):
                flag = name.replace("_", "-")
                raise ValueError(f"--{flag} is for --kind {' or '.join(takers)}, not {self.kind}.")
        return self

    @model_validator(mode="after")
    def _refuse_several_topics(self) -> Self:
        options = KINDS[self.kind].settings.model_fields
        if len(self.topic_counts) > 1 and ("runs" not in options or "max_topics" in options):
            raise ValueError(f"--kind {self.kind} takes one number of --topics.")
        return self

    @model_validator(mode="after")
    def _require_dictionary(self) -> Self:
        takes_one = "dictionary" in KINDS[self.kind].settings.model_fields
        if takes_one and not (self.dictionary or self.has_ties):
            raise ValueError(f"--kind {self.kind} needs --dictionary LANG-LANG=PATH.")
        return self
