"""Making a run's list of phases. Its time grows smoothly with the tokens and the topics."""

from math import ceil

import numpy as np

from mlptm_spark.corpus.training_corpus import CorpusSize
from mlptm_spark.engine.runner import Cluster
from mlptm_spark.sampling.samplers import SAMPLERS
from mlptm_spark.sampling.thinning import MAX_KEPT
from mlptm_spark.settings.gibbs import AnyGibbsSettings
from mlptm_spark.training.planning.division import divide
from mlptm_spark.training.planning.schedule import (
    Phase,
    PhaseName,
    Schedule,
    Scope,
    default_sweeps_per_round,
)

# Without --sweeps. The search and the sampling may end sooner.
_SWEEPS = {"search": 1000, "burn-in": 80, "cooling": 20, "sampling": 9, "merging": 1}
_SAMPLING_WITH_FLAGS = 15  # which start when the sampling does
_SHORT_ROUND = 3  # sweeps: the priors are still settling, and the run may end after any round
_SWEEPS_AFTER_SEARCH = 30  # of burn-in
# With under so many tokens a sweep learns less, and with under so many topics each has more tokens
# to move. So burn-in and cooling grow by this power of the larger shortfall.
_AMPLE_TOKENS = 30_000_000
_AMPLE_TOPICS = 1000
_FEWEST_TOPICS = 150  # fewer lengthen them no more
_LENGTHENING_POWER = 0.2
_MAX_LENGTHENING = 2.0
# Of --sweeps. Sampling gets the rest.
_SHARES = {"burn-in": 0.6, "cooling": 0.3}
_SHARES_WITH_SEARCH = {"search": 0.6, "burn-in": 0.0, "cooling": 0.1, "merging": 0.15}
# Early, since a topic that stays idle fills up with words that belong to no subject.
_REBALANCING_SHARES = {"burn-in": (0.12, 0.25, 0.37, 0.5, 0.7), "cooling": (0.2, 0.4, 0.6)}
_WARM_START_SWEEPS = 24
_WARM_START_GROWING_SWEEPS = 48  # if new topics need time to grow apart and merge

# The most tokens that an early phase samples: the first number for each topic, or else the second.
_PILOT_TOKENS = (30_000, 10_000_000)
_COOLING_TOKENS = (100_000, 40_000_000)
_MIN_GROUPS = 100  # whatever --pilot-tokens says, or a hash might pick none
_MIN_LENGTH = 100  # tokens of a pilot's side: many short sides teach more than few long ones
# Groups without counterparts join the early phases only to give each topic so many tokens.
_LEAST_TOKENS_PER_TOPIC = 3000
# Sweeps over those part the languages. Sampling has this many, times the other tokens over theirs.
_LONE_SWEEPS = 2
_LONG_ROUND_TOKENS = 25_000_000  # of a replica: its counts are then fresh enough for longer rounds


def plan_run(
    settings: AnyGibbsSettings, size: CorpusSize, linked: CorpusSize, cluster: Cluster
) -> Schedule:
    """`linked` is the size of the groups that have counterparts."""
    whole = divide(settings, size.tokens, size.groups, cluster)
    learns_topics = SAMPLERS[settings.kind].learns_topics
    linked = taken_as_linked(settings, size, linked)

    def phase(name: PhaseName, sweeps: int, scope: Scope) -> Phase:
        interval = default_sweeps_per_round(scope.replicas)
        if scope.replicas == 1 and name == "burn-in" and not settings.has_ties:
            interval *= 2  # nothing is stale, and nothing is fitted or carried between rounds
        elif not scope.thinned and size.tokens >= _LONG_ROUND_TOKENS * whole.replicas:
            interval = min(2 * interval, default_sweeps_per_round(1))
        if name in ("sampling", "merging") and not settings.start_from:
            interval = min(interval, _SHORT_ROUND)
        # Without counterparts, the best split of a topic is by language. A search makes its own.
        shares = () if settings.has_ties or learns_topics else _REBALANCING_SHARES.get(name, ())
        rebalancing = sorted({int(sweeps * share) for share in shares})
        return Phase(name, sweeps, scope, settings.sweeps_per_round or interval, rebalancing)

    if settings.start_from:
        usual = _WARM_START_GROWING_SWEEPS if learns_topics else _WARM_START_SWEEPS
        only = phase("merging" if learns_topics else "sampling", settings.sweeps or usual, whole)
        return Schedule((only,), "sweeps")
    topic_count = settings.max_topics if learns_topics else settings.topic_count
    pilot_tokens = settings.pilot_tokens or _budget(_PILOT_TOKENS, topic_count)
    cooling_tokens = max(pilot_tokens, _budget(_COOLING_TOKENS, topic_count))
    if settings.pilot_tokens == 0:
        pilot_tokens = cooling_tokens = size.tokens
    early = _without_lone_groups(whole, size, linked, topic_count)
    pilot = _pilot(early, size, linked, pilot_tokens)
    cooling = _sample(early, size, linked, cooling_tokens / linked.tokens)
    scopes = {"search": pilot, "burn-in": pilot, "cooling": cooling}
    if settings.sweeps:
        lengths = _shared_out(settings.sweeps, learns_topics)
    else:
        late = size.tokens - sampled_size(early, size, linked).tokens
        lengths = _usual_lengths(settings, topic_count, linked.tokens, late / size.tokens)
    phases = (phase(name, sweeps, scopes.get(name, whole)) for name, sweeps in lengths.items())
    stopped_by = "sweeps" if settings.sweeps else None if lengths["sampling"] else "planned"
    return Schedule(tuple(phases), stopped_by)


def taken_as_linked(settings: AnyGibbsSettings, size: CorpusSize, linked: CorpusSize) -> CorpusSize:
    """All groups count as linked if ties link them, or if none has a counterpart."""
    return size if settings.has_ties or not linked.groups else linked


def sampled_size(scope: Scope, size: CorpusSize, linked: CorpusSize) -> CorpusSize:
    """About what the scope has. Thinning is taken to cut sides of equal lengths."""
    lone_share = scope.share if scope.lone_share is None else scope.lone_share
    groups, sides, tokens = (
        scope.share * own + lone_share * (every - own)
        for every, own in zip(size, linked, strict=True)
    )
    if scope.thinned:
        tokens = min(tokens, sides * min(scope.max_length or MAX_KEPT, MAX_KEPT))
    return CorpusSize(ceil(groups), ceil(sides), ceil(tokens))


def _phase_names(learns_topics: bool) -> list[PhaseName]:
    names: list[PhaseName] = ["burn-in", "cooling", "sampling"]
    return ["search", *names, "merging"] if learns_topics else names


def _shared_out(sweeps: int, learns_topics: bool) -> dict[PhaseName, int]:
    shares = _SHARES_WITH_SEARCH if learns_topics else _SHARES
    lengths = {name: int(sweeps * shares.get(name, 0)) for name in _phase_names(learns_topics)}
    return lengths | {"sampling": sweeps - sum(lengths.values())}


def _usual_lengths(
    settings: AnyGibbsSettings, topic_count: int, tokens: int, late_share: float
) -> dict[PhaseName, int]:
    """`late_share` of the tokens are of lone groups that only the sampling has."""
    sampler = SAMPLERS[settings.kind]
    sweeps: dict[str, float] = {**_SWEEPS}
    if sampler.learns_topics:
        sweeps["burn-in"] = _SWEEPS_AFTER_SEARCH
    shortfall = max(
        _AMPLE_TOKENS / max(1, tokens), _AMPLE_TOPICS / max(_FEWEST_TOPICS, topic_count)
    )
    factor = float(np.clip(shortfall**_LENGTHENING_POWER, 1, _MAX_LENGTHENING))
    sweeps["burn-in"] *= factor
    sweeps["cooling"] *= factor * (2 if settings.has_ties else 1)  # ties work round by round
    if sampler.pivots:
        sweeps["sampling"] = _SAMPLING_WITH_FLAGS
    elif late_share:
        sweeps["sampling"] = min(sweeps["sampling"], _LONE_SWEEPS * (1 / late_share - 1))
    return {name: round(sweeps[name]) for name in _phase_names(sampler.learns_topics)}


def _budget(tokens: tuple[int, int], topic_count: int) -> int:
    return max(tokens[0] * topic_count, tokens[1])


def _without_lone_groups(
    whole: Scope, size: CorpusSize, linked: CorpusSize, topic_count: int
) -> Scope:
    """Topics that form among lone documents have one language, so those come in last."""
    lacking = _LEAST_TOKENS_PER_TOPIC * topic_count - linked.tokens
    lone_tokens = size.tokens - linked.tokens
    if not lone_tokens or lacking >= lone_tokens:
        return whole
    return whole._replace(lone_share=max(0, lacking) / lone_tokens)


def _pilot(early: Scope, size: CorpusSize, linked: CorpusSize, tokens: int) -> Scope:
    """To keep within so many tokens, sides are shortened first, and then groups are left out."""
    length = max(_MIN_LENGTH, tokens // linked.sides)
    shortened = early._replace(thinned=True)
    if length < MAX_KEPT and tokens < linked.tokens:
        shortened = shortened._replace(max_length=length)
    return _sample(shortened, size, linked, tokens / min(linked.tokens, _MIN_LENGTH * linked.sides))


def _sample(scope: Scope, size: CorpusSize, linked: CorpusSize, share: float) -> Scope:
    """A sample gets its share of the replicas, since few of them need to exchange little."""
    scope = scope._replace(share=min(1.0, max(share, _MIN_GROUPS / linked.groups)))
    if not scope.is_sample:
        return scope
    loaded = scope._replace(thinned=scope.max_length is not None)
    replicas = ceil(scope.replicas * sampled_size(loaded, size, linked).tokens / size.tokens)
    return scope._replace(partitions=replicas * scope.partitions_of(0), replicas=replicas)
