"""Grids: matrices that cost nothing to make, slice or transpose, and frames: sets of named grids.

`grid[row, column]` is a number, and `grid[row, block]` is a vector. A single index runs along the first row. A grid is
only a view: whoever made the memory keeps it alive. It checks its bounds only with NTM_PROBE_CHECK_BOUNDS=1.
"""

# mypy: ignore-errors

import functools
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from ntm_probe.engines.fused.simd.ends import load_to_end, load_vector, store_new_lanes, store_to_end, store_vector
from ntm_probe.engines.fused.simd.target import CHECKS_BOUNDS
from ntm_probe.engines.fused.simd.vectors import BYTES, FLOAT, INDEX, NARROW, Block, Vector, as_vector, inlined


class Grid(types.Type):
    """Strides count floats. Blocks need a column stride of 1."""

    members = ("address", "rows", "columns", "row_stride", "column_stride")


class Frame(types.Type):
    """One step of one episode. Each of its `fields` is an attribute: a grid, placed by a row of the layout's table."""

    members = ("address", "table", "size")

    def __init__(self, name: str, fields: tuple[str, ...]) -> None:
        self.fields = fields
        super().__init__(name)


def _define_record(kind: Any) -> None:
    """Makes `kind` a record of whole numbers."""
    fields = [(name, types.int64) for name in kind.members]
    register_model(kind)(lambda manager, instance: models.StructModel(manager, instance, fields))
    for name in kind.members:
        make_attribute_wrapper(kind, name, name)


_define_record(Grid)
_define_record(Frame)
GRID = Grid("Grid")


def _pack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.pack_struct(builder, cgutils.unpack_tuple(builder, args[-1]))


@intrinsic
def grid(_: Any, *members: Any) -> Any:
    return GRID(types.StarArgUniTuple(types.int64, len(Grid.members))), _pack


@intrinsic
def frame(_: Any, like: Any, *members: Any) -> Any:
    """A frame with the fields of another, or with those of a memory's module."""
    kind = like if isinstance(like, Frame) else Frame(f"Frame_{like.pymod.__name__}", like.pymod.FIELDS.names)
    return kind(like, types.StarArgUniTuple(types.int64, len(Frame.members))), _pack


@infer_getattr
class _FrameFields(AttributeTemplate):
    key = Frame

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return GRID if name in kind.fields else None


@lower_getattr_generic(Frame)
def _field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    address, table, _ = cgutils.unpack_tuple(builder, value, 3)
    entries, first = builder.inttoptr(table, INDEX.as_pointer()), 4 * kind.fields.index(name)
    offset, *shape = (builder.load(builder.gep(entries, [INDEX(first + entry)])) for entry in range(4))
    return cgutils.pack_struct(builder, [builder.add(address, builder.mul(offset, INDEX(BYTES))), *shape, INDEX(1)])


def _last(index: Any) -> Any:
    return index[-1] if isinstance(index, types.BaseTuple) else index


@type_callable(operator.getitem)
def _type_load(_: Any) -> Any:
    def typer(matrix: Any, index: Any) -> Any:
        if matrix != GRID:
            return None
        return Vector(_last(index).lanes) if isinstance(_last(index), Block) else types.float32

    return typer


@type_callable(operator.setitem)
def _type_store(_: Any) -> Any:
    return lambda matrix, index, value: types.none if matrix == GRID else None


def _check(context: Any, builder: Any, matrix: Any, row: Any, column: Any, kind: Any) -> None:
    """LLVM that raises an IndexError unless all that the index touches lies in the grid, or in its row's padding."""
    _, height, width, row_stride, _ = cgutils.unpack_tuple(builder, matrix, 5)
    first, touched, room = column, INDEX(1), width
    if isinstance(kind, Block):
        (first, left), touched = cgutils.unpack_tuple(builder, column, 2), INDEX(kind.lanes)
        if kind.end == "exact":
            touched = builder.select(builder.icmp_signed("<", left, touched), left, touched)
        elif kind.end == "padded":
            room = row_stride
    limits = [("<", row, height), ("<", first, width), ("<=", builder.add(first, touched), room)]
    is_inside = functools.reduce(builder.and_, [builder.icmp_unsigned(*limit) for limit in limits])
    with cgutils.if_unlikely(builder, builder.not_(is_inside)):
        context.call_conv.return_user_exc(builder, IndexError, (f"outside a grid, in {context.fndesc.qualname}",))


def _locate(context: Any, builder: Any, matrix: Any, kind: Any, index: Any) -> tuple[Any, Any]:
    """LLVM for a pointer to the indexed number, or to a block's first, and for the column's index."""
    address, _, _, row_stride, column_stride = cgutils.unpack_tuple(builder, matrix, 5)
    row, column = cgutils.unpack_tuple(builder, index, 2) if isinstance(kind, types.BaseTuple) else (INDEX(0), index)
    is_block = isinstance(_last(kind), Block)
    if CHECKS_BOUNDS:
        _check(context, builder, matrix, row, column, _last(kind))
    along = builder.extract_value(column, 0) if is_block else builder.mul(column, column_stride)
    start = builder.inttoptr(address, FLOAT.as_pointer())
    return builder.gep(start, [builder.add(builder.mul(row, row_stride), along)]), column


@lower_builtin(operator.getitem, Grid, types.Any)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (pointer, column), block = _locate(context, builder, args[0], signature.args[1], args[1]), _last(signature.args[1])
    if not isinstance(block, Block):
        return builder.load(pointer)
    if block.end == "exact":
        return load_to_end(builder, pointer, column, block.lanes)
    return load_vector(builder, pointer, block.lanes)


@lower_builtin(operator.setitem, Grid, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (pointer, column), block = _locate(context, builder, args[0], signature.args[1], args[1]), _last(signature.args[1])
    if not isinstance(block, Block):
        builder.store(context.cast(builder, args[2], signature.args[2], types.float32), pointer)
        return context.get_dummy_value()
    vector = as_vector(context, builder, signature.args[2], args[2], block.lanes)
    if block.end == "exact":
        store_to_end(builder, pointer, column, vector)
    elif block.end == "flush":
        store_new_lanes(builder, pointer, column, vector)
    else:
        store_vector(builder, pointer, vector)
    return context.get_dummy_value()


@intrinsic
def transpose_square(_: Any, out: Any, source: Any) -> Any:
    """Transposes the NARROW × NARROW corner of `source` into that of `out`, in registers."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def row(matrix: Any, number: int) -> Any:
            index = cgutils.pack_struct(builder, [INDEX(number), INDEX(0)])
            return _locate(context, builder, matrix, types.UniTuple(types.int64, 2), index)[0]

        half, lanes = NARROW // 2, ir.VectorType(ir.IntType(32), NARROW)
        zips = [lanes([start + lane // 2 + lane % 2 * NARROW for lane in range(NARROW)]) for start in (0, half)]
        vectors = [load_vector(builder, row(args[1], number), NARROW) for number in range(NARROW)]
        for _ in range(half.bit_length()):  # Each riffle moves one bit of the row's number into the column's.
            vectors = [builder.shuffle_vector(*vectors[first::half], mask) for first in range(half) for mask in zips]
        for number, vector in enumerate(vectors):
            store_vector(builder, row(args[0], number), vector)
        return context.get_dummy_value()

    return types.none(GRID, GRID), lower


@inlined
def line(address: int, length: int) -> Grid:
    """The numbers at an address, as one row."""
    return grid(address, 1, length, length, 1)


@inlined
def flat(matrix: Grid) -> Grid:
    """A grid's rows, end to end."""
    return line(matrix.address, matrix.rows * matrix.row_stride)


@inlined
def _check_slice(start: int, count: int, size: int) -> None:
    if CHECKS_BOUNDS and not 0 <= start <= start + count <= size:
        raise IndexError("a slice reaches outside its grid")


@inlined
def rows(matrix: Grid, start: int, count: int) -> Grid:
    _check_slice(start, count, matrix.rows)
    address = matrix.address + BYTES * start * matrix.row_stride
    return grid(address, count, matrix.columns, matrix.row_stride, matrix.column_stride)


@inlined
def columns(matrix: Grid, start: int, count: int) -> Grid:
    _check_slice(start, count, matrix.columns)
    address = matrix.address + BYTES * start * matrix.column_stride
    return grid(address, matrix.rows, count, matrix.row_stride, matrix.column_stride)


@inlined
def transposed(matrix: Grid) -> Grid:
    return grid(matrix.address, matrix.columns, matrix.rows, matrix.column_stride, matrix.row_stride)


@inlined
def holds(matrix: Grid, address: int) -> bool:
    return 0 <= address - matrix.address < BYTES * flat(matrix).columns


@inlined
def later(first: Frame, count: int) -> Frame:
    """The frame that lies `count` after `first`."""
    return frame(first, first.address + BYTES * count * first.size, first.table, first.size)


@inlined
def across(first: Frame, count: int, field: Grid, row: int) -> Grid:
    """One row of a field of `first`, in that and the following frames, as a matrix [frame, column]."""
    return grid(rows(field, row, 1).address, count, field.columns, first.size, 1)
