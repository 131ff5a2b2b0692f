"""Which sessions changed a file, and what they had been asked."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Unpack

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.base.text import storable
from watchbill.grade.events import Action
from watchbill.grade.evidence.records import Assessment, Receipt, Turn, Verdict
from watchbill.grade.index.database import connect
from watchbill.grade.index.queries import assessment
from watchbill.grade.prose import clip, is_request
from watchbill.grade.recall.origins import CHOSEN, Chosen, Origin, Selection, in_period
from watchbill.grade.records import Filters
from watchbill.grade.repos import repo_key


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


class _Wanted(Struct):
    full: str
    tail: str
    """How its path ends, with a slash in front."""
    is_folder: bool
    repo: str = ""
    """If it is in a checkout: that repo's key. `tail` then starts at the checkout's top."""

    def is_in(self, path: str, repo: str, cwd: str) -> bool:
        """Whether a change to this path, by a session of that repo and folder, is a change to it."""
        if f"{path}/".startswith(f"{self.full}/"):
            return True
        top, found, below = f"{path}/".rpartition(f"{self.tail}/")
        if not found or (below and not self.is_folder):
            return False
        is_checkout = os.path.exists(f"{top}/.git") or not os.path.exists(top)
        return not self.repo or (repo == self.repo and is_checkout and f"{cwd}/".startswith(f"{top}/"))


def blame(file: str | Path, *, limit: int | None = None, **filters: Unpack[Filters]) -> list[Blame]:
    """The sessions that changed a file, or the files in a folder, newest first.

    A path that exists is also looked for in its repo's other checkouts. Any other is taken as the end of a path.
    """
    wanted = _wanted(storable(str(file)), in_this_repo=not filters.get("repo"))
    found: dict[object, Blame] = {}
    with connect() as database:
        database.execute("begin")
        selection, graded = Selection.of(database, filters), cache(partial(assessment, database))
        touches = database.execute(
            f"select touches.path, coalesce(cwd, ''), {CHOSEN} from touches cross join sessions on pk = session"
            f" where (instr(touches.path, :full) or instr(touches.path, :tail)) and {selection.condition}"
            " order by time desc, started_at",
            selection.values | {"full": wanted.full, "tail": wanted.tail},
        )
        for path, cwd, *columns in touches:
            session = Chosen(*columns)
            if len(found) != limit and wanted.is_in(path, session.repo, cwd):
                change = _blame(session, graded(session.pk), path)
                if in_period(change.origin, filters):
                    # A resumed session repeats its history, and the original comes first.
                    found.setdefault((path, change.origin.time or change.origin), change)
    return list(found.values())


def _wanted(file: str, *, in_this_repo: bool) -> _Wanted:
    if not file.strip():
        raise UsageError("No file was named.", "Give a path, or the end of one.")
    path = Path(os.path.abspath(os.path.expanduser(file)))
    is_folder = os.path.isdir(path) or file.endswith("/")
    top = next((top for top in path.parents if os.path.exists(top / ".git") and top != Path.home()), None)
    if top and in_this_repo and os.path.exists(path):
        return _Wanted(str(path), f"/{path.relative_to(top)}", is_folder, repo_key(str(top)))
    return _Wanted(str(path), f"/{os.path.normpath(file).lstrip('~/')}", is_folder)


def _blame(session: Chosen, graded: Assessment, path: str) -> Blame:
    touch = next(touch for touch in graded.files if touch.path == path)
    at = touch.receipt
    return Blame(
        file=path,
        action=touch.action,
        changes=touch.count,
        prompt=clip(_prompt_behind(at, graded.turns), 200),
        model=session.model,
        verdict=graded.verdict,
        origin=session.origin(at.path, at.line, at.time),
    )


def _prompt_behind(change: Receipt, turns: list[Turn]) -> str:
    """The latest prompt before the change that says what is wanted: "yes" explains nothing."""
    for turn in reversed(turns):
        earlier = turn.line <= change.line if turn.path == change.path else turn.time <= change.time
        if earlier and turn.from_user and is_request(turn.prompt):
            return turn.prompt
    return ""
