"""The memory of a worker that lives from task to task."""

import gc

_MAX_UNFROZEN_OBJECTS = 20_000  # far more than a task leaves behind


def freeze_heap() -> None:
    """Hide long-lived objects from the garbage collector, which Spark runs after every task.

    Walking numba's objects takes it up to 300 ms. Each kernel adds some when it is first used, so
    freezing once is not enough.
    """
    if len(gc.get_objects()) > _MAX_UNFROZEN_OBJECTS:
        gc.collect()
        gc.freeze()
