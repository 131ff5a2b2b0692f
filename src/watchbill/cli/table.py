"""Plain aligned columns, for listings that are read by people and by `grep` alike."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from watchbill.base.text import one_line
from watchbill.cli.output import print_text

if TYPE_CHECKING:
    from watchbill.base.diagnosis import Check

_WIDEST = 60


def print_table(rows: Iterable[Mapping[str, object]], columns: list[str], empty: str = "") -> None:
    print_text(table_text(rows, columns, empty))


def table_text(rows: Iterable[Mapping[str, object]], columns: list[str], empty: str = "") -> str:
    """`empty` is what to say in place of a table with no rows."""
    headers = list(map(_header, columns))
    lines = [headers, *([_cell(row.get(name)) for name in columns] for row in rows)]
    if empty and lines == [headers]:
        return empty
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def checks_text(checks: "Iterable[Check]") -> str:
    return "\n".join(f"{one.status:<9}{one.name}: {one.detail}\n{'':<9}{one.next_step}".rstrip() for one in checks)


def _header(name: str) -> str:
    """Words get a capital. An id, such as a model's, stays as it is."""
    return name.replace("_", " ").capitalize() if re.fullmatch("[a-z_ /]+", name) else name


def _cell(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return (value is not None and one_line(text, _WIDEST)) or "-"
