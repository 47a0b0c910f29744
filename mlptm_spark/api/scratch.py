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
from mlptm_spark.storage.drafts import manifest_bytes, parquet_bytes, replacing
from mlptm_spark.storage.driver import Session, has_jvm
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import (
    COPY_AGAIN,
    MANIFEST,
    Manifest,
    folder_kind_of,
    manifest_header,
)
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate

_OPTION = re.compile(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)")
_PYTHON_TERMS = {
    "--overwrite": "overwrite=True",
    "--output": "path",
    "mlptm topics": "topic_table()",
}
_GIVEN_TABLE = re.compile(r"(?:[\w-]+=)?table:<DataFrame \d+>")
_NO_SHARED_FOLDER = (
    "This needs a folder that all nodes share: give work_dir (in Spark ML, workDir)."
)


@contextmanager
def scratch(spark: Session = None, parent: str | PathLike[str] | None = None) -> Iterator[Location]:
    """A new folder that all nodes reach."""
    with ExitStack() as stack:
        if spark and has_jvm(spark):
            parent = parent or _shared_by_default(spark)
        if parent:
            folder = locate(spark, fspath(parent)) / f"mlptm-{uuid4().hex}"
            stack.callback(folder.delete)
        else:
            own = stack.enter_context(tempfile.TemporaryDirectory(prefix="mlptm-"))
            folder = locate(spark, f"file:{own}")
        with errors_in_python_terms(f"{folder.uri}/", f"{folder}/"):
            yield folder


@contextmanager
def errors_in_python_terms(*hidden: str) -> Iterator[None]:
    """A job's messages name options and files. These name keywords, and lack the `hidden` text."""

    def reworded(line: str) -> str:
        for old, new in (dict.fromkeys(hidden, "") | _PYTHON_TERMS).items():
            line = line.replace(old, new)
        line = _GIVEN_TABLE.sub("The table", line)
        return _OPTION.sub(lambda option: option[1].replace("-", "_"), line)

    try:
        yield
    except InputError as error:
        if "does not see the driver's disk" in str(error):
            raise InputError(_NO_SHARED_FOLDER) from None
        raise InputError(*(reworded(str(line)) for line in error.args)) from None


def _shared_by_default(spark: Session) -> str | None:
    from mlptm_spark.engine.spark.executors import runs_locally  # it loads Spark

    assert spark is not None
    if not ((parent := spark.sparkContext.getCheckpointDir()) or runs_locally(spark)):
        raise InputError(_NO_SHARED_FOLDER, "Or set the SparkContext's checkpoint directory.")
    return parent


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

    def with_output(self, name: str, other: "Snapshot") -> Self:
        """As its subfolder."""
        inner = other.files | {MANIFEST: manifest_bytes(other.manifest)}
        files = self.of(self, without=(name,)).files
        return type(self)(self.manifest, files | {f"{name}/{x}": own for x, own in inner.items()})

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
