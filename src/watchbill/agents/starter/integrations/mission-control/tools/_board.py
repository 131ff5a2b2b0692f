"""A board in Markdown. People edit it too, so a change leaves every other line as it was."""

import re
from itertools import pairwise
from typing import NamedTuple

NEW_BOARD = "# Tasks\n\n## Backlog\n\n## In Progress\n\n## Review\n\n## Done\n"

_HEADING = re.compile(r" {0,3}(#{1,3})[ \t](.*)")
_CLOSING_MARKS = re.compile(r"[ \t]#+$")
_ITEM = re.compile(r"[-*+][ \t]+(?:\[[ xX]\][ \t]+)?(.*)")
_FIELD = re.compile(r"\s*[-*+][ \t]+\*\*(\w+):?\*\*:?(.*)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_COLUMN, _CARD, _LISTED_CARD = 2, 3, 4


class Block(NamedTuple):
    """A title, a column or a card, up to the next of any."""

    level: int
    title: str
    start: int
    end: int


class Board:
    """A card is a `###` heading, or a list item straight under its column's `##`."""

    def __init__(self, text: str) -> None:
        self._lines = (text if text.strip() else NEW_BOARD).removesuffix("\n").split("\n")

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def add(self, title: str, fields: dict[str, str], description: str, column: str) -> str:
        """Gives the column's name. Without one, the card goes in the first."""
        if not (title := _one_line(title)):
            raise ValueError("A card needs a title.")
        lines = [f"### {title}", *(_field_line(key, value) for key, value in fields.items() if value)]
        if description.strip():  # Quoted, so that no line of it is read as a column or a card.
            lines += ["", *(f"> {line}".rstrip() for line in description.strip().splitlines())]
        return self._insert(lines, _CARD, self._column(column))

    def move(self, name: str, column: str) -> tuple[str, str]:
        """Gives the card's title and the column's name."""
        card = self._card(name)
        self._column(column)
        lines = self._lines[card.start : self._last_text(card.start, card.end)]
        del self._lines[card.start : card.end if card.level == _CARD else card.start + len(lines)]
        return card.title, self._insert(lines, card.level, self._column(column))

    def update(self, name: str, fields: dict[str, str]) -> str:
        """Gives the card's title."""
        for key, value in fields.items():
            card = self._card(name)
            places = {field: number for number, field, _ in self._fields(card)}
            line = ("  " if card.level == _LISTED_CARD else "") + _field_line(key, value)
            if key in places:
                self._lines[places[key]] = line
            else:
                self._lines.insert(max(places.values(), default=card.start) + 1, line)
        return self._card(name).title

    def _blocks(self) -> list[Block]:
        starts: list[tuple[int, str, int]] = []
        fence = ""
        for number, line in enumerate(self._lines):
            mark = found[1] if (found := _FENCE.match(line)) else ""
            if fence or mark:
                fence = mark if not fence else "" if mark.startswith(fence) else fence
            elif heading := _HEADING.match(line):
                starts.append((len(heading[1]), _CLOSING_MARKS.sub("", heading[2].rstrip()).strip(), number))
            elif starts and starts[-1][0] in (_COLUMN, _LISTED_CARD) and (item := _ITEM.match(line)):
                starts.append((_LISTED_CARD, item[1].strip(), number))
        return [Block(*start, following[2]) for start, following in pairwise([*starts, (0, "", len(self._lines))])]

    def _column(self, name: str) -> Block:
        columns = [block for block in self._blocks() if block.level == _COLUMN]
        if not columns:
            self._lines += NEW_BOARD.splitlines()[1:]
            return self._column(name)
        for column in columns:
            if not name or _key(column.title) == _key(name):
                return column
        raise ValueError(f"There is no column {name!r}. The columns are: {', '.join(c.title for c in columns)}.")

    def _card(self, name: str) -> Block:
        cards = [block for block in self._blocks() if block.level >= _CARD]
        by_id = [card for card in cards if any(field[1:] == ("id", name.strip()) for field in self._fields(card))]
        found = by_id or [card for card in cards if card.title.casefold() == _one_line(name).casefold()]
        if len(found) != 1:
            raise ValueError(f"{len(found) or 'No'} cards have the id or title {name!r}. See tasks.md for their ids.")
        return found[0]

    def _fields(self, card: Block) -> list[tuple[int, str, str]]:
        matches = ((number, _FIELD.match(self._lines[number])) for number in range(card.start + 1, card.end))
        return [(number, match[1].lower(), match[2].strip()) for number, match in matches if match]

    def _insert(self, lines: list[str], level: int, column: Block) -> str:
        """At the column's end; but a listed card goes before any `###`, of which it would become a part."""
        later = (block.start for block in self._blocks() if block.start > column.start and block.level < level)
        end = next(later, len(self._lines))
        place = self._last_text(column.start, end)
        gap_after = [""] if place == end < len(self._lines) else []
        self._lines[place:place] = ([""] if level == _CARD else []) + lines + gap_after
        return column.title

    def _last_text(self, start: int, end: int) -> int:
        return max(number for number in range(start, end) if self._lines[number].strip()) + 1


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _field_line(key: str, value: str) -> str:
    return f"- **{key}**: {_one_line(value)}"


def _key(column: str) -> str:
    """So that `in_progress` finds `In Progress`, with or without an emoji."""
    return re.sub(r"[\W_]", "", column).casefold() or column
