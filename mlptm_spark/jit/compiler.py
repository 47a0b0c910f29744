"""How every kernel is compiled, and where its machine code is kept.

Numba's own cache goes by a file's path and time, so it misses an edit to a helper in another file,
and starts afresh wherever a cluster unpacks the package. Ours goes by the sources' content.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

from mlptm_spark.jit.kernel_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: reordered or fused arithmetic would give another model on another processor.
_OPTIONS: dict[str, Any] = {"error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where a folder is writable."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if cache_folder(function.__module__):
        compiled._cache = _Cache(function)  # numba has no public way to place one function's cache
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a kernel's helper into its caller, without reference counting on its arrays."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


class _Locator(caching._CacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        self._py_file = file
        self._module = function.__module__
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder(self._module))

    def get_source_stamp(self) -> int:
        return 0  # the folder's name stands for the source

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Implementation

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # the disk is full, or another process has pruned the folder
            super().save_overload(signature, compiled)
