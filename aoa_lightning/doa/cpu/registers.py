"""Whole-register operations on interleaved complex samples, for the covariance kernel.

Addresses are in bytes and need no alignment. Each operation takes ``like``, a complex number
that only sets the precision.
"""

from __future__ import annotations

import platform
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen

from aoa_lightning.doa.cpu.jit import intrinsic
from aoa_lightning.doa.cpu.lanes import Pack, splat

_FORCED = getattr(config, "CPU_FEATURES", None)  # by NUMBA_CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _FORCED is None else _FORCED
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
REGISTERS = 32 if "+avx512f" in _FEATURES or platform.machine() in ("aarch64", "arm64") else 16

_INT = ir.IntType(32)


def _register(like: Any) -> Pack:
    scalar = ir.FloatType() if like == types.complex64 else ir.DoubleType()
    return Pack(ir.VectorType(scalar, 16 * REGISTER_BYTES // like.bitwidth))


def _load(builder: Any, kind: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _shuffle(builder: Any, x: Any, y: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(x, y, ir.VectorType(_INT, len(order))(order))


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    return _register(like)(like), lambda context, builder, sig, args: sig.return_type.llvm(None)


@intrinsic
def load(typing: Any, like: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(builder, signature.return_type.llvm, args[1])

    return _register(like)(like, types.intp), emit


@intrinsic
def repeat(typing: Any, like: Any, address: Any) -> Any:
    """A register full of the one complex sample at ``address``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.return_type.llvm
        if like == types.complex64:
            both = _load(builder, ir.DoubleType(), args[1])
            return builder.bitcast(splat(builder, both, kind.count // 2), kind)
        both = _load(builder, ir.VectorType(kind.element, 2), args[1])
        return _shuffle(builder, both, both, [0, 1] * (kind.count // 2))

    return _register(like)(like, types.intp), emit


@intrinsic
def store(typing: Any, address: Any, value: Any) -> Any:
    return types.void(types.intp, value), lambda context, builder, sig, args: _store(builder, *args)


@intrinsic
def copy_sample(typing: Any, like: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, args[2], _load(builder, ir.IntType(like.bitwidth), args[1]))

    return types.void(like, types.intp, types.intp), emit


@intrinsic
def add(typing: Any, x: Any, y: Any) -> Any:
    return x(x, y), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def multiply_add(typing: Any, x: Any, y: Any, total: Any) -> Any:
    """``x * y + total``, on real and imaginary parts separately."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=("contract",))
        return builder.fadd(product, args[2], flags=("contract",))

    return x(x, y, total), emit


@intrinsic
def turn(typing: Any, x: Any) -> Any:
    """``(1 + j) x``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = x.llvm.count
        swapped = _shuffle(builder, args[0], args[0], [i ^ 1 for i in range(count)])
        bits = 8 * REGISTER_BYTES // count
        words = ir.VectorType(ir.IntType(bits), count)
        signs = words([1 << (bits - 1), 0] * (count // 2))  # leaves the multipliers free
        signed = builder.xor(builder.bitcast(swapped, words), signs)
        return builder.fadd(builder.bitcast(signed, x.llvm), args[0])

    return x(x), emit


@intrinsic
def transpose(typing: Any, rows: Any) -> Any:
    """Transpose, in place, a square of complex samples held one row to a register."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        size = rows.dtype.llvm.count // 2
        slots = [builder.gep(args[0], [_INT(i)]) for i in range(size)]
        square = [builder.load(slot) for slot in slots]
        for bit in (b for b in (1, 2, 4) if b < size):  # swap this bit of row and column
            low = [2 * (c - bit + size if c & bit else c) + p for c in range(size) for p in (0, 1)]
            for r in (r for r in range(size) if not r & bit):
                x, y = square[r], square[r + bit]
                square[r] = _shuffle(builder, x, y, low)
                square[r + bit] = _shuffle(builder, x, y, [i + 2 * bit for i in low])
        for slot, value in zip(slots, square, strict=True):
            builder.store(value, slot)

    return types.void(rows), emit


@intrinsic
def width(typing: Any, like: Any) -> Any:
    """Complex samples in a register, as a constant."""
    count = _register(like).llvm.count // 2
    return types.intp(like), lambda context, builder, signature, args: cgutils.intp_t(count)


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Ask for a cache line. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, _INT(0), _INT(2), _INT(1)])

    return types.void(types.intp), emit
