"""Drawing for the grader's commands. Every string goes in as plain text, so a transcript can style nothing."""

import os
import sys
from collections.abc import Iterable
from datetime import datetime

import click
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from watchbill.base.text import one_line as flattened
from watchbill.base.text import printable
from watchbill.grade.evidence.records import Receipt, UnbackedClaim, Verdict

VERDICT_STYLES: dict[Verdict, str] = {
    "failed": "red",
    "weakened": "red",
    "masked": "yellow",
    "stale": "yellow",
    "unverified": "yellow",
    "passed": "green",
    "none": "dim",
}
_PIPED_WIDTH = 240
"""Wide enough that a path is seldom broken."""


def draw(*parts: RenderableType) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH, highlight=False, markup=False, emoji=False)
    with console.capture() as drawn:
        console.print(Group(*parts))
    click.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()), color=console.is_terminal)


def is_narrow() -> bool:
    return sys.stdout.isatty() and Console().width < 100


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def one_line(text: str, style: str = "") -> Text:
    return Text(flattened(printable(text)), style, no_wrap=True, overflow="ellipsis")


def section(title: str, *body: RenderableType) -> list[RenderableType]:
    """A heading and what stands under it; nothing if nothing does."""
    return ["", Text(title, "bold"), indented(*body)] if body else []


def indented(*body: RenderableType) -> Padding:
    return Padding(Group(*body), (0, 0, 0, 2), expand=False)


def table(headers: str, rows: Iterable[Iterable[str | Text]]) -> Table:
    """`headers` are separated by `|`. One that starts with `>` is aligned right; one with `*` gives way for room."""
    columns = [
        Column(name.lstrip(">*"), justify="right" if name.startswith(">") else "left", no_wrap="*" not in name)
        for name in headers.split("|")
    ]
    named = any(column.header for column in columns)
    drawn = Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=named)
    for row in rows:
        drawn.add_row(*(cell if isinstance(cell, Text) else one_line(cell) for cell in row))
    return drawn


def verdict(name: Verdict) -> Text:
    return Text(name, VERDICT_STYLES[name])


def dollars(cost: float | None, unpriced_tokens: int = 0) -> str:
    """A plus says that some tokens have no price, so the true figure is higher."""
    if cost is None:
        return "unknown" if unpriced_tokens else "-"
    return ("<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}") + ("+" if unpriced_tokens else "")


def rounded(count: int) -> str:
    for size, unit in (10**9, "B"), (10**6, "M"), (10**3, "k"):
        if count >= size * 0.99995:
            return f"{count / size:.1f}{unit}"
    return str(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M") if moment else "-"


def short_id(session_id: str) -> str:
    """Enough to tell sessions apart, even where ids begin with the time. Ids that are names stay whole."""
    return session_id[:13] if len(session_id) >= 26 and "." not in session_id and "__" not in session_id else session_id


def short_path(path: str) -> str:
    home = os.path.expanduser("~") + os.sep
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def receipt(found: Receipt, lines: int = 8) -> Group:
    """The command, the last lines of what decided, and where it stands."""
    excerpt = [line for line in found.excerpt.splitlines() if line.strip()][-lines:]
    return Group(
        Text.assemble((f"{found.kind}: ", "dim"), one_line(found.command), no_wrap=True, overflow="ellipsis"),
        indented(*map(one_line, excerpt), plain(f"{short_path(found.path)}:{found.line}", "dim")),
    )


def unbacked(claim: UnbackedClaim, receipts: int, lines: int = 8) -> list[RenderableType]:
    quoted = plain(f'"{flattened(claim.claim.excerpt)}"', "italic")
    return [quoted, plain(claim.reason), *(receipt(found, lines) for found in claim.evidence[:receipts])]
