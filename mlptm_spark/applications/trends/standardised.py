"""Each topic's share period by period, as it would be if the mix of strata never changed."""

from collections.abc import Sequence

import numpy as np

from mlptm_spark.applications.trends.findings import Finding
from mlptm_spark.applications.trends.shares import summing
from mlptm_spark.applications.trends.tally import Tally

_ROUNDS = 100
_SMALLEST = 1e-12


def standardising_factors(tally: Tally, place: int, findings: Sequence[Finding]) -> np.ndarray:
    """(periods, topics): what turns a period's share into the standardised one.

    Most periods lack some stratum, so a share is taken to be its stratum's level times its
    period's, which iterative proportional fitting estimates. The fixed mix is that of the topic's
    finding, so that the line shows what that claims, or else the whole collection's.
    """
    periods = tally.codes[:, place]
    count = sum(value is not None for value in tally.values[place])
    parts = tally.parts(place) * (periods < count)
    strata = tally.numbers(*tally.plan.fixed)
    in_stratum, in_period = summing(strata, parts), summing(periods, parts)[:count]
    documents = summing(strata, parts * tally.sums.documents) @ summing(periods)[:count].T
    of_strata, of_periods = in_stratum @ tally.sums.weights, in_period @ tally.sums.weights
    trend = np.ones_like(of_periods)
    for _ in range(_ROUNDS):
        levels = of_strata / np.maximum(documents @ trend, _SMALLEST)
        expected = np.maximum(documents.T @ levels, _SMALLEST)
        trend = of_periods / expected
    fixed = documents.sum(axis=1) @ levels / max(documents.sum(), _SMALLEST)
    for each in findings:
        if each.place == place and each.standard is not None:
            fixed[each.topic] = each.standard @ levels[: len(each.standard), each.topic]
    return np.asarray(fixed * documents.sum(axis=0)[:, None] / expected)
