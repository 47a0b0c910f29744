"""Running jobs for a caller who has no files: in a folder that lasts as long as the call."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Self
from uuid import uuid4

import pyarrow as pa

from mlptm_spark.errors import InputError
from mlptm_spark.storage.drafts import parquet_bytes, replacing
from mlptm_spark.storage.driver import Session, has_jvm
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import COPY_AGAIN, Manifest, folder_kind_of, manifest_header
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate

_OPTION = re.compile(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)")
_GIVEN_TABLE = re.compile(r"(?:[\w-]+=)?table:<DataFrame \d+>")
_NO_SHARED_FOLDER = (
    "This needs a folder that all nodes share: give work_dir (in Spark ML, workDir)."
)


@contextmanager
def scratch(spark: Session = None, parent: str | PathLike[str] | None = None) -> Iterator[Location]:
    """A new folder that all nodes reach. Errors then name keywords, and not options or files."""
    with ExitStack() as stack:
        if spark and has_jvm(spark):
            parent = parent or _shared_by_default(spark)
        if parent:
            folder = locate(spark, fspath(parent)) / f"mlptm-{uuid4().hex}"
            stack.callback(folder.delete)
        else:
            own = stack.enter_context(tempfile.TemporaryDirectory(prefix="mlptm-"))
            folder = locate(spark, f"file:{own}")
        try:
            yield folder
        except InputError as error:
            lines = [_in_python_terms(str(line), folder) for line in error.args]
            if "does not see the driver's disk" in str(error):
                lines = [_NO_SHARED_FOLDER]
            raise InputError(*lines) from None


def _shared_by_default(spark: Session) -> str | None:
    from mlptm_spark.engine.spark.executors import runs_locally  # it loads Spark

    assert spark is not None
    if not ((parent := spark.sparkContext.getCheckpointDir()) or runs_locally(spark)):
        raise InputError(_NO_SHARED_FOLDER, "Or set the SparkContext's checkpoint directory.")
    return parent


def _in_python_terms(line: str, folder: Location) -> str:
    line = line.replace(f"{folder.uri}/", "").replace(f"{folder}/", "")
    line = _GIVEN_TABLE.sub("The table", line)
    return _OPTION.sub(lambda option: option[1].replace("-", "_"), line)


@dataclass(frozen=True)
class Snapshot:
    """A finished output, in memory."""

    manifest: Manifest
    files: dict[str, bytes]

    @classmethod
    def of(cls, output: "Output | Snapshot", without: tuple[str, ...] = ()) -> Self:
        """`without` names tables."""
        listed = output.files if isinstance(output, Snapshot) else output.manifest["files"]
        names = [name for name in listed if name.partition("/")[0] not in without]
        if isinstance(output, Snapshot):
            return cls(output.manifest, {name: output.files[name] for name in names})
        if fault := next(filter(None, map(output.fault_of, names)), None):
            raise InputError(f"{fault}. {COPY_AGAIN} If it was replaced, load it again.")
        return cls(output.manifest, {name: (output.folder / name).read() for name in names})

    def with_table(self, name: str, table: pa.Table) -> Self:
        files = self.of(self, without=(name,)).files
        return type(self)(
            self.manifest, files | {f"{name}/part-00000.parquet": parquet_bytes(table)}
        )

    def with_corpus_named(self, name: str) -> Self:
        """Of a model, which finds a corpus beside it by its name."""
        inputs = self.manifest["inputs"]
        renamed = inputs | {"corpus": [inputs["corpus"][0] | {"path": name}]}
        return type(self)(self.manifest | {"inputs": renamed}, self.files)

    def write(self, folder: Location, overwrite: bool = False) -> None:
        kind = folder_kind_of(self.manifest)
        with replacing(folder, kind, overwrite) as draft:
            for name, content in self.files.items():
                (draft.folder / name).write(content)
            draft.finish(self.manifest | manifest_header(kind))
