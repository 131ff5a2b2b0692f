"""Gemini CLI: one JSON document, or lines that rewrite it. A message can change, so a file is always read whole."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import NULL, UNREADABLE, Text, decode, text_of
from watchbill.grade.adapters.files import lines_of, whole
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source, folder_from, matching
from watchbill.grade.events import Count, Event, Place, Result, Usage
from watchbill.grade.patterns import lazy

_TRAILER_FIELDS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")
_INJECTED = lazy(r"(?s)<(session|hook)_context>(?:(?!<\1_context>).)*?</\1_context>")
_WRAPPED = lazy(r"(?s)<untrusted_context>\n(.*)\n</untrusted_context>")
_STOPPED = lazy(r"Command was (?:automatically )?cancelled")
_BACKGROUND = lazy(r"Command (?:is running in|moved to) background")


class _Counts(Struct, gc=False):
    input: Count = 0
    output: Count = 0
    cached: Count = 0
    thoughts: Count = 0
    tool: Count = 0


class _Response(Struct, gc=False):
    output: Raw = NULL
    error: Raw = NULL


class _FunctionResponse(Struct, gc=False):
    response: _Response = field(default_factory=_Response)


class _ResultPart(Struct, gc=False, rename="camel"):
    function_response: _FunctionResponse = field(default_factory=_FunctionResponse)


class _Call(Struct, gc=False):
    name: str = ""
    args: dict[str, Any] = {}
    status: str = ""
    timestamp: Any = None
    result: list[_ResultPart] | None = None


class _Record(Struct, gc=False, rename="camel"):
    """A message, the header, or a change to the header."""

    id: str = ""
    type: str = ""
    timestamp: Any = None
    content: Text = None
    model: str | None = None
    tokens: _Counts | None = None
    tool_calls: list[_Call] | None = None
    start_time: Any = None
    project_hash: Any = None
    messages: list[Raw] = []
    update: "_Record | None" = field(default=None, name="$set")


_RECORD = Decoder(_Record)


class Gemini(Reader):
    harness = "gemini"
    suffixes = (".json", ".jsonl")

    project_hash: str = ""

    @classmethod
    def folders(cls) -> list[Path]:
        return matching(folder_from("GEMINI_CLI_HOME", "~"), ".gemini/tmp/*/chats")

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        header = probe.document or probe.header
        if "sessionId" not in header or not {"projectHash", "messages"} & header.keys():
            return None
        folder = Path(probe.path).parent.name
        parent = folder if header.get("kind") == "subagent" else ""
        session = f"{parent}/{probe.stem}" if parent else str(header["sessionId"])
        # Resuming a document makes a twin of lines, which holds all of it and goes on.
        return [Source(cls.harness, probe.path, session, parent, probe.stem, rank=int(probe.name.endswith(".jsonl")))]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        return [folder for source in sources for folder in Path(source.path).parents[:2] if folder.name == "chats"]

    def read(self) -> Iterator[list[Event]]:
        with suppress(OSError):
            self.move_to(Path(self.source.path.rpartition("/chats/")[0], ".project_root").read_text("utf-8").strip())
        for line, message in self._messages():
            at = self.place(line, message.timestamp)
            if message.type == "user":
                self.prompt(at, _INJECTED.sub("", text_of(message.content)).strip())
            elif message.type == "gemini":
                self._assistant(at, message)
            elif message.type == "error" or message.content == "Request cancelled.":
                self.interrupt(at)
            yield self.take()

    def _messages(self) -> list[tuple[int, _Record]]:
        """The last form of each message. One that was taken back stays: its tools ran and its tokens were spent."""
        messages: dict[str, tuple[int, _Record]] = {}

        def note(record: _Record, line: int) -> None:
            if record.type:
                messages[record.id or str(line)] = line, record
            self.project_hash = str(record.project_hash or self.project_hash)
            self.place(line, record.start_time)
            for number, listed in enumerate((record.update or record).messages, 1):
                try:
                    note(decode(_RECORD, listed), line or number)
                except UNREADABLE as error:
                    self.skip(f"message {number}", error)

        if self.source.path.endswith(".json"):
            note(decode(_RECORD, whole(self.source.path)), 0)
        else:
            self.decode_lines(lines_of(self.source.path), 1, _RECORD, note)
        return list(messages.values())

    def _assistant(self, at: Place, message: _Record) -> None:
        self.model = message.model or self.model
        if counts := message.tokens:
            fresh = max(counts.input - counts.cached, 0) + counts.tool
            tokens = Tokens(fresh, counts.output + counts.thoughts, counts.cached)
            self.events.append(Usage(at, f"{self.source.id}:{message.id or at.line}", self.model, tokens))
        self.reply(at, text_of(message.content))
        for number, call in enumerate(message.tool_calls or ()):
            self.recover_cwd(call.args, self._is_project)
            call_id = f"{message.id}/{number}"
            self.call(at, call_id, call.name, call.args)
            if call.result:
                response = call.result[0].function_response.response
                failed = response.output == NULL or (call.status != "success" and call.name != "run_shell_command")
                content = response.error if response.output == NULL else response.output
                if call.args.get("is_background") and not failed:
                    self.background[call_id] = call_id
                self.answer(self.place(at.line, call.timestamp), call_id, content, failed)

    def _is_project(self, folder: str) -> bool:
        from hashlib import sha256

        return sha256(folder.encode()).hexdigest() == self.project_hash

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        """Newer versions give the exit code only when it is not 0."""
        text = _INJECTED.sub("", text).rstrip()
        text = wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else text
        output, trailer = text.rstrip(), {}
        for name in _TRAILER_FIELDS:
            rest, _, last = output.rpartition("\n")
            if last.startswith(f"{name}: "):
                output, trailer[name] = rest, last.partition(": ")[2]
        output = output.removesuffix("\nError: (none)")
        if output.startswith(("Output: ", "Command: ")):
            output = output.partition("Output: ")[2]
        code = trailer.get("Exit Code", "" if error else "0")
        if _STOPPED.match(text) or trailer.get("Signal", "0") not in ("0", "(none)") or code == "(none)":
            return Result(at, call_id, output, "interrupted")
        if call_id in self.background or _BACKGROUND.match(text):
            return Result(at, call_id, "", "running")
        if code.lstrip("-").isdecimal():
            return Result(at, call_id, output, "exited", int(code))
        return Result(at, call_id, output, "refused")
