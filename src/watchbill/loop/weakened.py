"""Tests that a bot left weakened. Later work in that folder would see them pass from its start, and could not tell."""

import hashlib
import math
import re
import tempfile
from pathlib import Path

import msgspec

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import home
from watchbill.loop.changes import left_changed, uncommitted_paths
from watchbill.loop.stored import Stored, name_for, read_stored


class _Note(Stored):
    session_id: str
    files: dict[str, str]
    """Their fingerprints, as the bot left them."""


def note_weakened(
    root: Path, transcript: Path, assessment: grade.Assessment, from_attempt: str | None = None, until: float = math.inf
) -> None:
    """Notes the files that the weakening edits name, or else all that the bot changed, unless written after `until`."""
    if assessment.verdict not in ("passed", "weakened") and assessment.files and assessment.test_command:
        assessment = _had_it_passed(root, transcript, assessment.test_command, from_attempt)
    edits = "\n".join(receipt.command for receipt in assessment.receipts if receipt.kind == "weakening")
    touched = [file.path for file in assessment.files]
    named = [path for path in touched if _names(edits, path) and not Path(path).is_dir()]
    if edits and (files := left_changed(root, named or touched, until)):
        note = _Note(transcript.stem, {path: _fingerprint(root / path) for path in files})
        write_atomic(_note_path(root), msgspec.json.encode(note))


def refuse_weakened(root: Path, *, retrying: str | None = None) -> None:
    """A file that someone has since changed or committed is theirs to answer for.

    A retry goes on in the session that is given, and is judged together with it, so it may put the test back.
    """
    note = read_stored(_note_path(root), _Note)
    if not note or note.session_id == retrying:
        return
    as_left = {path for path, mark in note.files.items() if _fingerprint(root / path) == mark}
    if as_left and (left := sorted(as_left.intersection(uncommitted_paths(root)))):
        raise WatchbillError(
            f"An earlier bot weakened a test in {', '.join(left[:5])}, so a pass would prove nothing.",
            f"Put the test back, or commit the change if it is right. See `watchbill grade show {note.session_id}`.",
        )


def _had_it_passed(root: Path, transcript: Path, command: str, from_attempt: str | None) -> grade.Assessment:
    """A weakened test shows only once a check passes, so one that still fails, or never ran again, would hide it."""
    lines = transcript.read_bytes().split(b"\n")[:-1]
    ran = {"text": command, "cwd": str(root), "output": "", "exit_code": 0}
    passing = msgspec.json.decode(lines[-1]) | {"type": "check", "when": "after", "command": ran}
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, transcript.name)
        copy.write_bytes(b"\n".join([*lines, msgspec.json.encode(passing), b""]))
        return grade.assess(copy, from_attempt=from_attempt)


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "absent"


def _names(commands: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(Path(path).name)}", commands))


def _note_path(root: Path) -> Path:
    return home() / "weakened" / f"{name_for(bytes(root))}.json"
