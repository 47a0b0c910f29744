import numpy as np
from layouts import lay_out

from mlptm_spark.sampling.thinning import thin


def test_thinning_balances_sides():
    layout = lay_out(
        [{0: [0] * 9000, 1: [1] * 80}, {0: [1] * 200, 1: [2] * 4}, *[{1: [0] * 400}] * 30]
    )
    positions, thinned = thin(layout)
    assert np.diff(thinned.side_starts).tolist() == [80, 80, 50, 4, *[300] * 30]
    assert np.all(np.diff(positions) > 0)
