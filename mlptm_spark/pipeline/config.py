"""Reading a pipeline file, in which each TOML table is a job and each key an option."""

import os
import tomllib
from pathlib import Path
from typing import Any

from mlptm_spark.errors import InputError, suggestion
from mlptm_spark.pipeline.jobs import JOBS
from mlptm_spark.settings.base import Settings, as_entries, as_path, split_language
from mlptm_spark.storage.locations import has_scheme

ConfigTables = dict[str, dict[str, Any]]  # the file's TOML tables, by job


def read_config(path: str) -> ConfigTables:
    """The file's tables, with keys checked and relative paths started at the file's folder."""
    file = Path(os.path.abspath(path))
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 at byte {error.start}. Save it so.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None

    tables: ConfigTables = {}
    for typed_job, table in document.items():
        job = typed_job.lower()
        if not isinstance(table, dict):
            raise InputError(f"{path}: {typed_job} must stand in a job's table, such as [train].")
        if job not in JOBS:
            raise InputError(f"{path}: there is no job [{typed_job}]. {suggestion(job, JOBS)}")
        settings = JOBS[job].settings
        values = tables.setdefault(job, {})
        keys = settings.model_fields.keys() - {"config"}
        for typed, value in table.items():
            key = typed.lower().replace("-", "_")
            if key not in keys:
                raise InputError(f"{path}: [{job}] has no key {typed}. {suggestion(key, keys)}")
            if key in values:
                raise InputError(f"{path}: [{job}] sets {key} twice.")
            try:
                values[key] = _anchored(settings, key, value, file.parent)
            except ValueError as error:
                raise InputError(f"{path}: [{job}] {key}: {error}.") from None
    return tables


def _anchored(settings: type[Settings], key: str, value: Any, folder: Path) -> Any:
    usage = settings.usage(key)
    if usage.role not in ("files", "earlier", "destination"):
        return value

    def anchor(entry: Any) -> str:
        if not isinstance(entry, str):
            raise ValueError(f"{entry!r} is not a path in quotes")
        if entry in usage.keywords:
            return entry
        lang, path = split_language(entry) if usage.role == "files" else (None, entry)
        if not has_scheme(path):
            path = os.path.normpath(folder / os.path.expanduser(path))
        return f"{lang}={path}" if lang else path

    return (
        [anchor(entry) for entry in as_entries(value)] if usage.repeats else anchor(as_path(value))
    )
