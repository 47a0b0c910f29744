"""The options of the kinds that serve as baselines."""

from typing import Annotated, Any

from pydantic import model_validator

from mlptm_spark.settings.base import AnyCase, Usage, option
from mlptm_spark.settings.gibbs import Alpha, Beta, Dictionaries
from mlptm_spark.settings.modelling import CommonTrainSettings

_BITAM_TOPICS = 5  # each has a whole table of translations


class EntrySettings(CommonTrainSettings):
    """Of JointLDA and MuTo, whose topics are made of dictionary entries."""

    dictionary: Dictionaries = []
    alpha: Alpha = None
    beta: Beta = None


class PclsaSettings(CommonTrainSettings):
    dictionary: Dictionaries = []
    smoothing: Annotated[float, Usage("F")] = option(
        "the share of a word's probability that pclsa passes to its translations in each sweep",
        default=0.5,
        ge=0,
        le=1,
    )


class BitamSettings(CommonTrainSettings):
    alpha: Alpha = None
    source: Annotated[str | None, AnyCase, Usage("LANG")] = option(
        "the language that bitam translates from (default: the first in the alphabet)", default=None
    )

    @model_validator(mode="before")
    @classmethod
    def _default_to_few_topics(cls, values: dict[str, Any]) -> dict[str, Any]:
        is_bitam = str(values.get("kind")).lower() == "bitam"
        return {"topics": _BITAM_TOPICS} | values if is_bitam else values
