"""Drawing rates, commits, blame, search hits, questions, beliefs and answers."""

from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from watchbill.cli.grade import terminal
from watchbill.cli.grade.terminal import counted, dollars, draw, indented, plain, table
from watchbill.grade import AgentCommit, Answer, Ask, Belief, Blame, Hit, ModelNote, Origin, Rate, Rates
from watchbill.grade.outcome_rates import SetApart

_SCREENFUL = 50
_STYLES = {
    "supported": "green",
    "supports": "green",
    "contradicted": "red",
    "contradicts": "red",
    "mixed": "yellow",
    "flagged_back_to_user": "yellow",
    "no_reply_yet": "red",
}
_SOURCES = {"check": "a check that ran", "user": "the user", "seen": "output or an edit", "agent": "an agent's word"}


def print_rates(rates: Rates) -> None:
    if not rates.rows:
        draw("No attempts were found.")
        return
    headers = f"*{rates.by.replace('_', ' ').capitalize()}|>Verified|>Rate||>95% interval|>Cost|>Per verified"
    draw(
        table(f"{headers}|>No change|>Inherited", map(_rate, [*rates.rows, rates.overall])),
        "",
        plain(f"Cost takes in failed attempts. Thin: fewer than {rates.min_n} attempts.", "dim"),
        plain("Set apart: attempts that changed no code, or failed only on tests that failed before them.", "dim"),
    )


def _rate(row: Rate) -> list[str]:
    def apart(attempts: SetApart) -> str:
        return f"{attempts.n:,} ({dollars(attempts.cost_usd)})".removesuffix(" (-)") if attempts.n else ""

    return [
        row.key,
        f"{row.verified:,} of {row.n:,}",
        "-" if row.rate is None else f"{row.rate:.0%}",
        "thin" if row.thin and row.n else "",
        "{:.0%} to {:.0%}".format(*row.interval) if row.interval else "",
        dollars(row.cost_usd, row.unpriced_tokens),
        dollars(row.cost_per_verified_usd, row.unpriced_tokens) if row.verified else "-",
        apart(row.no_change),
        apart(row.inherited),
    ]


def print_commits(commits: list[AgentCommit]) -> None:
    rows = [
        (
            terminal.local_time(one.origin.time),
            one.sha[:9] or one.kind,
            terminal.verdict(one.verdict),
            Text("skipped" * one.skipped_hooks, "red"),
            f"{terminal.short_id(one.origin.session_id)}:{one.origin.line}",
            f"{one.origin.repo}: {one.subject}".removesuffix(": "),
        )
        for one in commits[:_SCREENFUL]
    ]
    suspect = sum(one.suspect for one in commits)
    total = f"{len(commits):,} in all, {suspect:,} of them without a current pass or past the hooks."
    more = f" These are the latest {_SCREENFUL}: --json has all." if len(commits) > _SCREENFUL else ""
    headers = "Time|Commit|Verdict then|Hooks|Session:line|*Repo and subject"
    draw(*(table(headers, rows), plain(total + more, "dim")) if rows else ["No commit or push was found."])


def print_blame(changes: list[Blame]) -> None:
    entries = [
        _entry(
            Text.assemble(
                plain(f"{terminal.short_path(one.file)}: "),
                "deleted" if one.action == "delete" else counted(one.changes, "change"),
                plain(f" by {one.model or 'an unknown model'}; the session ended "),
                terminal.verdict(one.verdict),
            ),
            one.origin,
            *[terminal.one_line(f'"{one.prompt}"', "italic")] * bool(one.prompt),
        )
        for one in changes
    ]
    _draw_entries(entries, "No session changed that file.")


def print_hits(hits: list[Hit]) -> None:
    if hits and not hits[0].all_words:
        draw(plain("Nothing has all of those words. These have some:", "yellow"), "")
    entries = [_entry(Text.assemble((f"{hit.kind}: ", "cyan"), plain(hit.excerpt)), hit.origin) for hit in hits]
    _draw_entries(entries, "Nothing has those words.")


def print_asks(asks: list[Ask]) -> None:
    entries = []
    for ask in asks:
        state = [] if ask.status == "answered" else [_label(ask.status)]
        answer = [plain(f"line {ask.answer_line}: {ask.answer}")] if ask.answer else []
        head = Text.assemble((f"{ask.asked_by}: ", "cyan"), plain(ask.question, "bold"))
        entries.append(_entry(head, ask.origin, *state, *answer, *_model_note(ask.model_note)))
    _draw_entries(entries, "No such question was found.")


def print_belief(belief: Belief) -> None:
    basis = f", going by {_SOURCES[belief.decided_by]}" if belief.decided_by else ""
    searched = counted(belief.sessions_searched, "session") + (f" of {belief.repo}" if belief.repo else "")
    draw(
        Text.assemble(_label(belief.verdict), plain(f"{basis} ({searched} searched)")), *_model_note(belief.model_note)
    )
    for one in belief.assertions:
        draw("", *_entry(Text.assemble(_label(one.stance), f", {one.source}: ", plain(one.text)), one.origin))


def print_answer(answer: Answer) -> None:
    scope = ", ".join(
        f"{name} {terminal.local_time(value) if isinstance(value, datetime) else value}"
        for name, value in answer.route.filters.items()
        if value
    )
    taken = plain(f"Taken as: {answer.route.tool}" + (f" ({scope})" if scope else ""), "dim")
    draw(plain(answer.answer), indented(*map(_origin, answer.receipts), taken, *_model_note(answer.model_note)))


def _model_note(note: ModelNote | None) -> list[Text]:
    if note and note.fallback:
        return [plain(f"Without a model. {note.fallback}", "yellow")]
    return [plain(f"Written by the model {note.model}: {note.text}", "magenta")] if note else []


def _label(name: str) -> Text:
    return Text(name.replace("_", " "), _STYLES.get(name, ""))


def _origin(origin: Origin) -> Text:
    time = [terminal.local_time(origin.time)] if origin.time else []
    where = f"session {terminal.short_id(origin.session_id)}, line {origin.line}"
    return plain(", ".join([*time, origin.harness, origin.repo, where]), "dim")


def _entry(head: Text, origin: Origin, *body: RenderableType) -> list[RenderableType]:
    return [head, indented(*body, _origin(origin))]


def _draw_entries(entries: list[list[RenderableType]], otherwise: str) -> None:
    draw(*[part for entry in entries for part in ("", *entry)][1:] or [otherwise])
