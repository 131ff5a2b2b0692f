"""Tests that a run left weakened. The next run would see them pass from its start, and so could not tell."""

import hashlib
import re
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import home
from watchbill.loop.changes import fingerprints


class _Note(Struct):
    session_id: str
    files: dict[str, str]
    """Their fingerprints, as the run left them."""
    version: int = 1


def note_weakened(root: Path, transcript: Path, assessment: grade.Assessment, changed: list[str]) -> None:
    if assessment.verdict == "failed" and changed:
        assessment = _had_it_passed(root, transcript, assessment.test_command)
    edits = [receipt.command for receipt in assessment.receipts if receipt.kind == "weakening"]
    named = [path for path in changed if re.search(rf"(?<![\w.-]){re.escape(Path(path).name)}", "\n".join(edits))]
    if edits and (files := {path: mark for path, mark in fingerprints(root).items() if path in (named or changed)}):
        _note_path(root).parent.mkdir(exist_ok=True)
        write_atomic(_note_path(root), msgspec.json.encode(_Note(transcript.stem, files)))


def refuse_weakened(root: Path) -> None:
    """A file that someone has since changed or committed is theirs to answer for."""
    if not (path := _note_path(root)).exists():
        return
    note = msgspec.json.decode(path.read_bytes(), type=_Note)
    if left := sorted(name for name, _ in note.files.items() & fingerprints(root).items()):
        raise WatchbillError(
            f"An earlier run weakened a test in {', '.join(left[:5])}, so a pass would prove nothing.",
            f"Put the test back, or commit the change if it is right. See `watchbill grade show {note.session_id}`.",
        )


def _had_it_passed(root: Path, transcript: Path, command: str) -> grade.Assessment:
    """A test that still fails hides a weakened one, which shows only once a check passes."""
    lines = transcript.read_bytes().splitlines()
    ran = {"text": command, "cwd": str(root), "output": "", "exit_code": 0}
    passing = msgspec.json.decode(lines[-1]) | {"type": "check", "when": "after", "command": ran}
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, transcript.name)
        copy.write_bytes(b"\n".join([*lines, msgspec.json.encode(passing), b""]))
        return grade.assess(copy)


def _note_path(root: Path) -> Path:
    return home() / "weakened" / f"{hashlib.sha256(bytes(root)).hexdigest()[:32]}.json"
