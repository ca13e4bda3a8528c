"""LLVM that loads and stores a block which may reach past the end of its row, and touches nothing there.

Without masks, a block that is cut short is moved in pieces of 8, 4, 2 and 1 floats: one for each bit of its length.
"""

# mypy: ignore-errors

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ntm_probe.engines.fused.simd.target import IS_WIDE
from ntm_probe.engines.fused.simd.vectors import BYTES, FLOAT, INDEX, call_llvm, lanes_inside

_ALIGNMENT = ir.IntType(32)(BYTES)


def load_vector(builder: Any, pointer: Any, lanes: int) -> Any:
    return builder.load(builder.bitcast(pointer, ir.VectorType(FLOAT, lanes).as_pointer()), align=BYTES)


def store_vector(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=BYTES)


def load_to_end(builder: Any, pointer: Any, block: Any, lanes: int) -> Any:
    """The lanes past the end are 0."""
    kind = ir.VectorType(FLOAT, lanes)
    if IS_WIDE:
        pointer, mask = builder.bitcast(pointer, kind.as_pointer()), lanes_inside(builder, block, lanes)
        return call_llvm(builder, f"masked.load.v{lanes}f32.p0", kind, pointer, _ALIGNMENT, mask, kind(None))
    count, result = builder.extract_value(block, 1), cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", count, INDEX(lanes))) as (whole, short):
        with whole:
            builder.store(load_vector(builder, pointer, lanes), result)
        with short:
            vector = ir.VectorType(FLOAT, 1)(None)
            for size, is_present, start in reversed(list(_pieces(builder, pointer, count, lanes))):
                grown = cgutils.alloca_once_value(builder, _joined(builder, vector, vector.type(None)))
                with builder.if_then(is_present):
                    builder.store(_joined(builder, load_vector(builder, start, size), vector), grown)
                vector = builder.load(grown)
            builder.store(vector, result)
    return builder.load(result)


def store_to_end(builder: Any, pointer: Any, block: Any, vector: Any) -> None:
    lanes = vector.type.count
    if IS_WIDE:
        pointer, mask = builder.bitcast(pointer, vector.type.as_pointer()), lanes_inside(builder, block, lanes)
        call_llvm(builder, f"masked.store.v{lanes}f32.p0", ir.VoidType(), vector, pointer, _ALIGNMENT, mask)
        return
    count = builder.extract_value(block, 1)
    with builder.if_else(builder.icmp_signed(">=", count, INDEX(lanes))) as (whole, short):
        with whole:
            store_vector(builder, pointer, vector)
        with short:
            for size, is_present, start in _pieces(builder, pointer, count, lanes):
                low, high = (_shuffled(builder, vector, vector, range(first, first + size)) for first in (0, size))
                with builder.if_then(is_present):
                    store_vector(builder, start, low)
                vector = builder.select(is_present, high, low)


def store_new_lanes(builder: Any, pointer: Any, block: Any, vector: Any) -> None:
    """For a block that was moved back: its first lanes keep what an earlier block stored there."""
    lanes = vector.type.count
    is_new = _shuffled(builder, *[lanes_inside(builder, block, lanes)] * 2, range(lanes - 1, -1, -1))
    store_vector(builder, pointer, builder.select(is_new, vector, load_vector(builder, pointer, lanes)))


def _pieces(builder: Any, pointer: Any, count: Any, lanes: int) -> Iterator[tuple[int, Any, Any]]:
    """From the largest piece down: its size, whether `count` has it, and where it would start."""
    size = lanes
    while size := size // 2:
        is_present = builder.icmp_unsigned("!=", builder.and_(count, INDEX(size)), INDEX(0))
        yield size, is_present, builder.gep(pointer, [builder.and_(count, INDEX(-2 * size))])


def _joined(builder: Any, low: Any, high: Any) -> Any:
    return _shuffled(builder, low, high, range(2 * low.type.count))


def _shuffled(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))
