import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlptm_spark import InputError, TrainSettings
from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.sampling.state import Priors
from mlptm_spark.storage.upgrades import upgraded_manifest
from mlptm_spark.training.planning.plan import plan_run, sampled_size
from mlptm_spark.training.planning.schedule import Schedule, Scope, default_sweeps_per_round

GIVEN = Priors(np.full(10, 0.1), np.array([0.01]), np.array([1000]))


def pairs(tokens):
    return CorpusSize(int(tokens) // 800, int(tokens) // 400, int(tokens))


def plan(size, linked=None, **options):
    settings = TrainSettings(corpus="corpus", output="model", **options)
    return plan_run(settings, size, linked or size, Cluster(1, 2, is_local=True))


def follow(schedule, likelihood):
    """The phase of each sweep that is made."""
    history, phases = [], []
    while sweeps := schedule.next_round(len(phases)):
        assert sweeps[0] == len(phases) + 1
        assert schedule.phase(sweeps[0]) == schedule.phase(sweeps[-1])
        assert schedule.least_end(len(phases)) <= schedule.end
        phases += [schedule.phase(sweeps[0]).name] * len(sweeps)
        history.append({"sweep": sweeps[-1], "log_likelihood": likelihood(sweeps[-1])})
        schedule.check_convergence(history)
    return phases


@given(
    st.integers(1, 400),
    st.sampled_from([1e5, 1e9]),
    st.sampled_from([{}, {"kind": "npsymcorrlda"}, {"pilot_tokens": 10**5}, {"start_from": "old"}]),
    st.none() | st.integers(1, 50),
)
def test_given_sweeps_count_all_phases_and_end_on_all_tokens_at_the_given_priors(
    sweeps, tokens, options, interval
):
    schedule = plan(pairs(tokens), sweeps=sweeps, sweeps_per_round=interval, **options)
    assert len(follow(schedule, lambda _: -9.0)) == sweeps
    last = schedule.phase(sweeps).scope
    assert last == Scope(last.partitions, last.replicas)
    assert schedule.annealed(sweeps, GIVEN, 10**6) == GIVEN


def test_sampling_ends_when_the_likelihood_stops_rising_or_as_planned():
    flat, rising = plan(pairs(1e6)), plan(pairs(1e6))
    assert follow(flat, lambda _: -9.0).count("sampling") == 6
    assert follow(rising, lambda sweep: -30 + sweep / 20).count("sampling") == 9
    assert (flat.stopped_by, rising.stopped_by) == ("convergence", "planned")


def test_beta_cools_to_its_target_but_stays_below_the_counts():
    schedule = plan(pairs(1e6), sweeps=100)
    betas = [schedule.annealed(sweep, GIVEN, 10**4).beta[0] for sweep in range(61, 91)]
    assert betas == sorted(set(betas), reverse=True)
    assert (betas[0], betas[-1]) == pytest.approx((0.2, 0.01), rel=0.01)
    assert schedule.annealed(61, GIVEN, 100).beta[0] == 0.01


def test_more_replicas_synchronize_sooner():
    intervals = [default_sweeps_per_round(replicas) for replicas in (1, 2, 16, 17)]
    assert intervals == sorted(set(intervals), reverse=True)


def test_the_early_phases_of_a_large_corpus_take_samples_on_fewer_replicas():
    size = pairs(1e9)
    scopes = [phase.scope for phase in plan(size, topics=1000).phases]
    tokens = [sampled_size(scope, size, size).tokens for scope in scopes]
    assert tokens == pytest.approx([3e7, 1e8, 1e9], rel=0.01)
    assert [scope.replicas for scope in scopes] == [1, 1, 8]
    assert not any(phase.scope.is_sample for phase in plan(size, pilot_tokens=0).phases)
    with pytest.raises(InputError, match="--start-from has no pilot"):
        plan(size, start_from="earlier", pilot_tokens=1000)


@pytest.mark.parametrize(("topics", "lone_share"), [(100, 0), (1000, 0.125), (4000, None)])
def test_lone_documents_join_the_early_phases_only_if_the_pairs_are_too_few(topics, lone_share):
    schedule = plan(CorpusSize(22_500, 25_000, 10**7), pairs(2e6), topics=topics)
    assert [phase.scope.lone_share for phase in schedule.phases] == [lone_share, lone_share, None]


@pytest.mark.parametrize(("lone_tokens", "sweeps"), [(1e5, 9), (2e6, 2), (2e7, 0)])
def test_the_more_lone_documents_the_fewer_sweeps_they_get(lone_tokens, sweeps):
    linked, lone = pairs(2e6), int(lone_tokens) // 400
    schedule = plan(CorpusSize(*np.add(linked, [lone, lone, int(lone_tokens)]).tolist()), linked)
    assert follow(schedule, lambda sweep: -30 + sweep / 20).count("sampling") == sweeps
    assert schedule.stopped_by == "planned"


def test_a_schedule_comes_back_from_its_record():
    schedule = plan(pairs(1e9), topics=1000)
    assert Schedule.from_record(json.loads(json.dumps(schedule.record()))) == schedule


def test_a_released_checkpoint_in_a_pilot_keeps_its_tokens_and_its_sweeps():
    old = {"partitions": 16, "replicas": 8, "sweeps_per_round": 4, "burn_in": 60, "searched": 0}
    old |= {"cooling": 15, "averaged": 9, "end": 84, "stopped_by": "pilot", "rebalancing": [24, 33]}
    old["pilot"] = {"share": 0.3, "max_length": 100, "replicas": 1, "sweeps_per_round": 5}
    stored = {"format": "mlptm-spark/checkpoint", "estimate": {"schedule": old, "samples": 0}}
    schedule = Schedule.from_record(upgraded_manifest(stored)["estimate"]["schedule"])
    assert schedule.phase(60).scope == Scope(2, 1, share=0.3, max_length=100, thinned=True)
    assert schedule.phase(61).scope == Scope(16, 8)
    assert schedule.rebalances_after(range(21, 25))
    assert (
        follow(schedule, lambda _: -9.0) == ["burn-in"] * 60 + ["cooling"] * 15 + ["sampling"] * 9
    )
