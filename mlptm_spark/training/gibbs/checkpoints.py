"""Checkpoints: one finished output for each, named by its sweep, of which the newest is kept."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlptm_spark.engine.runner import Dataset, Runner
from mlptm_spark.errors import InputError
from mlptm_spark.sampling.state import Sample
from mlptm_spark.storage.claims import Claim
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output, find_output, open_output
from mlptm_spark.storage.provenance import differences
from mlptm_spark.training.gibbs.chain_state import ChainState
from mlptm_spark.training.gibbs.rounds import ReplicaState
from mlptm_spark.training.runs.consensus import Pool
from mlptm_spark.training.runs.ensemble import Ensemble

# A replica's sample in its block's order, as little-endian 16-bit numbers.
_ASSIGNMENTS = pa.schema(
    [("partition", pa.int32()), ("topics", pa.binary()), ("flags", pa.binary())]
)
_STORED_TYPE = "<u2"


class Checkpoint(NamedTuple):
    output: Output
    state: ChainState

    def samples(self, runner: Runner, scope: ExitStack) -> Dataset[Sample]:
        replicas = self.state.schedule.phase(self.state.sweeps).scope.replicas
        rows = runner.read(self.output, "assignments", _ASSIGNMENTS)
        return rows.send(_samples_by_replica, replicas, scope).map(lambda received: received[1][0])

    def ensemble(self, word_count: int) -> Ensemble | None:
        if not self.output.has("runs"):
            return None
        pool = Pool.from_table(self.output.table("runs"), word_count)
        return Ensemble(pool, self.output.manifest["ensemble"])


@dataclass(frozen=True)
class Checkpoints:
    folder: Location
    provenance: Manifest  # the run's
    claim: Claim | None

    def save(
        self, state: ChainState, ensemble: Ensemble | None, replicas: Dataset[ReplicaState]
    ) -> None:
        if self.claim:
            self.claim.confirm()
        draft = Draft(self.folder / f"sweep-{state.sweeps:09}", "checkpoint")
        draft.folder.delete()
        replicas.write(draft.folder / "assignments", _assignments, _ASSIGNMENTS)
        if ensemble:
            draft.write_table("runs", ensemble.pool.table())
        # The stored key `estimate` holds the chain's state.
        stored = {"estimate": state.record(), "ensemble": ensemble and ensemble.record}
        draft.finish(self.provenance | stored)
        for older in self.folder.children():
            if older.name != draft.folder.name:
                older.delete()

    def newest(self) -> Checkpoint | None:
        """Raises if it is damaged, or belongs to another run."""
        finished = [folder for folder in self.folder.children() if find_output(folder)]
        if not finished:
            return None
        try:
            output = open_output(finished[-1], "checkpoint")
            if changes := differences(output.manifest, self.provenance):
                raise InputError(
                    f"{output.folder} is the checkpoint of another run: {'; '.join(changes)}. "
                    "Repeat that run's command to resume it."
                )
            output.files_of("assignments")
        except InputError as error:
            raise InputError(*error.args, "To discard the checkpoint, add --restart.") from None
        return Checkpoint(output, ChainState.from_record(output.manifest["estimate"]))


def _assignments(replica: ReplicaState) -> Iterator[pa.Table]:
    stored = ([part.astype(_STORED_TYPE, copy=False).tobytes()] for part in replica.sample)
    yield pa.table([[replica.number], *stored], schema=_ASSIGNMENTS)


def _samples_by_replica(table: pa.Table) -> Iterator[tuple[int, Sample]]:
    for row in table.to_pylist():
        parts = (np.frombuffer(row[name], _STORED_TYPE) for name in Sample._fields)
        yield row["partition"], Sample(*parts)
