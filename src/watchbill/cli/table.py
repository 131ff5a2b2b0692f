"""Plain aligned columns, for listings that are read by people and by `grep` alike."""

from collections.abc import Iterable, Mapping

from watchbill.cli.output import print_text

_WIDEST = 60


def print_table(rows: Iterable[Mapping[str, object]], columns: list[str]) -> None:
    lines = [[name.upper() for name in columns], *([_cell(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print_text("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    text = " ".join((", ".join(map(str, value)) if isinstance(value, list) else str(value)).split())
    if value is None or not text:
        return "-"
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 1]}…"
