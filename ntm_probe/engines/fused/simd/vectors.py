"""SIMD vectors for Numba, so that a loop over blocks of numbers reads like the equation for one of them.

    for i in wide(locations):
        gated[i] = gate * content[i] + (1 - gate) * previous[i]

LLVM maps a vector of any length onto the registers that the processor has. Nothing here is specific to one processor.
"""

# mypy: ignore-errors

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ntm_probe.engines.fused.simd.linking import Part
from ntm_probe.engines.fused.simd.target import IS_WIDE

BYTES = 4  # In a float.
NARROW = 16  # Floats in a cache line.
WIDE = 64 if IS_WIDE else 32  # Four registers, and so four sums in flight, which keeps the processor busy.
TILE = 64 if IS_WIDE else 16  # Four rows of this fit in the registers.
FLOAT, INDEX = ir.FloatType(), ir.IntType(64)

#: For the kernel's inner functions: no reference counting, no checks for division by zero, no Python wrapper.
_INNER = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled, inlined = (njit(**_INNER, pipeline_class=Part, forceinline=inline) for inline in (False, True))


class Vector(types.Type):
    """Some floats that are computed on together."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


class Block(types.Type):
    """An index that stands for a vector's worth of positions. `end` says what it does at the end of a row.

    "padded": it runs on into the padding. "exact": it touches nothing past the end. "flush": it is moved back to finish
    with the row, and stores only the lanes that are new.
    """

    def __init__(self, lanes: int, end: str) -> None:
        self.lanes, self.end = lanes, end
        super().__init__(f"Block{lanes}{end.title()}")


class Blocks(types.SimpleIterableType):
    """A range of positions, to be visited one block at a time."""

    def __init__(self, block: Block) -> None:
        self.lanes = block.lanes
        super().__init__(f"{block}Range", Cursor(f"{block}Cursor", block))


class Cursor(types.SimpleIteratorType):
    """The iterator over `Blocks`."""


_SPAN = ir.LiteralStructType([INDEX, INDEX])  # The first position, and how many remain from there.
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(FLOAT, kind.lanes)))
register_model(Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SPAN))
register_model(Blocks)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SPAN))
register_model(Cursor)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SPAN.as_pointer()))


def _span(builder: Any, start: Any, count: Any) -> Any:
    return cgutils.pack_struct(builder, [start, count])


def _blocks(block: Block) -> Any:
    @intrinsic
    def blocks(_: Any, count: Any) -> Any:
        return Blocks(block)(types.int64), lambda context, builder, _, args: _span(builder, INDEX(0), args[0])

    return blocks


def _last_block(lanes: int) -> Any:
    @intrinsic
    def last(_: Any, end: Any, count: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _span(builder, builder.sub(args[0], INDEX(lanes)), args[1])

        return Blocks(Block(lanes, "flush"))(types.int64, types.int64), lower

    return last


exactly = _blocks(Block(NARROW, "exact"))  # exactly(n): for any row. Lanes past the end load as 0.
wide = _blocks(Block(WIDE, "padded"))  # wide(n): faster, for rows that are padded to a multiple of WIDE.
tiled = _blocks(Block(TILE, "padded"))  # tiled(n): for a multiple of TILE.
exactly_wide = _blocks(Block(WIDE, "exact"))  # exactly_wide(n): for a row that fills most of one such block.
singly = _blocks(Block(1, "padded"))  # singly(n): one position at a time, which needs no padding.
last_16, last_8 = _last_block(16), _last_block(8)  # last_8(end, n): the n before `end`, in a row of 8 or more.


@lower_builtin("getiter", Blocks)
def _first_block(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.alloca_once_value(builder, args[0])


@lower_builtin("iternext", Cursor)
@iternext_impl(RefType.UNTRACKED)
def _next_block(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    block, lanes = builder.load(args[0]), INDEX(signature.args[0].yield_type.lanes)
    start, count = cgutils.unpack_tuple(builder, block, 2)
    result.set_valid(builder.icmp_signed(">", count, INDEX(0)))
    result.yield_(block)
    builder.store(_span(builder, builder.add(start, lanes), builder.sub(count, lanes)), args[0])


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """LLVM for a vector with `value` in every lane."""
    blank = ir.VectorType(value.type, lanes)(None)
    first = builder.insert_element(blank, value, INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes)(None))


def as_vector(context: Any, builder: Any, kind: Any, value: Any, lanes: int) -> Any:
    """LLVM for `value` as a vector: a number goes into every lane."""
    return (
        value if isinstance(kind, Vector) else splat(builder, context.cast(builder, value, kind, types.float32), lanes)
    )


def lanes_inside(builder: Any, block: Any, lanes: int) -> Any:
    """LLVM for the mask of a block's lanes that come before the end."""
    remaining = builder.trunc(builder.extract_value(block, 1), ir.IntType(32))
    numbers = ir.VectorType(remaining.type, lanes)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, splat(builder, remaining, lanes))


def call_llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args, **flags)


def _lane_by_lane(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teaches Numba `function(a, b)` for two vectors, or a vector and a number."""

    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) else b if isinstance(b, Vector) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type.lanes
        return emit(
            builder, *(as_vector(context, builder, *pair, lanes) for pair in zip(signature.args, args, strict=True))
        )

    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def at_least(value: Any, floor: Any) -> Any:
    """The larger in each lane. A NaN in `value` stays."""


def at_most(value: Any, ceiling: Any) -> Any:
    """The smaller in each lane. A NaN in `value` stays."""


def is_below(value: Any, other: Any) -> Any:
    """1 in each lane where `value` is less than `other`, and 0 elsewhere."""


# "contract" allows fused multiply-adds. No other fast-math flag is set, so NaN spreads as it does in PyTorch.
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _lane_by_lane(_function, lambda builder, a, b, op=_instruction: getattr(builder, op)(a, b, flags=["contract"]))
_lane_by_lane(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_lane_by_lane(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_lane_by_lane(is_below, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), a.type))


@intrinsic
def filled(_: Any, blocks: Any, value: Any) -> Any:
    """A vector of the size that `blocks` visits, with `value` in every lane."""
    signature = Vector(blocks.lanes)(blocks, types.float32)
    return signature, lambda context, builder, _, args: splat(builder, args[1], blocks.lanes)


@intrinsic
def inside(_: Any, block: Any, value: Any, padding: Any) -> Any:
    """`value`, with `padding` in the lanes of `block` that are past the end."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            lanes_inside(builder, args[0], block.lanes), args[1], splat(builder, args[2], block.lanes)
        )

    return value(block, value, types.float32), lower


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"vector.reduce.fadd.v{vector.lanes}f32"
        return call_llvm(builder, name, FLOAT, FLOAT(-0.0), args[0], fastmath=["reassoc"])

    return types.float32(vector), lower


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest of a vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"vector.reduce.fmax.v{vector.lanes}f32", FLOAT, args[0], fastmath=["nnan"])

    return types.float32(vector), lower


def _unary(name: str) -> Any:
    @intrinsic
    def function(_: Any, vector: Any) -> Any:
        full_name = f"{name}.v{vector.lanes}f32"
        return vector(vector), lambda context, builder, _, args: call_llvm(builder, full_name, args[0].type, args[0])

    return function


sqrt, nearest_whole, absolute = _unary("sqrt"), _unary("rint"), _unary("fabs")


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2 to a whole `exponent`, made by writing that into a float's exponent bits."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(ir.IntType(32), exponent.lanes)
        biased = builder.bitcast(builder.fadd(args[0], args[0].type(2.0**23 + 127)), whole)
        return builder.bitcast(builder.shl(biased, whole(23)), args[0].type)

    return exponent(exponent), lower


@intrinsic
def nearest_exponent(_: Any, vector: Any) -> Any:
    """The whole n for which vector / 2ⁿ lies between √½ and √2, read from a float's exponent bits."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(ir.IntType(32), vector.lanes)
        above_root_half = builder.sub(builder.bitcast(args[0], whole), whole(0x3F3504F3))
        return builder.sitofp(builder.ashr(above_root_half, whole(23)), args[0].type)

    return vector(vector), lower
