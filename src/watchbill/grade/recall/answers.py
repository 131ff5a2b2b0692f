"""One question in; one line and its receipts out, or a plain admission that nothing matched."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Unpack, cast

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.grade.handoffs.briefs import carry_forward
from watchbill.grade.index.database import connect
from watchbill.grade.index.queries import show, summary, usage
from watchbill.grade.outcome_rates import RateGrouping, rates
from watchbill.grade.prose import clip
from watchbill.grade.recall.agent_commits import commits
from watchbill.grade.recall.authorship import blame
from watchbill.grade.recall.belief_check import beliefs
from watchbill.grade.recall.full_text import search
from watchbill.grade.recall.origins import Origin, here, moment
from watchbill.grade.recall.questions import asks
from watchbill.grade.recall.routing import Route, Tool, route
from watchbill.grade.recall.statements import topic
from watchbill.grade.records import MEANINGS, Filters, Grouping, ModelNote
from watchbill.grade.scanner.update import Progress

_MAX_QUESTION = 500
_Found = tuple[str, list[Origin]] | None


class Answer(Struct, kw_only=True):
    question: str
    answer: str
    found: bool
    receipts: list[Origin]
    route: Route
    """How the question was understood."""
    model_note: ModelNote | None = None


def ask(
    question: str, *, tool: Tool | None = None, progress: Progress | None = None, **filters: Unpack[Filters]
) -> Answer:
    """Answer in a line, by this `tool` or the one that the wording picks. `filters` beat those that it names."""
    if not question.strip() or len(question) > _MAX_QUESTION:
        raise UsageError(f"Ask one question of up to {_MAX_QUESTION} characters.")
    with connect() as database:
        repos = [repo for (repo,) in database.execute("select distinct repo from sessions")]
    chosen = route(question, repos, datetime.now().astimezone(), tool)
    chosen.filters |= cast(Filters, {name: value for name, value in filters.items() if value})
    if chosen.tool in ("verdict", "handoff", "beliefs"):
        chosen.filters = here(chosen.filters)
    answer = partial(_FROM_TEXT[chosen.tool], progress=progress) if chosen.tool in _FROM_TEXT else _ANSWERS[chosen.tool]
    found = answer(chosen.subject, chosen.filters)
    text, receipts = found or ("Nothing in your sessions matches that.", [])
    return Answer(question=question, answer=text, found=bool(found), receipts=receipts, route=chosen)


def _when(origin: Origin) -> str:
    return f" on {origin.time.astimezone():%Y-%m-%d}" if origin.time else ""


def _blame(file: str, filters: Filters) -> _Found:
    for last in blame(file, limit=1, **filters):
        why = f', asked "{clip(last.prompt, 160)}"' if last.prompt else ""
        who = f"{last.origin.harness} ({last.model or 'unknown model'})"
        return f"{file} was last changed by {who}{_when(last.origin)}{why}.", [last.origin]
    return None


def _rates(question: str, filters: Filters) -> _Found:
    by: RateGrouping = "harness" if re.search("harness|agent", question) else "repo" if "repo" in question else "model"
    rows = [row for row in rates(by, **filters).rows if row.interval]
    if priced := [row for row in rows if row.cost_per_verified_usd and "cheap" in question]:
        best, title = min(priced, key=lambda row: row.cost_per_verified_usd or 0), "Cheapest per verified outcome"
    elif rows and re.search("worst|least", question):
        best, title = min(rows, key=lambda row: (row.interval or (0, 0))[1]), "Lowest verified rate, allowing for n"
    elif rows:
        best, title = max(rows, key=lambda row: row.interval or (0, 0)), "Highest verified rate, allowing for n"
    else:
        return None
    cost = f", at ${best.cost_per_verified_usd:,.2f} each" if best.cost_per_verified_usd else ""
    thin = " That is too few attempts to rely on." if best.thin else ""
    return f"{title}: {best.key}, with {best.verified} of {best.n} attempts verified{cost}.{thin}", []


def _usage(question: str, filters: Filters) -> _Found:
    groups: dict[str, Grouping] = {"model": "model", "repo": "repo", "project": "repo", "day": "day"}
    named = re.search(rf"\b(?:which|what|by|per|expensive) ({'|'.join(groups)})", question)
    total = summary(**filters)
    if not total.sessions:
        return None
    cost = "an unknown sum" if total.cost_usd is None else f"${total.cost_usd:,.2f} at list prices"
    text = f"Sessions: {total.sessions:,}, with {total.tokens.total:,} tokens, for {cost}"
    text += f" ({total.unpriced_tokens:,} tokens have no price)." if total.unpriced_tokens else "."
    rows = usage(groups[named[1]], **filters) if named else total.by_harness
    dearest = max(rows, key=lambda row: row.cost_usd or 0)
    text += f" The most went to {dearest.key}: ${dearest.cost_usd:,.2f}." if dearest.cost_usd and rows[1:] else ""
    return text, []


def _commits(question: str, filters: Filters) -> _Found:
    made = commits(**filters)
    if not made:
        return None
    untested = [one for one in made if one.verdict not in ("passed", "none")]
    unhooked = [one for one in made if one.skipped_hooks]
    last = (unhooked if re.search("hook|verify", question) else untested if "test" in question else made)[:1]
    text = f"Commits and pushes: {len(made)}, of which {len(untested)} without a current pass"
    text += f" and {len(unhooked)} past the hooks."
    text += "".join(f' The latest: {one.kind} "{one.subject}"{_when(one.origin)} ({one.verdict}).' for one in last)
    return text, [one.origin for one in last]


def _asks(question: str, filters: Filters, progress: Progress | None) -> _Found:
    for last in asks(unanswered=True, limit=1, progress=progress, **filters):
        return f'The latest open question is the {last.asked_by}\'s: "{last.question}"', [last.origin]
    return None


def _claims(question: str, filters: Filters) -> _Found:
    total = summary(**filters)
    for worst in total.worst_claims[:1]:
        said = worst.claim.claim
        origin = Origin(worst.session_id, worst.harness, worst.repo, said.path, said.line, moment(said.time))
        text = f'Unbacked claims: {total.unbacked_claims}. The worst: "{clip(said.excerpt, 160)}" {worst.claim.reason}'
        return text, [origin]
    return (f"No unbacked claim was found. Sessions: {total.sessions:,}.", []) if total.sessions else None


def _verdict(question: str, filters: Filters) -> _Found:
    for brief in carry_forward(limit=1, **filters):
        last = show(f"{brief.harness}:{brief.session_id}")
        receipts = [Origin(last.id, last.harness, last.repo, at.path, at.line, moment(at.time)) for at in last.receipts]
        return f"The latest session in {last.repo} ended `{last.verdict}`: {MEANINGS[last.verdict]}.", receipts[:1]
    return None


def _handoff(question: str, filters: Filters) -> _Found:
    for brief in carry_forward(limit=1, **filters):
        lines = [(title, line) for title in ("Goal", "Loose ends") for line in brief.sections.get(title, [])[:1]]
        text = f"The latest session in {brief.repo} ended `{brief.verdict}`."
        text += "".join(f" {label}: {clip(line.text, 200).rstrip('.')}." for label, line in lines)
        return text, [Origin(brief.session_id, brief.harness, brief.repo, at.path, at.line, None) for _, at in lines]
    return None


def _beliefs(statement: str, filters: Filters, progress: Progress | None) -> _Found:
    belief = beliefs(statement, progress=progress, **filters)
    if not belief.decided_by:
        return _search(statement, filters, progress)
    first = belief.assertions[0]
    text = f'{belief.verdict.capitalize()}. {first.source.capitalize()}{_when(first.origin)}: "{first.text}"'
    return text, [first.origin]


def _search(words: str, filters: Filters, progress: Progress | None) -> _Found:
    """A question has words that its answer lacks, so two in three of them will do."""
    asked = topic(words)
    hits = search(words, progress=progress, **filters) if asked else []
    hits = [hit for hit in hits if hit.all_words or 3 * len(asked & topic(hit.excerpt)) >= 2 * len(asked)][:3]
    for best in hits[:1]:
        return f'The closest passage ({best.kind}{_when(best.origin)}): "{best.excerpt}"', [hit.origin for hit in hits]
    return None


_ANSWERS: dict[Tool, Callable[[str, Filters], _Found]] = {
    "blame": _blame,
    "rates": _rates,
    "usage": _usage,
    "commits": _commits,
    "claims": _claims,
    "verdict": _verdict,
    "handoff": _handoff,
}
_FROM_TEXT: dict[Tool, Callable[..., _Found]] = {"asks": _asks, "beliefs": _beliefs, "search": _search}
"""These may first have to read transcripts, and tell of their progress."""
