"""A SIMD vector of 16 float32 lanes, as a numba type, and the operations that kernels use on it.

The operations are generic LLVM, which every processor lowers to its own instructions. The order of
their arithmetic is fixed, so all processors get the same bits. An offset counts elements from the
start of a contiguous array of any shape, and is not bounds-checked.

A kernel calls an intrinsic without its first parameter, which numba supplies. The intrinsics that
take `cells` work on the topic lists of `sampling/topic_lists.py`: a cell is `count << 16 | topic`.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

LANES = 16
CACHE_LINE = 64  # bytes
_INT16 = ir.IntType(16)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT32, LANES)
_VECTOR_TYPES = {
    types.float32: _FLOATS,
    types.int32: _INTS,
    types.uint32: _INTS,
    types.uint16: ir.VectorType(_INT16, LANES),
}


def padded(topic_count: int) -> int:
    """Round a number of topics up to whole vectors. The result is called a row's *width*."""
    return -(-topic_count // LANES) * LANES


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """A matrix that starts on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(rows, columns)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `array[offset]`, where those are the intrinsic's first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, lanes))


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """Read 16 elements of a float32 or integer array, as floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = _VECTOR_TYPES[array.dtype]
        address = builder.bitcast(_address(context, builder, signature, args), stored.as_pointer())
        value = builder.load(address, align=array.dtype.bitwidth // 8, typ=stored)
        return value if stored is _FLOATS else builder.sitofp(builder.zext(value, _INTS), _FLOATS)

    return (_vector(array, types.intp), emit) if array.dtype in _VECTOR_TYPES else None


@intrinsic
def store(_typing: Any, array: Any, _offset: Any, _value: Any) -> Any:
    """Write 16 elements of a float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.void(array, types.intp, _vector), emit) if array.dtype == types.float32 else None


@intrinsic
def load_bytes(_typing: Any, array: Any, _offset: Any) -> Any:
    """Read eight elements of a uint8 array as one number, of which the first is the lowest byte."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), _INT64.as_pointer())
        return builder.load(address, align=1, typ=_INT64)

    return types.uint64(array, types.intp), emit


@intrinsic
def store_bytes(_typing: Any, array: Any, _offset: Any, _value: Any) -> Any:
    """The reverse of `load_bytes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _INT64.as_pointer()), align=1)

    return types.void(array, types.intp, types.uint64), emit


@intrinsic
def space_bits(_typing: Any, array: Any, _offset: Any) -> Any:
    """A bit for each of 64 elements of a uint8 array, which is set if it is ASCII white space."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        content = builder.load(address, align=1, typ=vector)
        tab, controls, space = (ir.Constant(vector, [x] * 64) for x in (9, 5, 32))
        is_control = builder.icmp_unsigned("<", builder.sub(content, tab), controls)
        is_space = builder.or_(is_control, builder.icmp_unsigned("==", content, space))
        return builder.bitcast(is_space, _INT64)

    return types.uint64(array, types.intp), emit


@intrinsic
def lowest_bit(_typing: Any, _value: Any) -> Any:
    """The place of the lowest bit that is set in a uint64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@intrinsic
def bit_count(_typing: Any, value: Any) -> Any:
    """How many bits of an integer are set, in the same type."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return value(value), emit


@intrinsic
def prefetch(_typing: Any, array: Any, _offset: Any) -> Any:
    """Fetch an element's cache line into the L2 cache ahead of its use. L1 has too few buffers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        for_reading = _INT32(0)
        into_second_level = _INT32(2)
        as_data = _INT32(1)
        builder.call(function, [address, for_reading, into_second_level, as_data])

    return types.void(array, types.intp), emit


@intrinsic
def items_per_line(_typing: Any, array: Any) -> Any:
    """How many of the array's elements fit in a cache line, as a compile-time constant."""

    def emit(context: Any, _builder: Any, _signature: Any, _args: Any) -> Any:
        return context.get_constant(types.intp, 8 * CACHE_LINE // array.dtype.bitwidth)

    return types.intp(array), emit


@intrinsic
def splat(_typing: Any, _value: Any) -> Any:
    """The same number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), args[0], _INT32(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _vector(types.float32), emit


@intrinsic
def prefix_sum(_typing: Any, _value: Any) -> Any:
    """Lane i becomes the sum of lanes 0 to i."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums = args[0]
        zeros = ir.Constant(_FLOATS, None)
        for shift in (1, 2, 4, 8):
            lanes = list(range(LANES - shift, 2 * LANES - shift))
            sums = builder.fadd(sums, _shuffle(builder, zeros, sums, lanes))
        return sums

    return _vector(_vector), emit


@intrinsic
def last_lane(_typing: Any, _value: Any) -> Any:
    """The number in lane 15."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT32(LANES - 1))

    return types.float32(_vector), emit


@intrinsic
def count_below(_typing: Any, _value: Any, _bound: Any) -> Any:
    """How many lanes of the first vector are less than the second's."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, context.get_value_type(types.intp)))

    return types.intp(_vector, _vector), emit


@intrinsic
def nonzero_lanes(_typing: Any, _value: Any) -> Any:
    """A bit for each lane, which is set unless the lane is 0."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = builder.fcmp_unordered("!=", args[0], ir.Constant(_FLOATS, None))
        return builder.zext(builder.bitcast(lanes, _INT16), ir.IntType(64))

    return types.uint64(_vector), emit


def _unpack(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any
) -> tuple[Any, ...]:
    """Load 16 cells of a word's list. Returns their address, their topics and their counts."""
    data = context.make_array(array_type)(context, builder, array).data
    address = builder.bitcast(builder.gep(data, [offset]), _INTS.as_pointer())
    cells = builder.load(address, align=4, typ=_INTS)
    return address, builder.and_(cells, _ints(0xFFFF)), builder.lshr(cells, _ints(16))


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _matches(builder: Any, topics: Any, counts: Any, topic: Any) -> Any:
    """A mask of the cells that have this topic and a count above 0."""
    # One comparison of `topic << 16 | count`, since AVX2 takes long to combine two masks.
    least = builder.or_(builder.shl(builder.trunc(topic, _INT32), _INT32(16)), _INT32(1))
    first = builder.insert_element(_ints(0), least, _INT32(0))
    swapped = builder.or_(builder.shl(topics, _ints(16)), counts)
    excess = builder.sub(swapped, _shuffle(builder, first, first, [0] * LANES))
    return builder.icmp_unsigned("<", excess, _ints(0xFFFF))


def _first_lane(context: Any, builder: Any, lanes: Any) -> Any:
    bits = builder.cttz(builder.bitcast(lanes, ir.IntType(LANES)), cgutils.false_bit)
    return builder.zext(bits, context.get_value_type(types.intp))


@intrinsic
def decrement_topic(_typing: Any, cells: Any, _offset: Any, _topic: Any) -> Any:
    """Subtract 1 from the topic's count, if one of these 16 cells has it. Returns the 16 counts."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address, topics, counts = _unpack(context, builder, cells, *args[:2])
        counts = builder.sub(
            counts, builder.zext(_matches(builder, topics, counts, args[2]), _INTS)
        )
        builder.store(builder.or_(builder.shl(counts, _ints(16)), topics), address, align=4)
        return builder.sitofp(counts, _FLOATS)

    return _vector(cells, types.intp, types.intp), emit


@intrinsic
def cell_counts(_typing: Any, cells: Any, _offset: Any) -> Any:
    """The counts of 16 cells."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sitofp(_unpack(context, builder, cells, *args)[2], _FLOATS)

    return _vector(cells, types.intp), emit


@intrinsic
def gather(_typing: Any, array: Any, _start: Any, cells: Any, _offset: Any) -> Any:
    """Read `array[start + topic]`, as floats, for the topic of each of 16 cells.

    It loads them one by one. Many processors' own gather is slower, and LLVM's stand-in for it is
    twice as slow.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(context, builder, signature, args)
        data = context.make_array(cells)(context, builder, args[2]).data
        halves = builder.bitcast(builder.gep(data, [args[3]]), _INT16.as_pointer())
        stored = _VECTOR_TYPES[array.dtype]
        values = ir.Constant(stored, None)
        for lane in range(LANES):
            half = _INT32(2 * lane + (sys.byteorder == "big"))
            topic = builder.load(builder.gep(halves, [half], source_etype=_INT16), typ=_INT16)
            value = builder.load(builder.gep(start, [builder.zext(topic, ir.IntType(64))]))
            values = builder.insert_element(values, value, _INT32(lane))
        return values if stored is _FLOATS else builder.sitofp(values, _FLOATS)

    return _vector(array, types.intp, cells, types.intp), emit


@intrinsic
def find_topic(_typing: Any, cells: Any, _offset: Any, _topic: Any) -> Any:
    """The lane of the cell that has this topic and a count above 0, or 16 if there is none."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        _, topics, counts = _unpack(context, builder, cells, *args[:2])
        return _first_lane(context, builder, _matches(builder, topics, counts, args[2]))

    return types.intp(cells, types.intp, types.intp), emit


@intrinsic
def find_empty(_typing: Any, cells: Any, _offset: Any) -> Any:
    """The lane of the first cell whose count is 0, or 16 if there is none."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        counts = _unpack(context, builder, cells, *args)[2]
        return _first_lane(context, builder, builder.icmp_unsigned("==", counts, _ints(0)))

    return types.intp(cells, types.intp), emit


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    """Make a Python operator work on two vectors, lane by lane."""

    @intrinsic
    def lanewise(_typing: Any, _left: Any, _right: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return _vector(_vector, _vector), emit

    @overload(operation)
    def on_vectors(left, right):  # type: ignore[no-untyped-def]  # must match the lambda's
        return (lambda left, right: lanewise(left, right)) if left == right == _vector else None


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
