"""What the grader knows about other programs, as data.

The tables are Python, which loads from bytecode: parsing them from another format took a twentieth of a hook's time.
A list of words or options is one string, with spaces between them.
"""

from collections.abc import Iterable
from typing import Protocol, TypeVar


class _Row(Protocol):
    @property
    def programs(self) -> str: ...


Row = TypeVar("Row", bound=_Row)


def by_program(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Each program's rows, in order: the first that fits a command wins."""
    index: dict[str, list[Row]] = {}
    for row in rows:
        for name in row.programs.split():
            index.setdefault(name, []).append(row)
    return index
