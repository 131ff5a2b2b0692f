"""A run that is killed cannot free its leases or leave its handoff. The next run in that repo does both for it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from watchbill import grade
from watchbill.base.errors import NotFoundError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home, transcripts
from watchbill.coord import WorkspaceView
from watchbill.loop.changes import left_changed
from watchbill.loop.handoff import handoff_of, leave_handoff
from watchbill.loop.stored import Stored, name_for, read_stored
from watchbill.loop.weakened import note_weakened

_LAST_COMMAND_SECONDS = 120
"""How long after the transcript's last line the bot's command may still have been writing."""


class _Begun(Stored):
    agent: str


@contextmanager
def on_record(view: WorkspaceView, session_id: str) -> Iterator[None]:
    """The record stays unless the block ends well. Its lock tells a live run from a dead one."""
    path = _folder(view.root) / f"{session_id}.json"
    with locked(path.with_suffix(".lock")):
        write_atomic(path, msgspec.json.encode(_Begun(view.agent)))
        yield
        _forget(path)


def finish_killed_runs(root: Path) -> None:
    for path in _folder(root).glob("*.json"):
        with suppress(BlockingIOError), locked(path.with_suffix(".lock"), wait=False):
            if begun := read_stored(path, _Begun):
                view = WorkspaceView.open(root, agent=begun.agent)
                view.leases.release_mine()
                with suppress(NotFoundError):
                    _hand_over(view, path.stem)
            _forget(path)


def _hand_over(view: WorkspaceView, session_id: str) -> None:
    """Only if its work still lies there."""
    assessment = grade.assess(transcript := transcripts() / f"{session_id}.jsonl")
    until = transcript.stat().st_mtime + _LAST_COMMAND_SECONDS
    changed = left_changed(view.root, [file.path for file in assessment.files], until)
    if changed and not handoff_of(view, session_id):
        note_weakened(view.root, transcript, assessment, until=until)
        task = assessment.turns[0].prompt
        leave_handoff(view, session_id, task, "The run stopped early: its process ended.", assessment, changed)


def _forget(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)


def _folder(root: Path) -> Path:
    return home() / "runs" / name_for(bytes(root))
