"""The exports that people read: a CSV table of sessions, and a session as Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from watchbill.base.text import printable
from watchbill.grade import events
from watchbill.grade.evidence.records import Receipt
from watchbill.grade.records import MEANINGS, SessionDetail

_FORMULA_STARTS = tuple("=+-@＝＋－＠\t\r\n")


def csv_line(cells: Iterable[Any]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell for cell in cells
    )
    return line.getvalue()


def markdown(session: SessionDetail, timeline: Iterable[events.Event] | None) -> str:
    """All that comes from the transcript stands in code spans and fences, so a viewer shows it and loads nothing."""
    cost = "unknown" if session.cost_usd is None else f"${session.cost_usd:,.2f}" + "+" * bool(session.unpriced_tokens)
    facts = {
        "Verdict": f"**{session.verdict}**: {MEANINGS[session.verdict]}",
        "Agent": f"{_span(session.harness)}, {_span(session.model or 'unknown model')}",
        "Repo": _span(session.repo),
        "Started": f"{session.started_at:%Y-%m-%d %H:%M} UTC" if session.started_at else "unknown",
        "Cost": f"{cost}, for {session.tokens.total:,} tokens",
        "Score": f"{session.score:.2f}",
    }
    sections = {
        "Evidence": list(map(_receipt, session.receipts)),
        "Unbacked claims": [
            f"Line {claim.claim.line}:\n\n{_fence(claim.claim.excerpt + chr(10) * 2 + claim.reason)}"
            for claim in session.claims
        ],
        "Last checks": _items(f"{_span(one.command)}: {one.result}, line {one.receipt.line}" for one in session.checks),
        "Files changed": _items(f"{_span(file.path)}, line {file.receipt.line}" for file in session.files),
        "Transcript": ["It is not on this machine."] if timeline is None else list(_conversation(timeline)),
    }
    blocks = [f"# Session {_span(session.id)}", *_items(f"{name}: {value}" for name, value in facts.items())]
    blocks += [block for title, body in sections.items() if body for block in (f"## {title}", *body)]
    return "\n\n".join(blocks) + "\n\n"


def _conversation(timeline: Iterable[events.Event]) -> Iterator[str]:
    for event in timeline:
        where = f"line {event.at.line}"
        match event:
            case events.Prompt():
                yield f"### {'User' if event.from_user else 'Harness'}, {where}\n\n{_fence(event.text)}"
            case events.Reply():
                yield f"Agent, {where}:\n\n{_fence(event.text)}"
            case events.Command():
                yield f"Command, {where}:\n\n{_fence(event.text, 'sh')}"
            case events.Result():
                ending = event.ending if event.exit_code is None else f"exit status {event.exit_code}"
                yield f"Result, {where}: {ending}" + (f"\n\n{_fence(event.output)}" if event.output.strip() else "")
            case events.Edit():
                yield f"{event.action.capitalize()}, {where}: {_span(event.path)}"
            case events.Interruption():
                yield f"Interrupted, {where}."


def _receipt(receipt: Receipt) -> str:
    shown = "\n".join(filter(None, (receipt.command, receipt.excerpt)))
    return f"{receipt.kind.capitalize()}, line {receipt.line}:\n\n{_fence(shown)}"


def _items(lines: Iterable[str]) -> list[str]:
    return [listed] if (listed := "\n".join(f"- {line}" for line in lines)) else []


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    text = printable(text)
    ticks, pad = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{pad}{' '.join(text.split()) or ' '}{pad}{ticks}"


def _fence(text: str, language: str = "text") -> str:
    text = printable(text)
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text.strip(chr(10))}\n{ticks}"
