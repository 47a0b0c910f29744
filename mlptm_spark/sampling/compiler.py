"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: reordered or fused arithmetic would give another model on another processor.
_OPTIONS: dict[str, Any] = {"error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where a folder is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no writable cache folder, as on some executors
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a kernel's helper into its caller, without reference counting on its arrays."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))
