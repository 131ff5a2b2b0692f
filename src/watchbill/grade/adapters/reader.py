"""What every adapter is built on: the pairing of tool calls with their results, and the order of events."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, TypeVar

from msgspec import Raw, Struct
from msgspec.json import Decoder

from watchbill.grade.adapters.decoding import UNREADABLE, Text, epoch, mended, text_of
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.adapters.tools import PATH, Call, first_text, parse_call, reads_log, without_line_numbers
from watchbill.grade.events import (
    Command,
    Ending,
    Event,
    Interruption,
    LogRead,
    Place,
    Prompt,
    Reply,
    Result,
    ToolCall,
    ToolError,
)

T = TypeVar("T")

_MAX_WAITING = 500
"""Calls without a result. Each reply looks through them all, so the oldest are given up."""
_MAX_PATH = 4096
_SEND_BACK = "watchbill: You said "
"""Some harnesses record what our gate sends back as if the user had typed it."""


class Reader(Struct):
    """Turns one source into events. A subclass says where its harness's files are, knows one, and reads it.

    A command's event is held back until its first result. Harnesses write all the calls of a reply before any
    result, then run them one by one: only the results show that the tests started after the edit beside them.
    """

    harness: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = (".jsonl",)

    source: Source
    family: list[str] = []
    """The ids of all the session's agents whose transcripts were found."""
    cwd: str = ""
    first_cwd: str = ""
    model: str = ""
    started: float = 0.0
    time: float = 0.0
    latest: float = 0.0
    tokens_partial: bool = False
    """The transcript holds only some of the token counts."""
    skipped: int = 0
    first_skipped: str = ""
    calls: dict[str, Call] = {}
    background: dict[str, str] = {}
    """Commands that outlived their call, by the name under which the harness will speak of them."""
    events: list[Event] = []

    @classmethod
    def folders(cls) -> list[Path]:
        """Where the harness keeps transcripts. A file may stand for a folder."""
        return []

    @classmethod
    def wants(cls, path: str) -> bool:
        """Whether a file in those folders is meant to be a transcript."""
        return path.endswith(cls.suffixes)

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        """The transcripts in a file; None if it is not this harness's."""
        raise NotImplementedError

    @classmethod
    def companions(cls, path: str) -> list[str]:
        """Other files whose change is a change of this transcript."""
        return []

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        """Where the other transcripts of their sessions may be. There can be thousands: list no folder twice."""
        return []

    def read(self) -> Iterator[list[Event]]:
        """The events, in batches. Raises `OSError` or `ValueError` if nothing can be read."""
        raise NotImplementedError

    def finish(self) -> list[Event]:
        """What the end of the transcript settles. Nothing is read after this."""
        self.start_unanswered()
        return self.take()

    def take(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def decode_lines(
        self, lines: Iterable[bytes], first: int, decoder: Decoder[T], handle: Callable[[T, int], None]
    ) -> None:
        """Hand on each record with its line's number. A line has none if it is blank, and two if a newline was lost."""
        decode = decoder.decode
        for number, line in enumerate(lines, first):
            try:
                try:
                    record = decode(line)
                except ValueError:
                    for value in mended(line):
                        handle(decode(value), number)
                else:
                    handle(record, number)
            except UNREADABLE as error:
                self.skip(f"line {number}", error)

    def skip(self, where: str, error: Exception) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or f"{where}: {str(error).partition(': line')[0]}"

    def problems(self) -> list[str]:
        more = f" (and {self.skipped - 1:,} more)" if self.skipped > 1 else ""
        return [f"skipped {self.first_skipped}{more}"] if self.skipped else []

    def place(self, line: int, time: object = None) -> Place:
        """A record without a time of its own has that of the one before."""
        self.time = epoch(time) or self.time
        if self.time > self.latest:
            self.started, self.latest = self.started or self.time, self.time
        return Place(self.source.path, line, self.time)

    def move_to(self, cwd: str | None) -> None:
        if cwd:
            self.cwd = cwd
            self.first_cwd = self.first_cwd or cwd

    def recover_cwd(self, arguments: Any, fits: Callable[[str], bool]) -> None:
        """Some formats keep only a hash or a slug of the folder. It is among the parents of a path in a call."""
        if not self.cwd and isinstance(arguments, dict):
            parents = map(str, PurePosixPath((first_text(arguments, PATH) or "")[:_MAX_PATH]).parents)
            self.move_to(next(filter(fits, parents), None))

    def prompt(self, at: Place, text: str, *, from_user: bool = True) -> None:
        if text and not text.isspace():
            self.start_unanswered()
            self.events.append(Prompt(at, text, from_user and not text.startswith(_SEND_BACK)))

    def reply(self, at: Place, text: str) -> None:
        if text and not text.isspace():
            self._start_earlier_edits(at)
            self.start_unanswered()
            self.events.append(Reply(at, text))

    def interrupt(self, at: Place) -> None:
        self.start_unanswered()
        self.events.append(Interruption(at))

    def call(self, at: Place, call_id: str, name: str, arguments: Any) -> Call:
        if len(self.calls) == _MAX_WAITING:
            self.start(self.calls.pop(next(iter(self.calls))))
        call = self.calls[call_id] = parse_call(at, call_id, name, arguments, self.cwd)
        if call.command is None and not call.edits:
            self.events.append(ToolCall(at, name, call.target))
        return call

    def answer(self, at: Place, call_id: str, content: Text | Raw, error: bool = False) -> None:
        """Settle a call by its result."""
        call = self.calls.pop(call_id, None)
        if call is None:
            return
        if call.command:
            self._start_earlier_edits(call.command.at)
            self.start(call)
            self.events.append(_unless_tests_failed(self.shell_result(at, call_id, text_of(content), error)))
        elif error:
            self.events.append(ToolError(at, call.name, text_of(content)))
        elif call.edits:
            self.start(call)
        elif call.arguments:
            self.follow_up(at, call.name, call.arguments, content)
        elif reads_log(call):
            self.log_read(at, call.target, without_line_numbers(text_of(content)))

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        """Read a command's ending from what the shell tool answered."""
        return Result(at, call_id, text, "refused" if error else "unknown")

    def follow_up(self, at: Place, name: str, arguments: dict[str, str], content: Text | Raw) -> None:
        """A tool that was given some id has answered. It may have polled or stopped a command in the background."""

    def log_read(self, at: Place, path: str, text: str) -> None:
        self.events.append(LogRead(at, path, text))

    def ran(self, command: Command, at: Place, output: str, exit_code: int | None, otherwise: Ending) -> None:
        """A command whose record holds its result too. `otherwise` is its ending when it has no status."""
        ending = otherwise if exit_code is None else "exited"
        self.events += command, Result(at, command.id, output, ending, exit_code)

    def start(self, call: Call) -> None:
        if not call.started:
            call.started = True
            self.events += [call.command] if call.command else call.edits or ()

    def start_unanswered(self) -> None:
        for call in self.calls.values():
            if call.command:
                self.start(call)

    def _start_earlier_edits(self, at: Place) -> None:
        """An edit whose result was lost counts once the agent has gone on, or a pass before it would stand."""
        for call in self.calls.values():
            if call.edits and call.edits[0].at.line < at.line:
                self.start(call)


def _unless_tests_failed(result: Result) -> Result:
    """An error without a status is mostly a refusal, but some versions report a failed command just so."""
    if result.ending == "refused":
        from watchbill.grade.evidence import summaries

        if summaries.read(result.output).failing:
            result.ending = "unknown"
    return result
