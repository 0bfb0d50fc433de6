"""Digests of settings, data files and this package's code, and where caches live."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash

from aoa_lightning.io.atomic import write_text

_PACKAGE = Path(__file__).parents[1]
_BLOCK_BYTES = 1 << 20
_REMEMBER_ABOVE_BYTES = 16 << 20


def cache_dir() -> Path:
    """``$AOA_CACHE_DIR``, or the user's cache folder."""
    if chosen := os.environ.get("AOA_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("aoa-lightning")


def digest(*values: object) -> str:
    """Digest of JSON-like values."""
    return xxhash.xxh3_64_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def files_digest(paths: Iterable[Path]) -> str:
    """Digest of the files' names and whole content, in order, but not of their location."""
    return digest([(path.name, _file_digest(path)) for path in paths])


@cache
def code_digest(*folders: str) -> str:
    """Digest of the source in these sub-packages, or in the whole package."""
    return files_digest(
        Path(parent, name)
        for folder in folders or (".",)
        for parent, _, names in sorted(os.walk(_PACKAGE / folder, followlinks=True))
        for name in sorted(names)
        if name.endswith((".py", ".cu"))
    )


def _file_digest(path: Path) -> str:
    """A large file is read once, then recognised by its inode, size and change times."""
    stat = path.stat()
    if stat.st_size <= _REMEMBER_ABOVE_BYTES:
        return _read_digest(path)
    identity = digest(path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = cache_dir() / "digests" / identity
    with suppress(OSError):
        return memo.read_text()
    value = _read_digest(path)
    with suppress(OSError):
        write_text(memo, value)
    return value


def _read_digest(path: Path) -> str:
    state = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            state.update(block)
    return state.hexdigest()
