"""Choosing what fits: a few items of each section, most useful first, and then more of each."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

from watchbill.coord.errors import InvalidError

T = TypeVar("T")

ROUNDS = (3, 10, None)
"""How many of a section's items have had their turn after each round, so that 500 leases cannot crowd out a handoff."""


def fits(size: int, budget: int) -> bool:
    """A byte is kept for the newline that ends it in print."""
    if budget < 0:
        raise InvalidError(f"A budget of {budget} is out of range.", "Give a number of bytes, or 0 for no limit.")
    return not budget or size < budget


def fit(lengths: Sequence[int], render: Callable[[list[int]], T], size: Callable[[T], int], budget: int) -> T:
    """The fullest rendering that fits, or else the emptiest. `render` gets the count of each section's items."""
    turns = [
        section
        for start, stop in zip((0, *ROUNDS), ROUNDS, strict=False)
        for section, length in enumerate(lengths)
        for _ in range(length)[start:stop]
    ]

    def first(count: int) -> T:
        return render([turns[:count].count(section) for section in range(len(lengths))])

    counts = range(1, len(turns) + 1)
    return first(bisect_left(counts, True, key=lambda count: not fits(size(first(count)), budget)))
