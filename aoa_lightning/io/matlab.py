"""Numeric arrays in MATLAB files before v7.3.

SciPy's reader loads an array whole, needs twice its size to make it complex, looks for each name
from the start of the file, and crashes on some damaged ones. So it reads only version 4 here.

A version 5 file is a header of 128 bytes and an element for each variable, perhaps compressed. An
element is a type, a length and content. A variable's content is further elements: its flags,
shape and name, then all the real parts, then all the imaginary parts.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from aoa_lightning.io.stored import Sliced, Stored, complex_from, inflated, mapped

_MATRIX, _COMPRESSED, _COMPLEX_FLAG = 14, 15, 0x800
_TYPES = {
    1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8",
}  # fmt: skip
_CLASSES = (
    "unknown", "cell", "struct", "object", "char", "sparse", "double", "single", "int8", "uint8",
    "int16", "uint16", "int32", "uint32", "int64", "uint64", "function", "opaque",
)  # fmt: skip
_NUMERIC = _CLASSES[6:16]
_HEAD_BYTES = 4096  # of a variable, which hold its flags, shape and name
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(path: Path) -> bool:
    """Whether a ``.mat`` file is of version 7.3, or is Octave's HDF5, which has no header."""
    content = mapped(path)
    return _HDF5_SIGNATURE in (content[:8], content[512:520])


def variables(path: Path) -> Iterator[Stored]:
    """The file's variables. Those that are not numeric are listed, and read as None."""
    content = mapped(path)
    if 0 in content[:4]:
        yield from _version_4(path)
        return
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(bytes(content[124:128]))
    if order is None:
        raise ValueError("it has no MATLAB header")
    start = 128
    while start < len(content):
        kind, length = struct.unpack_from(f"{order}II", content, start)
        if kind not in (_MATRIX, _COMPRESSED) or start + 8 + length > len(content):
            raise ValueError(f"no whole variable starts at byte {start}")
        if stored := _variable(path, order, start, 8 + length, kind == _COMPRESSED):
            yield stored
        start += 8 + length


def _variable(path: Path, order: str, start: int, size: int, packed: bool) -> Stored | None:
    head = mapped(path, start, size)[: 2 * _HEAD_BYTES]
    if packed:
        head = memoryview(zlib.decompressobj().decompress(head[8:], _HEAD_BYTES))
    elements = _elements(head[8:], order)
    flags = struct.unpack_from(f"{order}I", next(elements)[1])[0]
    kind, parts = _CLASSES[flags & 0xFF], 2 if flags & _COMPLEX_FLAG else 1
    shape = () if kind == "opaque" else np.frombuffer(next(elements)[1], f"{order}i4").tolist()
    shape, name = tuple(shape), str(next(elements)[1], "latin-1")
    if not name:  # MATLAB's own notes
        return None
    if kind not in _NUMERIC:
        return Stored(path, name, shape, kind, partial(np.broadcast_to, np.array(None), shape))
    plain_size = 8 + struct.unpack_from(f"{order}I", head, 4)[0]
    count = parts * math.prod(shape)
    if min(shape, default=-1) < 0 or not count <= plain_size <= 8 * count + _HEAD_BYTES:
        raise ValueError(f"{name} has the shape {shape} and {plain_size} bytes")

    def load() -> Sliced:
        content = mapped(path, start, size)
        if packed:
            content = _unpacked(content[8:], plain_size)
        numbers = list(_elements(content[8:], order))[3:]
        if len(numbers) != parts:
            raise ValueError(f"{name} has {len(numbers)} of {parts} parts")
        real, *imag = (
            np.frombuffer(data, order + _TYPES[code]).reshape(shape, order="F")
            for code, data in numbers
        )
        if imag:
            return Sliced(lambda index: complex_from(real[index], imag[0][index]))
        # MATLAB stores whole numbers in a smaller type, which would pass for a receiver's.
        return Sliced(lambda index: real[index].astype(kind, copy=False))

    return Stored(path, name, shape, kind, load, whole=packed)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each one's type and bytes. One of up to four bytes has its length inside its type."""
    at = 0
    while at < len(content):
        code, length = struct.unpack_from(f"{order}II", content, at)
        if code >> 16:
            yield code & 0xFFFF, content[at + 4 : at + 8][: code >> 16]
            at += 8
        else:
            yield code, content[at + 8 : at + 8 + length]
            at += 8 + length + -length % 8


def _unpacked(packed: memoryview, size: int) -> memoryview:
    try:
        return memoryview(inflated(packed, size))
    except ValueError:  # some writers leave the stream's end off, which zlib forgives
        plain = zlib.decompressobj().decompress(packed, size + 1)
        if len(plain) != size:
            raise
        return memoryview(plain)


def _version_4(path: Path) -> Iterator[Stored]:
    import scipy.io

    def load(name: str) -> np.ndarray:
        return scipy.io.loadmat(path, variable_names=[name])[name]

    for name, shape, kind in scipy.io.whosmat(mapped(path).obj):  # a map reads only what it has
        if kind != "sparse" and not 0 <= math.prod(map(int, shape)) <= path.stat().st_size:
            raise ValueError(f"it cannot hold the shape {shape}")
        yield Stored(path, name, shape, kind, partial(load, name), whole=True)
