"""A session's transcript: its log as JSON lines, for the grader and for people.

The log is the truth, so a file that cannot be written stops no turn. Each line ends with its `seq`, which shows at a
glance whether the file is whole, and a file that is not is written again from the log.
"""

import asyncio
import logging
import os
import re
from collections.abc import Iterable

import msgspec

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import Database
from watchbill.agents.messages import Entry, Message
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.errors import LaterReleaseError, MachineError, WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import transcripts

log = logging.getLogger(__name__)

VERSION = 1

_GLANCE = 100  # Bytes: the version is within the first so many, and the last `seq` within the last.
_STATED_VERSION = re.compile(rb'"version": ?(\d+)')

_WHOLE_LOG = """
SELECT seq, turn_id, messages.created_at, body::text, (request - '{text,check}'::text[] || '{"text": ""}')::text
FROM messages JOIN turns ON turns.id = turn_id WHERE messages.session_id = %(session)s ORDER BY seq
"""

_LATEST_IDLE_SESSIONS = """
SELECT session_id, channel_id, (SELECT max(seq) FROM messages WHERE session_id = latest.session_id)
FROM (SELECT session_id, channel_id, status FROM turns ORDER BY position DESC LIMIT 1000) latest
GROUP BY session_id, channel_id HAVING bool_and(status NOT IN ('queued', 'running'))
"""

_decode_message = msgspec.json.Decoder(Message).decode


class Transcript:
    def __init__(self, database: Database, session: Session) -> None:
        self._database = database
        self._session = session
        self.path = transcripts() / f"{session.id}.jsonl"
        self.problem: WatchbillError | None = None
        """Why the file is behind the log, if it is."""

    async def extend(self, entries: list[Entry], request: TurnRequest) -> None:
        """Add entries that are already in the log."""
        after = entries[0].seq - 1
        header = b"" if after else self._header(entries[0], request)
        await self.catch_up(after, header + _lines((entry, request) for entry in entries))

    async def catch_up(self, seq: int, lines: bytes = b"") -> None:
        """Add the lines that follow this `seq` or, if the file does not end there, write it all again."""
        try:
            if not self._append(seq, lines):
                write_atomic(self.path, await self._whole(), mode=0o600)
            self.problem = None
        except LaterReleaseError as error:
            self._fall_behind(error)
        except OSError as error:
            self._fall_behind(MachineError.of(OSError(error.errno, error.strerror, self.path.parent)))

    def _append(self, seq: int, lines: bytes) -> bool:
        """Whether the file ended at this `seq`. Even on a full disk a file is left, to be mended later."""
        self.path.parent.mkdir(exist_ok=True)
        with open(os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
            start, end = (os.pread(file.fileno(), _GLANCE, place) for place in (0, max(0, file.tell() - _GLANCE)))
            if (stated := _STATED_VERSION.search(start)) and int(stated[1]) > VERSION:
                raise LaterReleaseError(self.path)
            if fits := end.endswith(b',"seq":%d}\n' % seq) if seq else not end:
                file.write(lines)
            return fits

    def _fall_behind(self, problem: WatchbillError) -> None:
        self.problem = problem
        log.warning("A transcript is behind its conversation, which is safe in the database. %s", problem)

    async def _whole(self) -> bytes:
        stored = [
            (Entry(seq, turn, time, _decode_message(body)), msgspec.json.decode(request, type=TurnRequest))
            for seq, turn, time, body, request in await self._database.rows(_WHOLE_LOG, {"session": self._session.id})
        ]
        return self._header(*stored[0]) + _lines(stored) if stored else b""

    def _header(self, first: Entry, request: TurnRequest) -> bytes:
        header = {
            "type": "session",
            "format": "watchbill-transcript",
            "version": VERSION,
            "id": self._session.id,
            "cwd": request.cwd,
            "bot": request.bot_id,
            "channel": self._session.channel_id,
            "time": first.time,
        }
        return msgspec.json.encode(header) + b"\n"


async def mend_transcripts(database: Database) -> None:
    """Finish the files that a crash or a full disk left short. One that is absent was deleted, or is elsewhere."""
    for session_id, channel_id, last in await database.rows(_LATEST_IDLE_SESSIONS):
        transcript = Transcript(database, Session(session_id, channel_id))
        if last and transcript.path.exists():
            await transcript.catch_up(last)
        await asyncio.sleep(0)


def _lines(stored: Iterable[tuple[Entry, TurnRequest]]) -> bytes:
    return b"".join(
        msgspec.json.encode(
            msgspec.to_builtins(entry.message, order="deterministic")
            | {
                "turn": entry.turn,
                "attempt": getattr(entry.message, "attempt", "") or request.attempt_id,
                "task_class": request.task_class,
                "time": entry.time,
                "seq": entry.seq,
            }
        )
        + b"\n"
        for entry, request in stored
    )
