"""The kinds of model. A new one is a module here with a list `KINDS`, named in `_MODULES`."""

from importlib import import_module

from mlptm_spark.kinds.base import Kind

_MODULES = [
    "gibbs",
    "baselines",
]
_LIST: list[Kind] = [x for name in _MODULES for x in import_module(f"{__name__}.{name}").KINDS]
KINDS = {kind.name: kind for kind in _LIST}
