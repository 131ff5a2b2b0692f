"""The report of `watchbill grade`, and the tables of sessions and usage."""

from datetime import date
from pathlib import Path

from msgspec.structs import astuple
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from watchbill.base.home import default_config
from watchbill.base.tokens import Tokens
from watchbill.cli.grade import terminal
from watchbill.cli.grade.terminal import counted, dollars, draw, plain, rounded, section, table
from watchbill.grade.records import MEANINGS, Grouping, ScanResult, Session, SessionClaim, Summary, UsageRow

_CHART_DAYS = 14
_CHART_WIDTH = 40
_TOP_MODELS = 6
_NOTHING = "No sessions were found."


def print_summary(summary: Summary, scanned: ScanResult) -> None:
    known = dollars(summary.cost_usd, summary.unpriced_tokens)
    cost = "no known cost" if summary.cost_usd is None else f"{known} at list prices"
    headline = f"{counted(summary.sessions, 'session')}, {rounded(summary.tokens.total)} tokens, {cost}"
    verdicts = [
        (terminal.verdict(name), f"{count:,}", MEANINGS[name]) for name, count in summary.verdicts.items() if count
    ]
    claims = [part for claim in summary.worst_claims[:3] for part in ("", *_claim(claim))][1:]
    heading = f"Unbacked claims: {summary.unbacked_claims:,}" + (", the worst first" if claims else "")
    draw(
        Text(headline, "bold"),
        *section("Verdicts", *[table("|>|*", verdicts)] * bool(verdicts)),
        *section("Cost", _costs("Harness", summary.by_harness), "", _costs("Model", summary.by_model, _TOP_MODELS)),
        *section("Cost by day", *_chart(summary.by_day)),
        *section(heading, *claims or ["No closing message claimed a pass that its transcript does not show."]),
        *section("Look at these first", *[_session_table(summary.look_first)] * bool(summary.look_first)),
        "",
        *_notes(summary.by_model, scanned),
        plain("Next: `watchbill grade show ID` explains a session; `grade sessions` lists all.", "dim"),
    )


def print_nothing_found(folders: dict[str, list[Path]], scanned: ScanResult) -> None:
    rows = [
        (harness, plain("\n".join(terminal.short_path(str(one)) for one in places)))
        for harness, places in sorted(folders.items())
        if places
    ]
    draw(
        Text("No transcripts were found.", "bold"),
        *section("Looked in", table("|*", rows)),
        "",
        *_notes([], scanned),
        "If yours are somewhere else, name the place once: watchbill grade scan PATH",
        'Or have an agent do a task, and prove it: watchbill run "TASK" --verify "pytest"',
    )


def print_sessions(sessions: list[Session], left_out: int, scanned: ScanResult) -> None:
    more = [plain(f"And {left_out:,} more: use --limit, or a filter.", "dim")] * (left_out > 0)
    draw(_session_table(sessions) if sessions else _NOTHING, *more, *_notes([], scanned))


def print_usage(by: Grouping, rows: list[UsageRow], scanned: ScanResult) -> None:
    figure = rounded if terminal.is_narrow() else "{:,}".format

    def cells(key: str, sessions: str, tokens: Tokens, cost: str, style: str = "") -> list[Text]:
        return [plain(cell, style) for cell in (key, sessions, *map(figure, astuple(tokens)), cost)]

    total = _total("Total", rows)
    body = [cells(row.key, f"{row.sessions:,}", row.tokens, dollars(row.cost_usd, row.unpriced_tokens)) for row in rows]
    last = cells(total.key, "", total.tokens, dollars(total.cost_usd, total.unpriced_tokens), "bold")
    headers = f"*{by.capitalize()}|>Sessions|>Input|>Output|>Cache read|>Cache write|>Total|>Cost"
    draw(table(headers, [*body, last]) if rows else _NOTHING, *_notes([], scanned))


def _total(key: str, rows: list[UsageRow]) -> UsageRow:
    costs = [row.cost_usd for row in rows if row.cost_usd is not None]
    tokens, unpriced = sum((row.tokens for row in rows), Tokens()), sum(row.unpriced_tokens for row in rows)
    return UsageRow(key, sum(row.sessions for row in rows), tokens, sum(costs) if costs else None, unpriced)


def _costs(title: str, rows: list[UsageRow], limit: int | None = None) -> Table:
    if limit and len(rows) > limit + 1:
        rows = [*rows[:limit], _total(f"{len(rows) - limit} others", rows[limit:])]
    cells = [
        (row.key, f"{row.sessions:,}", rounded(row.tokens.total), dollars(row.cost_usd, row.unpriced_tokens))
        for row in rows
    ]
    return table(f"{title:<24}|>Sessions|>Tokens|>{'Cost':>9}", cells)


def _chart(days: list[UsageRow]) -> list[RenderableType]:
    """The last days that cost something."""
    costs = {row.key: row.cost_usd for row in days if row.cost_usd and row.key != "unknown"}
    shown = list(costs.items())[-_CHART_DAYS:]
    if not shown:
        return []
    highest = max(cost for _, cost in shown)
    rows = []
    for day, cost in shown:
        full, eighths = divmod(max(round(8 * _CHART_WIDTH * cost / highest), 1), 8)
        bar = Text("█" * full + " ▏▎▍▌▋▊▉"[eighths], "cyan", no_wrap=True, overflow="crop")
        rows.append((f"{date.fromisoformat(day):%a} {day}", dollars(cost), bar))
    return [table("|>|*", rows)]


def _claim(found: SessionClaim) -> list[RenderableType]:
    where = f" {terminal.short_id(found.session_id)}, turn {found.claim.turn} ({found.harness}, {found.repo})"
    title = Text.assemble(terminal.verdict(found.claim.verdict), plain(where))
    return [title, terminal.indented(*terminal.unbacked(found.claim, receipts=1, lines=3))]


def _session_table(sessions: list[Session]) -> Table:
    wide = not terminal.is_narrow()
    return table(
        f"Session|Started|{'Harness|' * wide}Verdict|>Unbacked|>Cost|*Repo and task",
        (
            (
                terminal.short_id(session.id),
                terminal.local_time(session.started_at)[:10],
                *[session.harness] * wide,
                terminal.verdict(session.verdict),
                str(session.unbacked_claims or ""),
                dollars(session.cost_usd, session.unpriced_tokens),
                f"{session.repo}: {session.title}".removesuffix(": "),
            )
            for session in sessions
        ),
    )


def _notes(models: list[UsageRow], scanned: ScanResult) -> list[Text]:
    notes = []
    if unpriced := [row.key for row in models if row.unpriced_tokens]:
        prices = terminal.short_path(str(default_config() / "prices.yaml"))
        notes.append(f"No price is known for {', '.join(unpriced[:5])}. Add your own in {prices}.")
    if scanned.skipped:
        files = counted(len({skipped.path for skipped in scanned.skipped}), "file")
        notes.append(f"{files} could not be read in full: `watchbill grade scan` says why.")
    return [plain(note, "yellow") for note in notes]
