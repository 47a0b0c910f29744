"""Kernels that keep the largest cells of each row of a sparse matrix, and any that tie with them.

A matrix is given and returned as CSR's (data, indices, indptr), with float32 data.
"""

import numpy as np

from mlptm_spark.jit.compiler import inlined, kernel

Arrays = tuple[np.ndarray, ...]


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
