import pytest
from svd_kind import SvdKind

from mlptm_spark.kinds import KINDS
from mlptm_spark.settings.base import option
from mlptm_spark.settings.modelling import CommonTrainSettings
from mlptm_spark.training.settings import merged_settings


class Own(CommonTrainSettings):
    tolerance: float = option("when to stop", default=0.1)


class Redeclares(CommonTrainSettings):
    alpha: float = option("a penalty", default=2.0)


class ChangesADefault(CommonTrainSettings):
    topics: int = option("the number of topics", default=7)


class Requires(CommonTrainSettings):
    rank: int = option("the rank")


def merged_with(settings):
    return merged_settings([*KINDS.values(), SvdKind("svd", settings)])


def test_a_kinds_option_joins_the_others():
    fields = merged_with(Own).model_fields
    assert fields["tolerance"].default == 0.1
    assert fields["eta"].default == 1.0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (Redeclares, "declare `alpha` differently"),
        (ChangesADefault, "declare `topics` differently"),
        (Requires, "`rank` needs a default"),
    ],
)
def test_an_option_that_would_change_other_kinds_is_refused(settings, cause):
    with pytest.raises(TypeError, match=cause):
        merged_with(settings)
