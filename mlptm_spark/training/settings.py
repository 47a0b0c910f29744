"""The settings of `train`: the common ones, and those that each kind of model brings."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import field_validator, model_validator

from mlptm_spark.kinds import KINDS
from mlptm_spark.settings.base import option
from mlptm_spark.settings.gibbs import AnyGibbsSettings

if TYPE_CHECKING:
    _EveryKindsSettings = AnyGibbsSettings
    _KindName = str
else:
    # A subclass must come before its base.
    _bases = sorted({kind.settings: None for kind in KINDS.values()}, key=lambda x: -len(x.__mro__))
    _EveryKindsSettings = type("_EveryKindsSettings", tuple(_bases), {"__module__": __name__})
    _KindName = Literal[tuple(KINDS)]


class TrainSettings(_EveryKindsSettings):
    """Learn the topics that a corpus's languages share."""

    kind: _KindName = option("the kind of model; cilda is another name for bilda", default="bilda")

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
                raise ValueError(f"--{flag} is for --kind {' and '.join(takers)}, not {self.kind}.")
        return self
