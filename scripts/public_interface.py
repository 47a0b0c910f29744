"""What programs can rely on: every public name with its arguments, and every job with its flags."""

import contextlib
import inspect
import io
import re
from pathlib import Path
from typing import Any

import mlptm_spark as mlptm
from mlptm_spark.cli.main import main

ROOT = Path(__file__).resolve().parent.parent


def public_interface() -> dict[str, Any]:
    names = {name: _describe(getattr(mlptm, name)) for name in mlptm.__all__}
    jobs = sorted(script.stem for script in (ROOT / "jobs").glob("*.py"))
    return {"names": names, "flags": {job: _flags(job) for job in jobs}}


def _describe(member: Any) -> dict[str, Any]:
    if inspect.isfunction(member):
        return {"arguments": _arguments(member)}
    if hasattr(member, "model_json_schema"):
        fields = member.model_json_schema()["properties"]
        for name, field in fields.items():
            field.pop("title", None)
            field.pop("description", None)
            field["required"] = member.model_fields[name].is_required()
        return {"fields": fields}
    members = {
        name: _arguments(getattr(member, name)) if inspect.isroutine(getattr(member, name)) else []
        for base in member.__mro__
        if base.__module__.startswith("mlptm_spark")
        for name in vars(base)
        if not name.startswith("_")
    }
    bases = [base.__name__ for base in member.__mro__ if not base.__module__.startswith("mlptm")]
    return {"members": members, "bases": bases}


def _arguments(function: Any) -> list[str]:
    """In their order, as `name` or `name=default`."""
    parameters = inspect.signature(function).parameters.values()
    return [str(each.replace(annotation=inspect.Parameter.empty)) for each in parameters]


def _flags(job: str) -> list[str]:
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        main([job, "--help"])
    return sorted(re.findall(r"^  (--[\w-]+)", shown.getvalue(), re.MULTILINE))
