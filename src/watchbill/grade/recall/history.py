"""What agents did to a repo: their commits, and who changed a file."""

import os
from json import loads
from pathlib import Path
from typing import Literal, Unpack

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.base.text import storable
from watchbill.grade.events import Action
from watchbill.grade.evidence.records import Receipt, Turn, Verdict
from watchbill.grade.index.database import connect
from watchbill.grade.index.queries import assessment
from watchbill.grade.prose import is_request
from watchbill.grade.recall.origins import Origin, age, choose, in_period
from watchbill.grade.records import Filters
from watchbill.grade.repos import repo_key


class AgentCommit(Struct, kw_only=True):
    """A commit or push that an agent made."""

    kind: Literal["commit", "push"]
    sha: str
    """Empty where git printed none."""
    subject: str
    verdict: Verdict
    """At that moment."""
    skipped_hooks: bool
    command: str
    model: str | None
    origin: Origin

    @property
    def suspect(self) -> bool:
        return self.skipped_hooks or self.verdict not in ("passed", "none")


class Blame(Struct, kw_only=True):
    """What one session did to a file."""

    file: str
    action: Action
    """The last one; `origin` and `prompt` are that change's too."""
    changes: int
    prompt: str
    model: str | None
    verdict: Verdict
    """How the session ended."""
    origin: Origin


def commits(*, suspect: bool = False, limit: int | None = None, **filters: Unpack[Filters]) -> list[AgentCommit]:
    """Newest first. The filters on time and verdict apply to the commit. `suspect`: untested, or past the hooks."""
    verdict, found = filters.pop("verdict", None), {}
    with connect() as database:
        database.execute("begin")
        shipping = {pk for (pk,) in database.execute("select distinct session from commits")}
        for session in (one for one in choose(database, filters) if one.pk in shipping):
            for made in assessment(database, session.pk).commits:
                at = made.receipt
                # A resumed session repeats its history. The original, which comes later here, takes its place.
                found[at.time or (at.path, at.line), made.kind, made.sha, made.subject] = AgentCommit(
                    kind=made.kind,
                    sha=made.sha,
                    subject=made.subject,
                    verdict=made.verdict,
                    skipped_hooks=made.skipped_hooks,
                    command=at.command,
                    model=session.model,
                    origin=session.origin(at.path, at.line, at.time),
                )
    kept = [
        commit
        for commit in reversed(found.values())
        if in_period(commit.origin, filters) and verdict in (None, commit.verdict) and (commit.suspect or not suspect)
    ]
    return sorted(kept, key=lambda commit: age(commit.origin))[:limit]


def blame(file: str | Path, *, limit: int | None = None, **filters: Unpack[Filters]) -> list[Blame]:
    """The sessions that changed a file, or the files in a folder, newest first.

    A path that exists is also looked for in its repo's other checkouts. Any other is taken as the end of a path.
    """
    full, tail, repo = _spellings(storable(str(file)))
    found = {}
    with connect() as database:
        database.execute("begin")
        sessions = {session.pk: session for session in choose(database, filters)}
        touches = database.execute(
            "select session, json_group_array(t.path) from touches t join sessions on pk = session"
            " where instr(t.path || '/', :full || '/') = 1"
            " or (:repo in ('', repo) and iif(:folder, instr(t.path, :tail), substr(t.path, -length(:tail)) = :tail))"
            " group by session order by max(time) desc",
            {"full": full, "tail": tail, "repo": repo, "folder": tail.endswith("/")},
        )
        for pk, paths in [(pk, set(loads(paths))) for pk, paths in touches if pk in sessions][:limit]:
            graded = assessment(database, pk)
            for touch in (touch for touch in graded.files if touch.path in paths):
                at = touch.receipt
                found[touch.path, at.time or (at.path, at.line)] = Blame(
                    file=touch.path,
                    action=touch.action,
                    changes=touch.count,
                    prompt=_prompt_behind(at, graded.turns),
                    model=sessions[pk].model,
                    verdict=graded.verdict,
                    origin=sessions[pk].origin(at.path, at.line, at.time),
                )
    kept = (one for one in found.values() if in_period(one.origin, filters))
    return sorted(kept, key=lambda one: age(one.origin))[:limit]


def _spellings(file: str) -> tuple[str, str, str]:
    """The whole path, how it ends wherever its repo is checked out, and that repo's key if it is known."""
    if not file.strip():
        raise UsageError("No file was named.", "Give a path, or the end of one.")
    path = Path(os.path.abspath(os.path.expanduser(file)))
    slash = "/" if os.path.isdir(path) or file.endswith("/") else ""
    top = next((top for top in (path, *path.parents) if os.path.exists(top / ".git") and top != Path.home()), None)
    if top and os.path.exists(path):
        return str(path), f"/{path.relative_to(top)}{slash}".replace("/./", "/"), repo_key(str(top))
    return str(path), f"/{os.path.normpath(file).lstrip('~/')}{slash}", ""


def _prompt_behind(change: Receipt, turns: list[Turn]) -> str:
    """The latest prompt before the change that says what is wanted: "yes" explains nothing."""
    for turn in reversed(turns):
        earlier = turn.line <= change.line if turn.path == change.path else turn.time <= change.time
        if earlier and turn.from_user and is_request(turn.prompt):
            return turn.prompt
    return ""
