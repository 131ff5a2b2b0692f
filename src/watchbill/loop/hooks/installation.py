"""Wiring a repo to the harnesses: the plan, carrying it out, and the state that it is in afterwards."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from watchbill import grade
from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.base.files import write_atomic
from watchbill.coord import SpaceStore, Workspace, WorkspaceView
from watchbill.loop.gate import replay
from watchbill.loop.hooks.harnesses import HARNESSES, SERVER
from watchbill.loop.hooks.state import Choices, State
from watchbill.loop.hooks.wiring import Change, changes, text_of

_MOST_REPLAYED = 100


class Installation:
    """The hooks of the repo around a folder."""

    def __init__(self, folder: Path | None = None) -> None:
        self._workspace = Workspace.around(folder or Path())
        self.root = self._workspace.root
        self.state = State(self._workspace)
        self._workspace.check_project("Go to the repo that your agents work in.")

    def plan(self, harnesses: Iterable[str], *, remove: bool = False) -> list[Change]:
        planned = [change for key in harnesses for change in changes(self.root, key, None if remove else program())]
        for change in planned:
            if not change.path.resolve().is_relative_to(self.root):
                cause = f"{change.path} is a link to {change.path.resolve()}, outside this repo."
                raise WatchbillError(cause, "Replace the link, or name the other harnesses with --harness.")
        return list(map(self._exactly_undone, planned)) if remove else planned

    def _exactly_undone(self, change: Change) -> Change:
        """An empty list or file may be the user's or ours. Where nothing has changed since `setup`, we know which."""
        original, wired = self.state.originals().get(str(change.path), ("", ""))
        return change._replace(after=original) if change.before == wired else change

    def install(self, planned: list[Change], choices: Choices) -> None:
        """The user's files come last, so that hooks never run without the choices, or the way back."""
        if planned or not self.state.choices():  # The first sync reads every file, which could outlast a hook's time.
            WorkspaceView(self._workspace, "setup").sync()
        self.state.note_originals({str(path): (old, new) for path, old, new in planned if old and SERVER not in old})
        self.state.save_choices(choices)
        store = SpaceStore.near(self._workspace, prefer_own=True)
        for key in HARNESSES:
            store.introduce(key)
        self._apply(planned)

    def remove(self, planned: list[Change]) -> None:
        """The view stays: its handoffs and tasks are the user's. The choices stay while any worktree has hooks."""
        self._apply(planned)
        if all(_wiring(root, key)[0] == "absent" for root in self._workspace.sharers() for key in HARNESSES):
            shutil.rmtree(self.state.folder, ignore_errors=True)

    def past_send_backs(self) -> "Replay":
        """What the gate would have sent back in this repo's latest sessions, newest first, as last scanned."""
        sessions = grade.sessions(repo=str(self.root), limit=_MOST_REPLAYED)
        doubtful = [grade.show(session.name) for session in sessions if session.unbacked_claims]
        sent = [
            SentBack(session.id, session.harness, claim.turn, claim.claim.excerpt, claim.reason)
            for session in doubtful
            for claim in reversed(replay(session.turns, session.claims))
        ]
        return Replay(len(sessions), sent)

    def report(self) -> "HooksReport":
        """This reads files, and changes nothing."""
        harnesses = []
        for key in HARNESSES:
            heard = self.state.last_heard(key)
            when = datetime.fromtimestamp(heard, UTC) if heard else None
            harnesses.append(Wired(key, *_wiring(self.root, key), when))
        return HooksReport(str(self.root), self.state.choices(), harnesses, self.state.last_failure())

    def _apply(self, planned: list[Change]) -> None:
        for path, before, _ in planned:
            if text_of(path) != before:
                raise ConflictError(f"{path} has changed meanwhile, so nothing was written.", "Run setup again.")
        for path, _, after in planned:
            if after or path.is_symlink():
                write_atomic(path.resolve(), (after or "{}\n" * (path.suffix == ".json")).encode())
                continue
            path.unlink()
            for folder in path.relative_to(self.root).parents[:-1]:
                with suppress(OSError):
                    (self.root / folder).rmdir()


Wiring = Literal["wired", "outdated", "absent", "unreadable"]


class Wired(Struct):
    harness: str
    wiring: Wiring
    advice: str
    """How to mend it, unless it is wired."""
    last_heard: datetime | None
    """Its last session here. If it is wired and never heard, the user may not have trusted the hooks yet."""


class HooksReport(Struct):
    root: str
    choices: Choices | None
    """None where `setup` has not been run on this machine."""
    harnesses: list[Wired]
    last_failure: str | None


class SentBack(Struct):
    session_id: str
    harness: str
    turn: int
    claim: str
    reason: str


class Replay(Struct):
    sessions: int
    send_backs: list[SentBack]


def _wiring(root: Path, key: str) -> tuple[Wiring, str]:
    try:
        if not changes(root, key, program()):
            return "wired", ""
        if not changes(root, key, None):
            return "absent", "Run `watchbill setup`."
    except WatchbillError as error:
        return "unreadable", error.one_line
    return "outdated", "Its hooks are incomplete, or name another watchbill. Run `watchbill setup`."


def program() -> str:
    """The full path of this installation's command: a harness's PATH may lack its virtual environment."""
    beside = Path(sys.executable).with_name("watchbill")
    if not (found := str(beside) if beside.is_file() else shutil.which("watchbill")):
        raise WatchbillError("The `watchbill` command is not installed.", "Install the package, and run that command.")
    return os.path.abspath(found)
