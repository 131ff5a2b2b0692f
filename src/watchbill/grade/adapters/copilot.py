"""GitHub Copilot CLI."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import NULL, Text, text_of
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.sources import Probe, Source, folder_from
from watchbill.grade.events import Count, Event, Place, Result, Usage
from watchbill.grade.patterns import lazy

_EXIT = lazy(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d+)>")
_RUNNING = lazy(r"<command (?:started in .*)?with (?:shellId|id): ([\w-]+)(?: is still running.*)?>")
_STOPPED = lazy(r"<command with id: \S+ stopped>")


class _Counts(Struct, gc=False, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    model: str = ""
    api_call_id: str = ""

    def since(self, before: "_Counts") -> Tokens:
        read = max(self.cache_read_tokens - before.cache_read_tokens, 0)
        written = max(self.cache_write_tokens - before.cache_write_tokens, 0)
        fresh = max(self.input_tokens - before.input_tokens - read - written, 0)
        return Tokens(fresh, max(self.output_tokens - before.output_tokens, 0), read, written)


class _Metrics(Struct, gc=False):
    usage: _Counts | None = None


class _Detail(Struct, gc=False, rename="camel"):
    """The keys that matter in any of the nested objects."""

    cwd: str | None = None
    content: Raw = NULL
    message: str = ""
    shell_id: str = ""
    exit_code: int | None = None


class _Data(Struct, gc=False, rename="camel"):
    context: _Detail | str | None = None
    model: str | None = None
    selected_model: str | None = None
    new_model: str | None = None
    content: Raw = NULL
    source: Any = None
    parent_tool_call_id: str | None = None
    output_tokens: Count | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: Any = None
    success: bool = True
    result: _Detail | str | None = None
    error: _Detail | str | None = None
    kind: _Detail | str | None = None
    usage: _Counts | None = None
    model_metrics: dict[str, _Metrics] | None = None


class _Record(Struct, gc=False):
    type: str = ""
    timestamp: Any = None
    data: _Data | None = None


class Copilot(LineReader):
    harness = "copilot"
    decoder = Decoder(_Record)

    unsettled: list[Usage] = field(default_factory=list)
    """Output counts since the last shutdown. The next one replaces them with full counts, if it ever comes."""
    last_shutdown: dict[str, _Counts] = field(default_factory=dict)
    itemised: bool = False
    """Newer versions record each call in full, and a shutdown then adds nothing."""

    @classmethod
    def folders(cls) -> list[Path]:
        return [folder_from("COPILOT_HOME", "~/.copilot") / "session-state"]

    @classmethod
    def wants(cls, path: str) -> bool:
        return path.endswith("/events.jsonl") or (path.endswith(".jsonl") and Path(path).parent.name == "session-state")

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if probe.header.get("type") != "session.start":
            return None
        return [Source(cls.harness, probe.path, str(probe.header["data"]["sessionId"]))]

    def record(self, record: _Record, line: int) -> None:
        at, data = self.place(line, record.timestamp), record.data or _Data()
        self.model = data.model or data.new_model or data.selected_model or self.model
        self.move_to(_detail(data.context).cwd)
        match record.type:
            case "user.message" if data.source is None:
                self.prompt(at, text_of(data.content))
            case "assistant.message":
                self._assistant(at, data)
            case "tool.execution_start":
                self.call(at, data.tool_call_id, data.tool_name, data.arguments)
            case "tool.execution_complete":
                content = _detail(data.result).content if data.success else _detail(data.error).message
                self.answer(at, data.tool_call_id, content, not data.success)
            case "system.notification":
                self._notified(at, _detail(data.kind))
            case "abort" | "session.error":
                self.interrupt(at)
            case "session.usage_record" if counts := data.usage:
                self.itemised, key = True, counts.api_call_id or f"{self.source.id}:{line}"
                self.events.append(Usage(at, key, counts.model or self.model, counts.since(_Counts())))
            case "session.shutdown" if data.model_metrics and not self.itemised:
                self._settle(at, {model: metrics.usage or _Counts() for model, metrics in data.model_metrics.items()})

    def finish(self) -> list[Event]:
        self.tokens_partial = bool(self.unsettled)
        return [*super().finish(), *self.unsettled]

    def _assistant(self, at: Place, data: _Data) -> None:
        if data.output_tokens and not self.itemised:
            key = f"{self.source.id}:{at.line}:{len(self.unsettled)}"
            self.unsettled.append(Usage(at, key, self.model, Tokens(output=data.output_tokens)))
        if not data.parent_tool_call_id:
            self.reply(at, text_of(data.content))

    def _settle(self, at: Place, now: dict[str, _Counts]) -> None:
        """Some versions count from the last resume, and some from the start. The output in between tells which."""
        before, seen = self.last_shutdown, sum(usage.tokens.output for usage in self.unsettled)
        earlier, stated = (sum(counts.output_tokens for counts in one.values()) for one in (before, now))
        from_start = abs(stated - earlier - seen) < abs(stated - seen) if seen else now == before
        for model, counts in now.items():
            tokens = counts.since(before[model] if from_start and model in before else _Counts())
            self.events.append(Usage(at, f"{self.source.id}:{at.line}:{model}", model, tokens, summed=True))
        self.unsettled, self.last_shutdown = [], now

    def _notified(self, at: Place, news: _Detail) -> None:
        if news.exit_code is not None and (call_id := self.background.get(news.shell_id)):
            self.events.append(Result(at, call_id, "", "exited", news.exit_code))

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        """The call counts as a success even when the command failed. Only the last line tells."""
        output, _, last = text.rstrip().rpartition("\n")
        if status := _EXIT.fullmatch(last):
            return Result(at, call_id, output, "exited", int(status[1]))
        if running := _RUNNING.fullmatch(last):
            self.background[running[1]] = call_id
            return Result(at, call_id, output, "running")
        if _STOPPED.fullmatch(last):
            return Result(at, call_id, output, "interrupted")
        return super().shell_result(at, call_id, text, error)

    def follow_up(self, at: Place, name: str, arguments: dict[str, str], content: Text | Raw) -> None:
        if name.endswith("_bash") and (call_id := self.background.get(arguments.get("shellId", ""))):
            self.events.append(self.shell_result(at, call_id, text_of(content), False))


def _detail(value: _Detail | str | None) -> _Detail:
    return value if isinstance(value, _Detail) else _Detail()
