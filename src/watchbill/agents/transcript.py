"""A session's transcript: its log as JSON lines, for the grader and for people.

The log is the truth, so nothing here is synced to disk. Each line ends with its `seq`, which shows at a glance whether
the file is whole, and a file that is not is written again from the log.
"""

import os
from collections.abc import Iterable

import msgspec

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import Database
from watchbill.agents.messages import Entry, Message
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.files import write_atomic
from watchbill.base.home import transcripts

VERSION = 1

_WHOLE_LOG = """
SELECT seq, turn_id, messages.created_at, body::text, (request - '{text,check}'::text[] || '{"text": ""}')::text
FROM messages JOIN turns ON turns.id = turn_id WHERE messages.session_id = %(session)s ORDER BY seq
"""

_decode_message = msgspec.json.Decoder(Message).decode


class Transcript:
    def __init__(self, database: Database, session: Session) -> None:
        self._database = database
        self._session = session
        self.path = transcripts() / f"{session.id}.jsonl"

    async def extend(self, entries: list[Entry], request: TurnRequest) -> None:
        """Add entries that are already in the log."""
        if self._ends_at(entries[0].seq - 1):
            with self.path.open("ab") as file:
                file.write(_lines((entry, request) for entry in entries))
        else:
            await self._rebuild()

    def _ends_at(self, seq: int) -> bool:
        ending = b',"seq":%d}\n' % seq
        try:
            with self.path.open("rb", buffering=0) as file:
                file.seek(-len(ending), os.SEEK_END)
                return file.read() == ending
        except OSError:
            return False

    async def _rebuild(self) -> None:
        log = [
            (Entry(seq, turn, time, _decode_message(body)), msgspec.json.decode(request, type=TurnRequest))
            for seq, turn, time, body, request in await self._database.rows(_WHOLE_LOG, {"session": self._session.id})
        ]
        first, request = log[0]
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
        write_atomic(self.path, msgspec.json.encode(header) + b"\n" + _lines(log), mode=0o600)


def _lines(log: Iterable[tuple[Entry, TurnRequest]]) -> bytes:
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
        for entry, request in log
    )
