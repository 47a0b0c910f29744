"""The executors' side of a run: the blocks, their samples and the shards, kept between rounds."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from mlptm_spark.engine.runner import Dataset, Runner, Shared
from mlptm_spark.sampling.state import Sample
from mlptm_spark.training.gibbs import estimation, requests, rounds, shards
from mlptm_spark.training.gibbs.blocks import TokenBlock
from mlptm_spark.training.gibbs.pieces import ByPiece
from mlptm_spark.training.gibbs.requests import RoundRequest, RunConfig
from mlptm_spark.training.gibbs.review import Review, review_round
from mlptm_spark.training.gibbs.rounds import ReplicaState
from mlptm_spark.training.gibbs.shards import Shard
from mlptm_spark.training.placement import is_resident
from mlptm_spark.training.planning.schedule import Scope

Result = TypeVar("Result")
LoadBlocks = Callable[[Scope, ExitStack], Dataset[TokenBlock]]


class Replicas:
    """Runs rounds. Leaving the `with` block frees what the executors keep."""

    blocks: Dataset[TokenBlock]  # of the last round
    states: Dataset[ReplicaState]  # after it

    def __init__(
        self,
        runner: Runner,
        config: Shared[RunConfig],
        load_blocks: LoadBlocks,
        first_shards: Dataset[Shard],
        samples: Dataset[Sample] | None,
    ) -> None:
        """`samples` are those of a checkpoint, which the first round is to count."""
        self.shards = first_shards
        self._runner = runner
        self._config = config
        self._load_blocks = load_blocks
        self._samples: Dataset[Any] | None = samples
        self._blocks: dict[Scope, Dataset[TokenBlock]] = {}
        self._blocks_scope = ExitStack()
        self._thinned_scope = ExitStack()
        self._round_scope = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for scope in (self._round_scope, self._thinned_scope, self._blocks_scope):
            scope.close()

    def run_round(self, request: RoundRequest) -> Review:
        config = self._config
        with ExitStack() as scope:
            shared = self._runner.share(request, scope)
            advanced = self._step(rounds.run_round, shared, scope)
            self._samples = self.states = self._held(advanced, request.scope, scope)
            contributions = partial(_contributions, config)
            received = self.states.send(contributions, config.value.pieces.shards, scope)
            added = self.shards.zip(received).map(partial(_add_up, config, shared))
            self.shards = added.hold(scope, self._runner.cluster.cores)
            reports = self.shards.map(lambda shard: shard.report)
            review = reports.combine(partial(_review, config, shared))
            self._round_scope.close()
            self._round_scope = scope.pop_all()
        return review

    def estimate(self, request: RoundRequest) -> Dataset[ByPiece]:
        """The model's counts, by shard."""
        scope = self._round_scope
        expected = self._step(estimation.expectations, self._runner.share(request, scope), scope)
        messages = expected.hold(scope, request.scope.partitions_of(0))
        received = messages.send(iter, self._config.value.pieces.shards, scope)
        counts = self.shards.zip(received).map(partial(_model_counts, self._config))
        return counts.hold(scope, self._runner.cluster.cores)

    def _step(
        self, step: Callable[..., Result], shared: Shared[RoundRequest], scope: ExitStack
    ) -> Dataset[Result]:
        """Each replica calls `step` with the arguments of `rounds.run_round`."""
        request = shared.value
        inputs: dict[str, Dataset[Any]] = {"block": self._blocks_for(request.scope)}
        if self._samples and not isinstance(request.step, requests.Place):
            inputs["before"] = self._samples
        if request.needs_counts:
            hand_out = partial(_hand_out, self._config, shared)
            inputs["counts"] = self.shards.send(hand_out, request.scope.replicas, scope)
        first, *others = inputs.values()
        return first.zip(*others).map(partial(_advance, step, self._config, shared, tuple(inputs)))

    def _held(self, values: Dataset[Result], scope: Scope, stack: ExitStack) -> Dataset[Result]:
        resident = is_resident(scope, self._config.value.token_total, self._runner.cluster)
        return values.hold(stack, scope.partitions_of(0), resident)

    def _blocks_for(self, scope: Scope) -> Dataset[TokenBlock]:
        """Load the scope's blocks when a round first needs them, and free those that are over."""
        whole = scope._replace(thinned=False)
        if not scope.thinned:
            self._thinned_scope.close()
        if whole not in self._blocks:
            self._blocks_scope.close()
            self._blocks = {}
            loaded = self._load_blocks(whole, self._blocks_scope)
            self._blocks[whole] = self._held(loaded, scope, self._blocks_scope)
        if scope not in self._blocks:
            thinned = self._blocks[whole].map(TokenBlock.thinned)
            self._blocks[scope] = self._held(thinned, scope, self._thinned_scope)
        self.blocks = self._blocks[scope]
        return self.blocks


def _hand_out(config: Shared[RunConfig], request: Shared[RoundRequest], shard: Shard) -> Any:
    return shards.hand_out(config.value, request.value, shard)


def _advance(
    step: Callable[..., Result],
    config: Shared[RunConfig],
    request: Shared[RoundRequest],
    names: tuple[str, ...],
    values: tuple[Any, ...],
) -> Result:
    inputs = dict(zip(names, values, strict=True))
    before = inputs.get("before")
    sample = before.sample if isinstance(before, ReplicaState) else before
    _, messages = inputs.get("counts", (0, []))
    counts = [piece for message in messages for piece in message]
    return step(config.value, request.value, inputs["block"], sample, counts)


def _model_counts(config: Shared[RunConfig], values: tuple[Any, ...]) -> ByPiece:
    shard, (_, received) = values
    return estimation.model_counts(config.value, shard, received)


def _contributions(config: Shared[RunConfig], state: ReplicaState) -> Any:
    return shards.contributions(config.value, state)


def _add_up(
    config: Shared[RunConfig], request: Shared[RoundRequest], values: tuple[Any, ...]
) -> Shard:
    before, (_, received) = values
    return shards.add_up(config.value, request.value, before, received)


def _review(config: Shared[RunConfig], request: Shared[RoundRequest], reports: list[Any]) -> Review:
    return review_round(config.value, request.value, reports)
