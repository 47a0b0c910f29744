"""Running kernels side by side. They release Python's lock, so threads use several cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")


# Runs a function on its arguments in another process. A runner sets it for its threads.
helper = ContextVar[Callable[..., Any] | None]("helper", default=None)


def beside_other_threads(function: Callable[..., Result], *arguments: object) -> Result:
    """For a long call that holds Python's lock. It and its arguments must be quick to pickle."""
    run = helper.get()
    return cast(Result, run(function, *arguments)) if run else function(*arguments)


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """The function's result for each item, in the items' order."""
    if threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
