"""What the index keeps for a handoff."""

from msgspec import Struct


class Line(Struct, frozen=True):
    """One redacted line of a handoff, and the place in the transcript that shows it."""

    text: str
    path: str
    line: int


class Notes(Struct):
    requests: list[Line] = []
    """The user's first, and the latest three."""
    last_words: list[Line] = []
    decisions: list[Line] = []
    rulings: list[Line] = []
    loose_ends: list[Line] = []
