"""Checkpoints: one finished output for each, named by its sweep, of which the newest is kept."""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mlptm_spark.errors import InputError
from mlptm_spark.model.matrix_parts import from_parts, in_parts
from mlptm_spark.storage.claims import Claim
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import find_output, open_output
from mlptm_spark.storage.provenance import differences
from mlptm_spark.training.chain_state import ChainState
from mlptm_spark.training.partitions import ASSIGNMENTS

_SUMS = pa.schema([("index", pa.int32()), ("topic", pa.int32()), ("count", pa.int64())])


@dataclass(frozen=True)
class Checkpoints:
    folder: Location
    provenance: Manifest  # the run's
    claim: Claim | None

    def save(self, state: ChainState, assignments: DataFrame) -> None:
        if self.claim:
            self.claim.confirm()
        draft = Draft(self.folder / f"sweep-{state.sweeps:09}", "checkpoint")
        draft.folder.delete()
        draft.write_frame("assignments", assignments)
        for part, cells in enumerate(in_parts(state.sample_sum)):
            draft.write_table("sums", pa.table(list(cells), _SUMS.names).cast(_SUMS), part)
        shape = [int(size) for size in state.sample_sum.shape]
        # The stored key `estimate` holds the chain's state.
        draft.finish({**self.provenance, "estimate": state.record(), "shape": shape})
        for older in self.folder.children():
            if older.name != draft.folder.name:
                older.delete()

    def newest(self, spark: SparkSession) -> tuple[ChainState, DataFrame] | None:
        """The chain's state and the tokens' sample. Raises if they belong to another run."""
        finished = [folder for folder in self.folder.children() if find_output(folder)]
        if not finished:
            return None
        try:
            output = open_output(finished[-1], "checkpoint")
            saved = output.manifest
            if changes := differences(saved, self.provenance):
                raise InputError(
                    f"{output.folder} is the checkpoint of another run: {'; '.join(changes)}. "
                    "Repeat that run's command to resume it."
                )
            parts = ([column.to_numpy() for column in part] for part in output.parts("sums"))
            sample_sum = from_parts(parts, tuple(saved["shape"]))
            assignments = output.frame(spark, "assignments", ASSIGNMENTS)
        except InputError as error:
            raise InputError(*error.args, "To discard the checkpoint, add --restart.") from None
        return ChainState.from_record(saved["estimate"], sample_sum), assignments
