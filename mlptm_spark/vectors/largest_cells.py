"""Kernels that keep the largest cells of each row of a sparse matrix, and any that tie with them.

A matrix is given and returned as CSR's (data, indices, indptr), with float32 data.
"""

from itertools import pairwise

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel

Arrays = tuple[np.ndarray, ...]

_MOST_INSERTED = 500  # cells of a row; more are quicker to sort


@inlined
def kth_largest(values: np.ndarray, count: int, lowest: int, highest: int) -> int:
    """Of whole numbers up to `highest`; or `lowest`, if fewer than `count` reach that.

    Bisection only counts, which takes no branches, so it is quicker than partitioning.
    """
    while lowest < highest:
        middle = (lowest + highest + 1) >> 1
        threshold = values.dtype.type(middle)
        reaching = np.int32(0)
        for place in range(len(values)):
            reaching = np.int32(reaching + (values[place] >= threshold))
        if reaching >= count:
            lowest = middle
        else:
            highest = middle - 1
    return lowest


@kernel
def largest_of_rows(matrix: Arrays, count: int) -> Arrays:
    values, columns, starts = matrix
    kept_values = np.empty_like(values)
    kept_columns = np.empty(len(values), np.int32)
    kept_starts = np.zeros(len(starts), np.int32)
    for row in range(len(starts) - 1):
        own = slice(starts[row], starts[row + 1])
        first = kept_starts[row]
        kept = _copy_largest(
            values[own], columns[own], count, kept_values[first:], kept_columns[first:]
        )
        kept_starts[row + 1] = first + kept
    return (
        kept_values[: kept_starts[-1]].copy(),
        kept_columns[: kept_starts[-1]].copy(),
        kept_starts,
    )


@kernel
def largest_of_product(left: Arrays, right: Arrays, width: int, count: int) -> Arrays:
    """Of `left @ right`, which has `width` columns, without ever holding all of it."""
    weights, inner, starts = left
    factors, columns, right_starts = right
    sums = np.zeros(width, np.float32)
    row_columns = np.empty(len(columns) + 1, np.int32)
    row_values = np.empty(len(row_columns), np.float32)
    kept_values = np.empty(0, np.float32)
    kept_columns = np.empty(0, np.int32)
    kept_starts = np.zeros(len(starts), np.int32)
    for row in range(len(starts) - 1):
        met = 0
        for cell in range(starts[row], starts[row + 1]):
            term = inner[cell]
            for at in range(np.uint64(right_starts[term]), np.uint64(right_starts[term + 1])):
                column = np.uint32(columns[at])
                row_columns[np.uint64(met)] = column
                met += sums[column] == 0
                sums[column] += weights[cell] * factors[at]
        size = 0
        for column in row_columns[:met]:
            row_columns[size] = column
            row_values[size] = sums[column]
            size += sums[column] != 0
            sums[column] = 0
        first = kept_starts[row]
        if first + size > len(kept_values):
            kept_values = _grown(kept_values, 2 * (first + size))
            kept_columns = _grown(kept_columns, 2 * (first + size))
        kept = _copy_largest(
            row_values[:size], row_columns[:size], count, kept_values[first:], kept_columns[first:]
        )
        kept_starts[row + 1] = first + kept
    return kept_values[: kept_starts[-1]], kept_columns[: kept_starts[-1]], kept_starts


@kernel
def _grown(array: np.ndarray, size: int) -> np.ndarray:
    larger = np.empty(size, array.dtype)
    for place in range(len(array)):
        larger[place] = array[place]
    return larger


@kernel
def _copy_largest(
    values: np.ndarray,
    columns: np.ndarray,
    count: int,
    kept_values: np.ndarray,
    kept_columns: np.ndarray,
) -> int:
    """Of one row. Returns how many it kept; there must be room for all."""
    bits = values.view(np.int32)
    in_order = np.empty_like(bits)  # as the values are
    for place in range(len(bits)):
        in_order[place] = bits[place] ^ (bits[place] >> 31 & 0x7FFFFFFF)
    least = -(1 << 31)
    if len(values) > count:
        least = kth_largest(in_order, count, least, (1 << 31) - 1)
    kept = 0
    for place in range(len(values)):
        kept_values[kept] = values[place]
        kept_columns[kept] = columns[place]
        kept += in_order[place] >= least
    return kept


def best_of_rows(scores: np.ndarray, starts: np.ndarray, count: int) -> Arrays:
    """The places of each row's `count` best cells, the best first, and where each row's start.

    A tie goes to the earlier cell.
    """
    if count <= _MOST_INSERTED:
        return _by_insertion(np.array(scores, float), np.array(starts, np.int64), int(count))
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    order = np.lexsort((-scores[: len(rows)], rows))
    kept_starts = np.r_[0, np.minimum(np.diff(starts), count).cumsum()]
    return order[np.arange(len(rows)) - starts[rows] < count], kept_starts


@kernel
def _by_insertion(scores: np.ndarray, starts: np.ndarray, count: int) -> Arrays:
    places = np.empty(min(len(scores), count * (len(starts) - 1)), np.int64)
    kept_starts = np.zeros(len(starts), np.int64)
    for row in range(len(starts) - 1):
        first = end = kept_starts[row]
        for cell in range(starts[row], starts[row + 1]):
            if end - first < count:
                end += 1
            elif count == 0 or scores[cell] <= scores[places[end - 1]]:
                continue
            at = end - 1
            while at > first and scores[places[at - 1]] < scores[cell]:
                places[at] = places[at - 1]
                at -= 1
            places[at] = cell
        kept_starts[row + 1] = end
    return places[: kept_starts[-1]], kept_starts


def best_by_row(scores: np.ndarray, starts: np.ndarray, count: int) -> list[np.ndarray]:
    """`best_of_rows`, with an array for each row."""
    places, kept_starts = best_of_rows(scores, starts, count)
    return [places[start:end] for start, end in pairwise(kept_starts.tolist())]
