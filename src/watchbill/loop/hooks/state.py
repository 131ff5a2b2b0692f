"""What the hooks keep between calls, under `.seedrop/hooks/`. It is this machine's alone, so git ignores it all."""

import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import field

from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import read_text, write_atomic
from watchbill.coord import Workspace
from watchbill.loop.gate import Gate
from watchbill.loop.seat import Seat
from watchbill.loop.stored import Stored, read_stored

T = TypeVar("T", bound=Stored)
GateMode = Literal["enforce", "report"]

_KEPT_SECONDS = 30 * 24 * 3600


class Choices(Stored, forbid_unknown_fields=True):
    """What the user told `setup`."""

    gate: GateMode = "enforce"
    handoffs: bool = True


class Session(Stored):
    goal: str = ""
    """The first words of the latest prompt, redacted."""
    gate: Gate = field(default_factory=Gate)


class _Caller(Stored):
    harness: str
    session_id: str
    transcript: str | None


class _Originals(Stored):
    files: dict[str, tuple[str, str]]
    """By path, the text of each settings file before `setup` and after it."""


class State:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.folder = workspace.main / ".seedrop" / "hooks"
        self.choices_path = self.folder / "settings.json"
        self._failure = self.folder / "last-failure.txt"
        self._originals = self.folder / "originals.json"

    def choices(self) -> Choices | None:
        """None where `setup` has not been run."""
        return read_stored(self.choices_path, Choices, "Mend it, or delete it and run setup.")

    def save_choices(self, choices: Choices) -> None:
        self._write(self.choices_path, msgspec.json.format(msgspec.json.encode(choices)) + b"\n")

    def originals(self) -> dict[str, tuple[str, str]]:
        return (_read(self._originals, _Originals) or _Originals({})).files

    def note_originals(self, files: dict[str, tuple[str, str]]) -> None:
        self._write(self._originals, msgspec.json.encode(_Originals(self.originals() | files)))

    def session(self, seat: Seat) -> Session:
        return _read(self._session_path(seat), Session) or Session()

    def save_session(self, seat: Seat, session: Session) -> None:
        self._write(self._session_path(seat), msgspec.json.encode(session))

    def last_heard(self, harness: str) -> float | None:
        """When a session of this harness last called a hook that writes, in seconds since the epoch."""
        return max((path.stat().st_mtime for path in self.folder.glob(f"sessions/{harness}-*")), default=None)

    def note_caller(self, seat: Seat, tool: str, arguments: Any) -> None:
        """MCP does not say which session calls a tool. The hook just before the call does, and leaves word here."""
        caller = _Caller(seat.harness, seat.session_id, seat.transcript)
        self._write(self._call_path(tool, arguments), msgspec.json.encode(caller))

    def take_caller(self, tool: str, arguments: Any) -> Seat | None:
        path = self._call_path(tool, arguments)
        if not (caller := _read(path, _Caller)):
            return None
        path.unlink(missing_ok=True)
        return Seat(self._workspace, caller.harness, caller.session_id, caller.harness, caller.transcript)

    def note_failure(self, text: str) -> None:
        self._write(self._failure, f"{time.strftime('%Y-%m-%d %H:%M')} {text}\n".encode(errors="replace"))

    def last_failure(self) -> str | None:
        return read_text(self._failure).strip() if self._failure.exists() else None

    def drop_old(self) -> None:
        for path in [*self.folder.glob("*/*"), self._failure]:
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()

    def _session_path(self, seat: Seat) -> Path:
        return self.folder / "sessions" / f"{seat.name}.json"

    def _call_path(self, tool: str, arguments: Any) -> Path:
        return self.folder / "calls" / f"{zlib.crc32(msgspec.json.encode([tool, arguments], order='sorted')):08x}.json"

    def _write(self, path: Path, data: bytes) -> None:
        if not (ignore := self.folder / ".gitignore").exists():
            write_atomic(ignore, b"*\n")
        write_atomic(path, data, mode=0o600)


def _read(path: Path, kind: type[T]) -> T | None:
    """These files only save a send-back, a name or a layout, so one that cannot be read counts as absent."""
    try:
        return read_stored(path, kind)
    except LaterReleaseError:
        raise
    except (OSError, WatchbillError):
        return None
