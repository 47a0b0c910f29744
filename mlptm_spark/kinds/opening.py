"""Opening a model of any kind."""

from mlptm_spark.errors import InputError
from mlptm_spark.kinds import KINDS
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.outputs import Output, open_output
from mlptm_spark.storage.paths import locate


def open_model(spark: Session, path: str) -> tuple[Encoder, Output]:
    """A model of any kind, and its folder."""
    return model_at(locate(spark, path))


def model_at(folder: Location) -> tuple[Encoder, Output]:
    output = open_output(folder, "model")
    if (name := output.manifest["kind"]) not in KINDS:
        raise InputError(
            f"{output.folder} is a {name} model, which this release cannot read. "
            "Upgrade mlptm-spark."
        )
    return KINDS[name].open(output), output


def open_topic_model(spark: Session, path: str, purpose: str) -> tuple[TopicModel, Output]:
    """The same for a `purpose`, such as `report`, that needs each topic's counts of words."""
    return topic_model_at(locate(spark, path), purpose)


def topic_model_at(folder: Location, purpose: str) -> tuple[TopicModel, Output]:
    model, output = model_at(folder)
    if not (isinstance(model, TopicModel) and KINDS[model.kind].has_topic_counts):
        raise InputError(
            f"{purpose} needs each topic's counts of words to be the whole model, and "
            f"{output.folder}, a {model.kind} model, has other parameters. Train another kind, "
            "such as bilda or tiedlda."
        )
    return model, output
