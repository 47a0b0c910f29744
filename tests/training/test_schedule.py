import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark.sampling.state import Priors
from mlptm_spark.training.planning.schedule import Division, Schedule, default_sweeps_per_round


def follow(schedule, likelihood):
    done, history, phases = 0, [], []
    while sweeps := schedule.next_round(done):
        assert sweeps[0] == done + 1
        done = sweeps[-1]
        history.append({"sweep": done, "log_likelihood": likelihood(done)})
        schedule.check_convergence(history)
        phases.append(schedule.phase(done))
    return done, phases


@given(st.integers(1, 400), st.integers(1, 100), st.none() | st.integers(1, 50))
def test_given_sweeps_are_run_exactly_and_end_in_averaging_at_the_given_priors(
    sweeps, partitions, interval
):
    schedule = Schedule.create(sweeps, Division(partitions, partitions), interval)
    done, phases = follow(schedule, lambda _: -9.0)
    assert (done, phases[-1]) == (sweeps, "averaging")
    given = Priors(np.array([0.1]), np.array([0.01]), np.array([9]))
    assert schedule.annealed(sweeps - schedule.averaged + 1, given, 10**6, 1.0) == given


@pytest.mark.parametrize("plateau", [300, 700])
def test_without_sweeps_a_run_lasts_as_long_as_the_likelihood_rises(plateau):
    schedule = Schedule.create(None, Division(2, 1), None)
    done, _ = follow(schedule, lambda sweep: -12 + min(sweep, plateau) / 500)
    assert schedule.stopped_by == "convergence"
    assert plateau < done - schedule.averaged < plateau + 50


def test_a_run_that_never_converges_ends_and_says_so():
    schedule = Schedule.create(None, Division(1, 1), None)
    follow(schedule, lambda sweep: -30 + sweep / 100)
    assert schedule.stopped_by == "limit"


def test_beta_cools_after_burn_in_but_stays_below_the_counts():
    schedule = Schedule.create(100, Division(2, 1), None)
    given = Priors(np.full(10, 0.1), np.array([0.01]), np.array([1000]))
    betas = [schedule.annealed(sweep, given, 10**6, 1.0).beta[0] for sweep in range(36, 66)]
    assert betas == sorted(set(betas), reverse=True)
    assert (betas[0], betas[-1]) == pytest.approx((0.093, 0.01), abs=0.001)
    assert schedule.annealed(36, given, 400, 1.0).beta[0] == 0.01


def test_more_replicas_synchronize_sooner():
    intervals = [default_sweeps_per_round(replicas) for replicas in (1, 2, 16, 17)]
    assert intervals == sorted(set(intervals), reverse=True)


def test_after_burn_in_on_a_pilot_a_few_sweeps_sample_all_groups_on_all_replicas():
    pilot = {"share": 0.1, "max_length": 100, "replicas": 2, "sweeps_per_round": 3}
    schedule = Schedule.create(None, Division(128, 16), None).with_pilot(pilot, 24)
    done, phases = follow(schedule, lambda sweep: -30 + sweep / 100)
    divisions = [schedule.division(schedule.scope(sweep)) for sweep in range(1, done + 1)]
    assert divisions == [Division(16, 2, 0.1, 100)] * schedule.burn_in + [Division(128, 16)] * 24
    assert phases[-1] == "averaging"
    assert max(schedule.rebalancing) < schedule.burn_in
