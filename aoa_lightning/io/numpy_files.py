"""``.npy`` and ``.npz`` files, mapped in place unless they are compressed."""

import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO

import numpy as np

from aoa_lightning.io.stored import Stored, inflated, mapped

_CHECKED_BYTES = 64 << 20  # at a time


def npy_arrays(path: Path) -> Iterator[Stored]:
    """The file's one array."""
    with path.open("rb") as file:
        yield _array(path, "", file, path.stat().st_size, partial(mapped, path))


def npz_arrays(path: Path) -> Iterator[Stored]:
    """The archive's arrays. Each one's checksum is tested when it is first read."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                packed = member.compress_type != zipfile.ZIP_STORED
                content = partial(_unpacked, path, member) if packed else _in_place(path, member)
                with archive.open(member) as file:
                    key = member.filename.removesuffix(".npy")
                    yield _array(path, key, file, member.file_size, content, packed)


def _array(
    path: Path,
    key: str,
    file: IO[bytes],
    size: int,
    content: Callable[[], memoryview],
    whole: bool = False,
) -> Stored:
    """From the header in ``file``. ``content`` gives its ``size`` bytes, the header included."""
    npy = np.lib.format
    version = npy.read_magic(file)
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"it claims version {version}")
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    start = file.tell()
    if dtype.hasobject:  # a pickle, which is never opened
        return Stored(path, key, shape, "object", partial(np.broadcast_to, np.array(None), shape))
    if min(shape, default=0) < 0 or start + math.prod(shape) * dtype.itemsize > size:
        raise ValueError(f"{size} bytes cannot hold {dtype} {shape}")

    def view() -> np.ndarray:
        return np.ndarray(shape, dtype, content(), start, order="F" if fortran else "C")

    return Stored(path, key, shape, str(dtype), view, whole)


def _in_place(path: Path, member: zipfile.ZipInfo) -> Callable[[], memoryview]:
    @cache
    def check() -> None:
        starts = range(0, member.compress_size, _CHECKED_BYTES)
        _check(member, (_bytes_of(path, member)[i : i + _CHECKED_BYTES] for i in starts))

    def content() -> memoryview:
        check()
        return _bytes_of(path, member)

    return content


def _unpacked(path: Path, member: zipfile.ZipInfo) -> memoryview:
    if member.compress_type != zipfile.ZIP_DEFLATED:
        with zipfile.ZipFile(path) as archive:
            return memoryview(archive.read(member))
    plain = memoryview(inflated(_bytes_of(path, member), member.file_size, bare=True))
    _check(member, [plain])
    return plain


def _bytes_of(path: Path, member: zipfile.ZipInfo) -> memoryview:
    """What follows the member's own header, name and extra field."""
    lengths = struct.unpack("<26xHH", mapped(path, member.header_offset, 30))
    return mapped(path, member.header_offset + 30 + sum(lengths), member.compress_size)


def _check(member: zipfile.ZipInfo, blocks: Iterable[memoryview]) -> None:
    checksum = 0
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    if checksum != member.CRC:
        raise ValueError(f"the checksum of {member.filename} is wrong")
