"""A Numba number type that holds one value for each of eight problems.

A kernel written with packs reads like scalar code for one matrix, and solves eight with vector
instructions. LLVM maps a pack to what the CPU has: one AVX-512 register, two AVX2 or four NEON.
Lanes never mix, so a bad matrix cannot touch its neighbours. Branches become ``where``.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from aoa_lightning.doa.cpu.jit import intrinsic

Packs = Any  # in annotations: one pack, or a pointer to several

LANES = 8
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)
_FUSE = ("contract",)


class Pack(types.Type):
    """Numba's name for an LLVM vector, or for a pair of them."""

    def __init__(self, llvm: Any) -> None:
        self.llvm = llvm
        super().__init__(f"Pack({llvm})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        super().__init__(manager, pack, pack.llvm)


REAL = Pack(_DOUBLES)
COMPLEX = Pack(ir.ArrayType(_DOUBLES, 2))
MASK = Pack(ir.VectorType(ir.IntType(1), LANES))


def splat(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector of ``count`` copies of a scalar."""
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, count)(None))


def _widest(*kinds: Any) -> Pack:
    return COMPLEX if any(k == COMPLEX or k in types.complex_domain for k in kinds) else REAL


def _split(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    """[real] or [real, imaginary] vectors of a pack or a scalar."""
    if kind == COMPLEX:
        return cgutils.unpack_tuple(builder, value, 2)
    if isinstance(kind, Pack):
        return [value]
    return [splat(builder, part, LANES) for part in _doubles(context, builder, value, kind)]


def _doubles(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    if kind in types.complex_domain:
        return cgutils.unpack_tuple(builder, context.cast(builder, value, kind, types.c16), 2)
    return [context.cast(builder, value, kind, types.f8)]


def _join(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.pack_array(builder, parts)


def _pairs(x: list[Any], y: list[Any]) -> Any:
    size, zero = max(len(x), len(y)), _DOUBLES(None)
    return zip([*x, zero][:size], [*y, zero][:size], strict=True)


def _define(names: Any, arity: int, result: Pack | None, emit: Callable[..., list[Any]]) -> None:
    """Teach Numba an operation: ``emit(builder, *parts)`` returns the parts of its result."""

    def infer(*kinds: Any) -> Pack | None:
        packs = [isinstance(k, Pack) for k in kinds]
        return (result or _widest(*kinds)) if any(packs) or not builtin else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [_split(context, builder, *pair) for pair in zip(args, signature.args, strict=True)]
        return _join(builder, emit(builder, *parts))

    builtin = names[0].__module__ != __name__
    typer = (lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c))
    shapes = [(Pack,)] if arity == 1 else [(Pack, Pack), (Pack, types.Number), (types.Number, Pack)]
    for name in names:
        type_callable(name)(lambda context: typer[arity - 1])
        for shape in shapes if builtin else [(types.Any,) * arity]:
            lower_builtin(name, *shape)(lower)


def _function(arity: int, result: Pack | None, emit: Callable[..., list[Any]]) -> Any:
    def compiled_only(*args: Any) -> Any:
        raise TypeError("Packs exist only inside compiled kernels.")

    _define([compiled_only], arity, result, emit)
    return compiled_only


def _llvm(name: str) -> Callable[..., list[Any]]:
    def emit(builder: Any, *parts: list[Any]) -> list[Any]:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(parts))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return [builder.call(function, [part[0] for part in parts])]

    return emit


def _add(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return [builder.fadd(p, q, flags=_FUSE) for p, q in _pairs(x, y)]


def _subtract(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return [builder.fsub(p, q, flags=_FUSE) for p, q in _pairs(x, y)]


def _multiply(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    terms = [builder.fmul(p, q, flags=_FUSE) for p in x for q in y]
    if len(terms) < 4:
        return terms
    return _subtract(builder, terms[:1], terms[3:]) + _add(builder, terms[1:2], terms[2:3])


def _conjugate(builder: Any, x: list[Any]) -> list[Any]:
    return [x[0], builder.fneg(x[1])]


def _power(builder: Any, x: list[Any]) -> list[Any]:
    return _add(builder, _multiply(builder, x[:1], x[:1]), _multiply(builder, x[1:], x[1:]))


def _divide(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    if len(y) == 2:
        x, y = _multiply(builder, x, _conjugate(builder, y)), _power(builder, y)
    if len(x) == 1:
        return [builder.fdiv(x[0], y[0])]
    return _multiply(builder, x, [builder.fdiv(_DOUBLES([1.0] * LANES), y[0])])


def _compare(symbol: str) -> Callable[..., list[Any]]:
    return lambda builder, x, y: [builder.fcmp_ordered(symbol, x[0], y[0])]


def _extreme(symbol: str) -> Callable[..., list[Any]]:
    return lambda b, x, y: [b.select(b.fcmp_ordered(symbol, x[0], y[0]), x[0], y[0])]


_define([operator.add, operator.iadd], 2, None, _add)
_define([operator.sub, operator.isub], 2, None, _subtract)
_define([operator.mul, operator.imul], 2, None, _multiply)
_define([operator.truediv], 2, None, _divide)
_define([operator.neg], 1, None, lambda b, x: [b.fneg(part) for part in x])
_define([abs], 1, REAL, _llvm("fabs"))
_define([operator.lt], 2, MASK, _compare("<"))
_define([operator.le], 2, MASK, _compare("<="))
_define([operator.gt], 2, MASK, _compare(">"))
_define([operator.ge], 2, MASK, _compare(">="))
_define([operator.and_, operator.iand], 2, MASK, lambda b, x, y: [b.and_(x[0], y[0])])
_define([operator.or_, operator.ior], 2, MASK, lambda b, x, y: [b.or_(x[0], y[0])])
_define([operator.invert], 1, MASK, lambda b, x: [b.not_(x[0])])

pack = _function(1, None, lambda b, x: x)
pair = _function(2, COMPLEX, lambda b, x, y: x + y)
real = _function(1, REAL, lambda b, x: x[:1])
imag = _function(1, REAL, lambda b, x: x[1:])
conj = _function(1, COMPLEX, _conjugate)
power = _function(1, REAL, _power)
sqrt = _function(1, REAL, _llvm("sqrt"))
rint = _function(1, REAL, _llvm("rint"))
minimum = _function(2, REAL, _extreme("<"))
maximum = _function(2, REAL, _extreme(">"))
where = _function(3, None, lambda b, m, x, y: [b.select(m[0], p, q) for p, q in _pairs(x, y)])


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(mask), emit


@intrinsic(prefer_literal=True)
def stack(typing: Any, like: Any, size: Any) -> Any:
    """Uninitialised room for a constant number of packs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(like.llvm, size.literal_value))
        return builder.bitcast(room, like.llvm.as_pointer())

    return types.CPointer(like)(like, size), emit


@intrinsic
def view(typing: Any, like: Any, scratch: Any) -> Any:
    """A `scratch` array that the caller keeps alive, as packs from its first 64-byte boundary."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(scratch)(context, builder, args[1]).data
        word = cgutils.intp_t
        address = builder.and_(builder.add(builder.ptrtoint(data, word), word(63)), word(-64))
        return builder.inttoptr(address, like.llvm.as_pointer())

    return types.CPointer(like)(like, scratch), emit


def _addresses(context: Any, builder: Any, kind: Any, table: Any, row: Any, column: Any) -> Any:
    """Of ``table[row + lane, column]``. Lanes past the end repeat the last row."""
    array = context.make_array(kind)(context, builder, table)
    rows, width = cgutils.unpack_tuple(builder, array.shape, 2)
    last, start = builder.sub(rows, rows.type(1)), builder.gep(array.data, [column])
    for lane in range(LANES):
        index = builder.add(row, row.type(lane))
        index = builder.select(builder.icmp_signed("<", index, last), index, last)
        yield _INT(lane), builder.gep(start, [builder.mul(index, width)])


@intrinsic
def gather(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """``table[row : row + LANES, column]`` of a C-ordered table, in double precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [_DOUBLES(None)] * (2 if signature.return_type == COMPLEX else 1)
        for lane, address in _addresses(context, builder, table, *args):
            values = _doubles(context, builder, builder.load(address), table.dtype)
            parts = [builder.insert_element(p, v, lane) for p, v in zip(parts, values, strict=True)]
        return _join(builder, parts)

    return _widest(table.dtype)(table, types.intp, types.intp), emit


@intrinsic
def scatter(typing: Any, table: Any, row: Any, column: Any, values: Any) -> Any:
    """``table[row : row + LANES, column] = values``, for a table in double precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts = _split(context, builder, args[3], values)
        for lane, address in _addresses(context, builder, table, *args[:3]):
            start = builder.bitcast(address, ir.DoubleType().as_pointer())
            for offset, part in enumerate(parts):
                value = builder.extract_element(part, lane)
                builder.store(value, builder.gep(start, [_INT(offset)]))

    return types.void(table, types.intp, types.intp, values), emit


def scratch(packs: int) -> np.ndarray:
    """Room for `view` to hold this many real packs. A complex pack takes two."""
    return np.empty((packs + 1) * LANES)
