"""A pass over a pickle's opcodes, which refuses sizes that its file cannot hold.

The unpickler believes them: five damaged bytes can make it fill 64 GB for its memo.
"""

import mmap
import pickletools
import re
from collections import defaultdict
from typing import BinaryIO

_MEMO_LINE, _MEMO_NUMBER, _STOP = b"pr."
_PREFIX_BYTES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_ARGUMENTS = {ord(op.code): op.arg.n if op.arg else 0 for op in pickletools.opcodes}


def _harmless_run() -> re.Pattern[bytes]:
    """Matches opcodes that claim no size. `pickletools.genops` would take 30 times as long."""
    codes = defaultdict[int, bytes](bytes)
    for code, size in _ARGUMENTS.items():
        if code not in (_MEMO_LINE, _MEMO_NUMBER, _STOP, *b"ci"):
            codes[size] += re.escape(bytes([code]))
    fixed = [b"[%b].{%d}" % (codes[size], size) for size in (8, 0, 1, 2, 4)]
    lines = [b"[%b][^\n]*\n" % codes[pickletools.UP_TO_NEWLINE], b"[ci][^\n]*\n[^\n]*\n"]
    small_memo = [b"r...\0", rb"p\d{1,7}\n"]
    return re.compile(b"(?:%b)*+" % b"|".join(fixed + small_memo + lines), re.DOTALL)


def check_sizes(file: BinaryIO) -> None:
    """Raise unless the file's opcodes lead to a pickle's end, each within the file."""
    skip = _harmless_run().match
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = 0
        while (run := skip(content, at)) and (code := content[at := run.end()]) != _STOP:
            if code == _MEMO_NUMBER:
                at += 5
                if int.from_bytes(content[at - 4 : at], "little") > at:
                    raise ValueError("more objects than bytes")
            else:
                start = at + 1 + _PREFIX_BYTES[_ARGUMENTS[code]]
                at = start + int.from_bytes(content[at + 1 : start], "little")
