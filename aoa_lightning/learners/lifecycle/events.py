"""What a loop reports."""

from typing import Literal, NamedTuple

Kind = Literal["promoted", "rejected", "drift", "rehearsal", "reinitialization", "kept"]


class Event(NamedTuple):
    """Something that a loop did once ``window`` windows had arrived."""

    window: int
    kind: Kind
    detail: str
