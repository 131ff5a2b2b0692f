"""Plain aligned columns, for listings that are read by people and by `grep` alike."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from watchbill.cli.output import print_text

if TYPE_CHECKING:
    from watchbill.base.diagnosis import Check

_WIDEST = 60


def print_table(rows: Iterable[Mapping[str, object]], columns: list[str]) -> None:
    print_text(table_text(rows, columns))


def table_text(rows: Iterable[Mapping[str, object]], columns: list[str]) -> str:
    lines = [[name.upper() for name in columns], *([_cell(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def checks_text(checks: "Iterable[Check]") -> str:
    return "\n".join(f"{one.status:<9}{one.name}: {one.detail}\n{'':<9}{one.next_step}".rstrip() for one in checks)


def _cell(value: object) -> str:
    text = " ".join((", ".join(map(str, value)) if isinstance(value, list) else str(value)).split())
    if value is None or not text:
        return "-"
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 1]}…"
