import numpy as np
import pytest
from layouts import lay_out
from scipy.sparse import csr_array
from scipy.special import gammaln
from scipy.stats import dirichlet_multinomial

from mlptm_spark.sampling import priors
from mlptm_spark.sampling.by_group.flags import flag_histogram
from mlptm_spark.sampling.state import FLAG_TYPE


def draw(alpha, rows, length):
    random = np.random.default_rng(0)
    return random.multinomial(length, random.dirichlet(alpha, rows))


def test_alpha_is_recovered_from_the_summed_histograms_of_two_partitions():
    truth = np.array([0.05, 0.3, 1.0, 2.0])
    halves = np.split(draw(truth, 6000, 80), 2)
    histograms = priors.unpack_histograms(
        sum(priors.column_histograms(csr_array(half)) for half in halves)
    )
    alpha = np.full(4, 0.1)
    for _ in range(60):
        alpha = priors.fit_alpha(alpha, *histograms)
    assert alpha == pytest.approx(truth, rel=0.08)


def test_beta_is_recovered():
    counts, beta = draw(np.full(500, 0.05), 100, 2000), 0.01
    for _ in range(30):
        beta = priors.fit_beta(
            beta,
            500,
            priors.histogram_of_values(counts.ravel()),
            priors.histogram_of_values(counts.sum(1)),
        )
    assert beta == pytest.approx(0.05, rel=0.05)


def test_an_empty_topic_keeps_a_positive_prior():
    histograms = priors.unpack_histograms(
        priors.column_histograms(csr_array(np.array([[3, 0], [5, 0]])))
    )
    assert priors.fit_alpha(np.array([0.1, 0.1]), *histograms)[1] > 0


def test_the_likelihood_is_scipys_without_the_orderings():
    alpha = np.array([0.2, 0.7, 1.5])
    counts = draw(alpha, 30, 12)
    orderings = (gammaln(13) - gammaln(counts + 1).sum(axis=1)).sum()
    histograms = priors.unpack_histograms(priors.column_histograms(csr_array(counts)))
    assert priors.log_likelihood(alpha, alpha.sum(), *histograms) == pytest.approx(
        dirichlet_multinomial.logpmf(counts, alpha, 12).sum() - orderings
    )


def test_sigma_is_recovered_from_groups_of_two_and_three_sides():
    groups = [*draw(np.full(2, 0.6), 1500, 60), *draw(np.full(3, 0.6), 1500, 60)]
    layout = lay_out(
        [
            {side: [0] * (60 // len(flag_counts)) for side in range(len(flag_counts))}
            for flag_counts in groups
        ]
    )
    flags = np.concatenate(
        [np.repeat(range(len(flag_counts)), flag_counts) for flag_counts in groups]
    )
    histogram, sigma = flag_histogram(layout, flags.astype(FLAG_TYPE), 3), 5.0
    for _ in range(30):
        sigma = priors.fit_sigma(sigma, histogram)
    assert sigma == pytest.approx(0.6, rel=0.08)


def test_tables_and_concentration_are_those_of_a_simulated_restaurant():
    opens = np.random.default_rng(0).random((4000, 50)) < 2.5 / (2.5 + np.arange(50))
    customers = priors.histogram_of_values(np.full(4000, 50))
    assert priors.expected_tables(np.array([2.5]), customers) == pytest.approx(
        opens.sum(), rel=0.02
    )
    concentration = 1.0
    for _ in range(5):
        concentration = priors.fit_concentration(concentration, opens.sum(), customers)
    assert concentration == pytest.approx(2.5, rel=0.04)
