"""Claude Code."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.blocks import Block, BlockReader
from watchbill.grade.adapters.decoding import NULL, Text, decode, text_of
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.events import Command, Count, Edit, Ending, Interruption, Place, Prompt, Reply, Result, Usage
from watchbill.grade.patterns import lazy

_EXIT = lazy(r"(?:Error: )?Exit code (-?\d+)\n?")
_STOPPED = lazy(r"Command timed out|Command was aborted|\[Request interrupted by user")
_BACKGROUND = lazy(r"Command (?:running in|was manually|did not complete)[^\n]*? \(?ID: (\w+)")
_NOTIFIED_CODE = lazy(r"exit code (-?\d+)\)?\s*\Z")
_UUID = lazy(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BOOKKEEPING_LINES = 500
"""How many records may come before the conversation's first."""
_TASK_ENDINGS: dict[str, Ending] = {"running": "running", "pending": "running", "killed": "interrupted"}


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _Usage(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None
    speed: str | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] = ""
    usage: _Usage | None = None


class _Details(Struct, gc=False, rename="camel"):
    """What the harness keeps of a tool's result, beside what it shows the model."""

    background_task_id: str | None = None
    return_code_interpretation: str | None = None
    interrupted: bool | None = None
    stdout: Raw = NULL
    original_file: Raw = NULL


class _Attachment(Struct, gc=False):
    type: str = ""
    prompt: Raw = NULL


class _Progress(Struct, gc=False, rename="camel"):
    agent_id: str = ""
    message: "_Record | str | None" = None


class _Record(Struct, gc=False, rename="camel"):
    type: str = ""
    timestamp: Any = None
    cwd: str | None = None
    message: _Message | str | None = None
    tool_use_result: _Details | str | list[Raw] | None = None
    is_meta: bool | None = None
    is_sidechain: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    attachment: _Attachment | None = None
    data: _Progress | None = None


_FORMER_FILE: Decoder[str | None] = Decoder(str | None)


class ClaudeCode(BlockReader):
    harness = "claude-code"
    decoder = Decoder(_Record)

    last_response: str = ""
    last_output: int = 0
    typed_command: Command | None = None

    @classmethod
    def folders(cls) -> list[Path]:
        named = os.environ.get("CLAUDE_CONFIG_DIR")
        homes = named.split(",") if named else ["~/.claude", "~/.config/claude"]
        return [Path(home.strip(), "projects").expanduser().absolute() for home in homes]

    @classmethod
    def wants(cls, path: str) -> bool:
        return path.endswith(".jsonl") and ("/subagents/" not in path or "/agent-" in path)

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        """The file's name is the session's id, unless someone has renamed it."""
        is_subagent, folder = probe.name.startswith("agent-"), probe.path.rpartition("/subagents/")[0]
        first = {}
        if not probe.expected or (is_subagent and not folder):
            first = next(filter(_is_conversation, probe.records(_BOOKKEEPING_LINES)), {})
        if not first and not probe.expected:
            return None
        recorded = str(first.get("sessionId") or "unknown")
        if not is_subagent:
            renamed = _UUID.fullmatch(recorded) and not _UUID.fullmatch(probe.stem) and "/projects/" not in probe.path
            return [Source(cls.harness, probe.path, recorded if renamed else probe.stem)]
        parent = os.path.basename(folder) or recorded
        return [Source(cls.harness, probe.path, f"{parent}/{probe.stem}", parent)]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        sessions = {_session_folder(source) for source in sources}
        for session in sessions:
            yield from (Path(f"{session}.jsonl"), session / "subagents")
        for project in {session.parent for session in sessions}:
            yield from project.glob("agent-*.jsonl")

    def record(self, record: _Record, line: int) -> None:
        if isinstance(record.message, _Message):
            if record.cwd != self.cwd:
                self.move_to(record.cwd)
            at = self.place(line, record.timestamp)
            if record.is_sidechain and not self.source.parent:
                self._subagent_message(at, record, record.message)
            else:
                self._message(at, record, record.message)
        elif record.attachment:
            if record.attachment.type == "queued_command":
                self._queued(self.place(line, record.timestamp), text_of(record.attachment.prompt))
        elif record.data and isinstance(copy := record.data.message, _Record) and isinstance(copy.message, _Message):
            at = self.place(line, copy.timestamp or record.timestamp)
            if f"{self.source.parent or self.source.id}/agent-{record.data.agent_id}" in self.family:
                self._count(at, copy.message)
            else:
                self._subagent_message(at, copy, copy.message)

    def _message(self, at: Place, record: _Record, message: _Message) -> None:
        if record.type == "assistant":
            if message.model != "<synthetic>":
                self._count(at, message)
                self.assistant_message(at, message.content)
            elif record.is_api_error_message:
                self.interrupt(at)
        elif record.is_meta:
            if isinstance(message.content, str) and message.content.startswith("Stop hook feedback"):
                self.prompt(at, message.content, from_user=False)
        elif record.type == "user" and not record.is_compact_summary:
            before = len(self.events)
            self.user_message(at, message.content)
            if len(self.events) > before and isinstance(record.tool_use_result, _Details):
                self._add_details(record.tool_use_result)

    def _subagent_message(self, at: Place, record: _Record, message: _Message) -> None:
        """A subagent's work counts, but what it says and is told is no part of the session's turns."""
        before = len(self.events)
        self._message(at, record, message)
        work = [event for event in self.events[before:] if not isinstance(event, Prompt | Reply | Interruption)]
        self.events[before:] = work

    def _count(self, at: Place, message: _Message) -> None:
        """One response is spread over several lines, each with the counts so far."""
        self.model = message.model or self.model
        if (usage := message.usage) is None:
            return
        output, key = usage.output_tokens or 0, message.id or f"{self.source.id}:{at.line}"
        if key == self.last_response and output <= self.last_output and key != "REDACTED":
            return
        self.last_response, self.last_output = key, output
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        if key == "REDACTED":  # As in published transcripts. The prompt's size is all that tells responses apart.
            key = f"{self.source.id}:{usage.input_tokens}:{read}:{written}"
        hour_writes = usage.cache_creation.ephemeral_1h_input_tokens or 0 if usage.cache_creation else 0
        tokens = Tokens(usage.input_tokens or 0, output, read, written)
        speed = "" if usage.speed == "standard" else usage.speed or ""
        self.events.append(Usage(at, key, self.model, tokens, hour_writes=min(hour_writes, written), speed=speed))

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        if not error:
            if moved := _BACKGROUND.match(text):
                self.background[moved[1]] = call_id
                return Result(at, call_id, "", "running")
            return Result(at, call_id, text, "exited", 0, text.startswith("<persisted-output>"))
        status = _EXIT.match(text)
        if _STOPPED.search(text, 0, 200):
            return Result(at, call_id, text, "interrupted")
        if status:
            return Result(at, call_id, text[status.end() :], "exited", int(status[1]), "<persisted-output>" in text)
        return Result(at, call_id, text, "refused")

    def _add_details(self, details: _Details) -> None:
        event = self.events[-1]
        if isinstance(event, Result) and event.exit_code == 0:
            if details.background_task_id:
                self.background[details.background_task_id] = event.id
                event.ending, event.exit_code, event.output = "running", None, ""
            elif details.interrupted or details.return_code_interpretation:
                event.ending, event.exit_code = "interrupted" if details.interrupted else "unknown", None
            elif event.cut:
                event.output = text_of(details.stdout) or event.output
        elif isinstance(event, Edit) and event.action == "write":
            event.old = decode(_FORMER_FILE, details.original_file)

    def user_text(self, at: Place, text: str) -> None:
        if text.startswith("[Request interrupted by user"):
            self.interrupt(at)
        elif text.startswith("<task-notification>"):
            self._notified(at, text)
            self.prompt(at, _tag(text, "summary") or text, from_user=False)
        elif text.startswith("<bash-input>"):
            self.typed_command = Command(at, f"typed:{at.line}", _tag(text, "bash-input"), self.cwd)
        elif text.startswith("<bash-std"):
            if command := self.typed_command:
                self.ran(command, at, _tag(text, "bash-stdout") + _tag(text, "bash-stderr"), None, "unknown")
            self.typed_command = None
        elif text.startswith("<command-"):
            self.prompt(at, f"{_tag(text, 'command-name')} {_tag(text, 'command-args')}".strip())
        elif not text.startswith("<local-command-"):
            self.prompt(at, text, from_user=not text.startswith("Stop hook feedback"))

    def _queued(self, at: Place, text: str) -> None:
        if text.startswith("<task-notification>"):
            self._notified(at, text)
        else:
            self.prompt(at, text)

    def _notified(self, at: Place, text: str) -> None:
        code = _NOTIFIED_CODE.search(_tag(text, "summary"))
        self._task_news(at, _tag(text, "task-id"), _tag(text, "status"), code[1] if code else "", "")

    def follow_up(self, at: Place, name: str, arguments: dict[str, str], content: Text | Raw) -> None:
        task = arguments.get("task_id") or arguments.get("bash_id") or arguments.get("shell_id") or ""
        if name in ("TaskStop", "KillShell", "KillBash"):
            self._task_news(at, task, "killed", "", "")
        elif name in ("TaskOutput", "BashOutput"):
            text = text_of(content)
            output = _tag(text, "output") + _tag(text, "stdout") + _tag(text, "stderr")
            head = text.partition("<output>")[0]
            self._task_news(at, task, _tag(head, "status"), _tag(head, "exit_code"), output)

    def log_read(self, at: Place, path: str, text: str) -> None:
        task = os.path.basename(path).removesuffix(".output")
        if task in self.background:
            self.events.append(Result(at, self.background[task], text, "running"))
        else:
            super().log_read(at, path, text)

    def _task_news(self, at: Place, task: str, status: str, code: str, output: str) -> None:
        if call_id := self.background.get(task):
            ending = _TASK_ENDINGS.get(status, "exited" if code else "unknown")
            self.events.append(Result(at, call_id, output, ending, int(code) if ending == "exited" else None))


def _session_folder(source: Source) -> Path:
    folder, nested, _ = source.path.rpartition("/subagents/")
    return Path(folder) if nested else Path(source.path).parent / (source.parent or source.id)


def _is_conversation(record: dict[str, Any]) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def _tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()
