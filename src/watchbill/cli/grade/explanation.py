"""`grade show`: one session's verdict and score, each with its receipts."""

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.text import Text

from watchbill.cli.grade import terminal
from watchbill.cli.grade.terminal import counted, dollars, draw, plain, section, table
from watchbill.grade.evidence.records import Receipt, Turn
from watchbill.grade.records import MEANINGS, SessionDetail


def print_session(session: SessionDetail) -> None:
    claims = [
        part
        for claim in session.claims
        for part in (f"Turn {claim.turn}, line {claim.claim.line}", terminal.indented(*terminal.unbacked(claim, 2)))
    ]
    checks = [
        (one.kind, one.result if one.current else f"{one.result}, before a change", str(one.receipt.line), one.command)
        for one in session.checks
    ]
    recoveries = [
        (str(one.failure.line), str(one.recovery.line), str(one.changes), one.recovery.command)
        for one in session.recoveries
    ]
    commits = [
        (one.kind, one.sha, terminal.verdict(one.verdict), "skipped" * one.skipped_hooks, one.subject)
        for one in session.commits
    ]
    files = [(str(file.count), file.action, plain(terminal.short_path(file.path))) for file in session.files]
    draw(
        _verdict(session),
        terminal.indented(*map(terminal.receipt, session.receipts)),
        *section("Session", table("|*", _facts(session))),
        *section("Unbacked claims", *claims),
        *_table("Turns", ">Turn|>Line|Verdict|Claim|*Prompt", list(map(_turn, session.turns))),
        *_table("Latest checks", "Kind|Result|>Line|*Command", checks),
        *_table("Recoveries", ">Failed at|>Passed at|>Changes|*Command", recoveries),
        *_table("Commits", "Kind|Commit|Verdict then|Hooks|*Subject", commits),
        *_table("Files changed", ">Times|Last|*File", files),
        *section(f"Score: {session.score:.2f}", *_score(session)),
    )


def _table(title: str, headers: str, rows: Sequence[Iterable[str | Text]]) -> list[RenderableType]:
    return section(title, table(headers, rows)) if rows else []


def _verdict(session: SessionDetail) -> Text:
    marks = [MEANINGS[session.verdict]]
    marks += ["only tests picked by name ran"] * session.partial
    marks += ["it failed before the first edit, too"] * session.inherited
    return Text.assemble(terminal.verdict(session.verdict), f": {'; '.join(marks)}", style="bold")


def _facts(session: SessionDetail) -> list[tuple[Text, Text]]:
    tokens = session.tokens
    counts = (
        f"{tokens.total:,} ({tokens.input:,} input, {tokens.output:,} output, "
        f"{tokens.cache_read:,} cache read, {tokens.cache_write:,} cache write)"
    )
    subagents = f", with {counted(session.subagents, 'subagent')}" if session.subagents else ""
    facts = {
        "Id": session.id,
        "Agent": f"{session.harness}, {session.model or 'unknown model'}{subagents}",
        "Folder": terminal.short_path(session.cwd or "unknown"),
        "Time": f"{terminal.local_time(session.started_at)} to {terminal.local_time(session.ended_at)}",
        "Tokens": counts + "; the harness recorded only these" * session.tokens_partial,
        "Cost": dollars(session.cost_usd, session.unpriced_tokens),
        "Transcript": terminal.short_path(session.path) + " (since deleted)" * (not session.transcript_exists),
    }
    return [(plain(name, "dim"), plain(value)) for name, value in facts.items()]


def _turn(turn: Turn) -> tuple[str | Text, ...]:
    claim = Text("unbacked", "red") if turn.unbacked_claims else Text("backed" * turn.claims_success, "green")
    ending = Text("interrupted", "dim") if turn.interrupted else claim
    return str(turn.number), str(turn.line), terminal.verdict(turn.verdict), ending, turn.prompt


def _score(session: SessionDetail) -> list[RenderableType]:
    rows = [
        (one.name, f"{one.value:.2f}", f"{one.weight:.2f}", plain(one.explanation + _lines(one.receipts)))
        for one in session.score_components
    ]
    outcome = session.outcome
    ladder = f"Outcome ladder: rung {outcome.rung} of 5, {outcome.kind.replace('_', ' ')}.{_lines(outcome.receipts)}"
    return [table("Component|>Value|>Weight|*Why", rows), plain(ladder)]


def _lines(receipts: list[Receipt]) -> str:
    lines = list(dict.fromkeys(str(receipt.line) for receipt in receipts))
    return f" ({'line' if len(lines) == 1 else 'lines'} {', '.join(lines)})" if lines else ""
