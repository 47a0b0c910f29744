"""The options of the kinds that Gibbs sampling trains.

`TrainSettings` inherits from all of these, so each check asks first which kind was chosen.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mlptm_spark.settings.base import AnyCase, Path, Usage
from mlptm_spark.settings.modelling import CommonTrainSettings

MAX_LEARNED_TOPICS = 5000  # merging weighs every pair

Prior = Annotated[float, Field(ge=1e-6, le=1e6)]


class GibbsSettings(CommonTrainSettings):
    start_from: Annotated[Path | None, Usage("MODEL", "output")] = Field(
        default=None, description="go on from this model, keeping its topics and their ids"
    )
    first_new_topic: Annotated[int, Usage("ID")] = Field(
        default=0, ge=0, le=1 << 30, description="the least id for a topic that inherits none"
    )
    alpha: Annotated[Prior | None, Usage("A")] = Field(
        default=None,
        description="the prior per topic (npsymcorrlda: over all topics); learned unless given",
    )
    beta: Annotated[Prior | None, Usage("B")] = Field(
        default=None, description="the prior per word; learned unless given"
    )
    sweeps_per_round: int | None = Field(
        default=None, ge=1, description="sweeps between synchronizations; follows --partitions"
    )
    checkpoint_seconds: Annotated[float | None, Usage("SECONDS", "manner")] = Field(
        default=None, ge=0, description="between checkpoints; 60, or more if they take long"
    )
    skip_memory_check: Annotated[bool, Usage(role="manner")] = Field(
        default=False, description="train even if the estimated memory is not there"
    )


class SwitchLdaSettings(GibbsSettings):
    eta: Annotated[Prior, Usage("E")] = Field(
        default=1.0, description="switchlda's prior on a topic's languages"
    )


class CorrLdaSettings(GibbsSettings):
    pivot: Annotated[str | None, AnyCase, Usage("LANG")] = Field(
        default=None, description="the language whose topics the others copy, for corrlda"
    )

    @model_validator(mode="after")
    def _check_pivot(self) -> Self:
        if self.kind == "corrlda" and not self.pivot:
            raise ValueError(
                "--kind corrlda needs --pivot LANG, the language that the others copy."
            )
        return self


class SymCorrLdaSettings(GibbsSettings):
    flags: Annotated[Literal["sampled", "lengths"], AnyCase] = Field(
        default="sampled", description="what a symmetric model's choice of pivots follows"
    )
    sigma: Annotated[Prior | None, Usage("S")] = Field(
        default=None, description="a symmetric model's prior on pivots; learned unless given"
    )

    @model_validator(mode="after")
    def _check_sigma(self) -> Self:
        if self.sigma and self.flags == "lengths":
            raise ValueError("--sigma has no bearing on --flags lengths. Leave one out.")
        return self


class NpSymCorrLdaSettings(SymCorrLdaSettings):
    max_topics: Annotated[int, Usage("K")] = Field(
        default=2000, ge=1, le=MAX_LEARNED_TOPICS, description="npsymcorrlda never has more"
    )
    resolution: Annotated[float, Usage("R")] = Field(
        default=1.0, ge=1e-3, le=1e3, description="how fine npsymcorrlda's topics are"
    )
    gamma: Annotated[Prior | None, Usage("G")] = Field(
        default=None, description="npsymcorrlda's corpus-level concentration; learned unless given"
    )

    @model_validator(mode="after")
    def _check_max_topics(self) -> Self:
        if self.kind == "npsymcorrlda" and self.topics > self.max_topics:
            if "topics" in self.model_fields_set:
                raise ValueError(f"--topics {self.topics} is above --max-topics {self.max_topics}.")
            object.__setattr__(self, "topics", self.max_topics)
        return self


class AnyGibbsSettings(SwitchLdaSettings, CorrLdaSettings, NpSymCorrLdaSettings):
    """What the one trainer of all these kinds reads."""
