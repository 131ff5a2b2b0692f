"""Codex CLI."""

from collections.abc import Callable, Iterable
from operator import add
from pathlib import Path
from urllib.parse import unquote

from msgspec import Raw, field
from msgspec.json import Decoder
from msgspec.structs import astuple

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.codex_records import Counter, Item, Payload, Record
from watchbill.grade.adapters.codex_scripts import printed_results, script_calls
from watchbill.grade.adapters.decoding import NULL, Text, arguments_of, text_of
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.patches import file_edits, sides
from watchbill.grade.adapters.sources import Probe, Source, folder_from
from watchbill.grade.adapters.tools import absolute, command_text
from watchbill.grade.events import Command, Place, Result, Usage
from watchbill.grade.patterns import lazy

_STATUS = lazy(r"^(?:Process exited with code|Exit code:|(Process running with session ID)) (-?\d+)\r?$")
_CELL = lazy(r"Script running with cell ID (\w+)")
_PATCH_APPLIED = lazy(r"\A(?:Exit code: 0|Done!)|\bSuccess\b")
_PATCH_REFUSED = lazy(r"(?i)exit.code\W+[1-9]|fail|error|invalid|reject|abort|denied|block|cancel|unsupported")
_SAME_REPLY = 200
_OWN_STATUSES = range(124)
"""The others may mean that a command was stopped, which only its result tells."""
_INJECTED = lazy(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions)")


class Codex(LineReader):
    harness = "codex"
    suffixes = (".jsonl", ".jsonl.zst")
    decoder = Decoder(Record)

    provider: str | None = None
    speed: str = ""
    counter: Counter = field(default_factory=Counter)
    replaying: bool = False
    """A fork opens with a copy of its parent's history, which is not its own work."""
    continues: bool = False
    """The history so far is in another file, and the counter goes on from a value that this one does not show."""
    asked: str = ""
    """Prompts are written twice, as an event and as an item. This is the form that the last one came in."""
    said: str = ""
    """Replies are written up to three times. This is how the last one began, if nothing has happened since."""
    scripts: dict[str, list[str]] = field(default_factory=dict)
    """The calls inside each `exec` script that has not ended, by its call's id or its cell's."""

    @classmethod
    def folders(cls) -> list[Path]:
        home = folder_from("CODEX_HOME", "~/.codex")
        return [home / "sessions", home / "archived_sessions"]

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if probe.header.get("type") != "session_meta":
            return None
        meta = probe.header["payload"]
        origin, parent = meta.get("source"), meta.get("parent_thread_id")
        if isinstance(origin, dict) and (kind := origin.get("subagent")):
            spawn = kind.get("thread_spawn", {}) if isinstance(kind, dict) else {}
            parent = parent or spawn.get("parent_thread_id") or meta.get("forked_from_id") or f"parent of {meta['id']}"
        part = probe.header.get("timestamp") if meta.get("history_base") else ""
        return [Source(cls.harness, probe.path, str(meta["id"]), str(parent or ""), str(part))]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        """A file is named for its start, so the others of a session come after its first."""
        first = min("" if source.parent or source.part else Path(source.path).name[:27] for source in sources)
        folders = {Path(source.path).parent for source in sources}
        tops = {top for folder in folders for top in folder.parents[:3] if top.name == "sessions"}
        folders.update(day for top in tops for day in top.glob("*/*/*"))
        return [file for folder in folders for file in folder.glob("rollout-*") if file.name >= first]

    def record(self, record: Record, line: int) -> None:
        payload = record.payload
        if payload is None or (handle := _HANDLERS.get(payload.type or record.type)) is None:
            return
        if not self.replaying or payload.type in ("token_count", "task_started", ""):
            handle(self, self.place(line, record.timestamp), payload)

    def _header(self, at: Place, payload: Payload) -> None:
        if not self.first_cwd:
            self.move_to(payload.cwd)
            self.provider, self.replaying = payload.model_provider, bool(payload.forked_from_id)
            self.continues = payload.history_base != NULL

    def _context(self, at: Place, payload: Payload) -> None:
        self.move_to(payload.cwd)
        self.model = payload.model or self.model

    def _settings(self, at: Place, payload: Payload) -> None:
        self.speed = payload.thread_settings.service_tier or "" if payload.thread_settings else ""

    def _task_started(self, at: Place, payload: Payload) -> None:
        """Both ids are UUIDs that sort by time, so the fork's own turns are those after its id."""
        self.replaying = self.replaying and (payload.turn_id or "") < self.source.id

    def _count(self, at: Place, payload: Payload) -> None:
        """The counter is a running total. It repeats, and it has been seen to fall."""
        if not payload.info:
            return
        before, last = self.counter, payload.info.last_token_usage or Counter()
        now = self.counter = payload.info.total_token_usage or Counter(*map(add, astuple(before), astuple(last)))
        continues, self.continues = self.continues, False
        if self.replaying or now == before:
            return
        key = f"{self.source.id}:{now.input_tokens}:{now.output_tokens}:{at.line}"
        if continues or now.input_tokens < before.input_tokens or now.output_tokens < before.output_tokens:
            before, now = Counter(), payload.info.last_token_usage or now
        read = max(now.cached_input_tokens - before.cached_input_tokens, 0)
        written = max(now.cache_write_input_tokens - before.cache_write_input_tokens, 0)
        fresh = max(now.input_tokens - before.input_tokens - read - written, 0)
        tokens = Tokens(fresh, now.output_tokens - before.output_tokens, read, written)
        self.events.append(Usage(at, key, self.model, tokens, self.provider, speed=self.speed))

    def _message(self, at: Place, payload: Payload) -> None:
        role = payload.role or {"user_message": "user", "agent_message": "assistant"}.get(payload.type)
        if role in ("user", "assistant"):
            text = payload.message if isinstance(payload.message, str) else text_of(payload.content)
            if role == "assistant":
                self._say(at, text)
            elif self.asked not in ("", payload.type):
                self.asked = ""
            elif not (payload.role and _INJECTED.match(text)):
                self.asked, self.said = payload.type, ""
                self.prompt(at, text, from_user=not text.startswith("<hook_prompt"))

    def _say(self, at: Place, text: str) -> None:
        if (start := text.strip()[:_SAME_REPLY]) not in ("", self.said):
            self.asked, self.said = "", start
            self.reply(at, text)

    def _task_complete(self, at: Place, payload: Payload) -> None:
        if not self.said:
            self._say(at, payload.last_agent_message or "")

    def _aborted(self, at: Place, payload: Payload) -> None:
        self.asked = self.said = ""
        self.interrupt(at)

    def _call(self, at: Place, payload: Payload) -> None:
        call_id, arguments = payload.call_id or "", payload.input or payload.arguments
        self.asked = self.said = ""
        if payload.type == "local_shell_call":
            self.call(at, call_id, "shell", payload.action)
        elif payload.name == "exec" and isinstance(arguments, str) and (inner := script_calls(arguments)):
            ids = self.scripts[call_id] = [f"{call_id}/{number}" for number in range(len(inner))]
            for inner_id, one in zip(ids, inner, strict=True):
                call = self.call(at, inner_id, one.name, one.arguments)
                if one.before_patch:
                    self.start(call)
        else:
            parsed = arguments_of(arguments) if isinstance(payload.arguments, str) else arguments
            self.call(at, call_id, payload.name or "", parsed)

    def _output(self, at: Place, payload: Payload) -> None:
        call_id, output = payload.call_id or "", payload.output
        if call_id in self.scripts:
            self._script_output(at, call_id, output)
        elif call := self.calls.get(call_id):
            self.answer(at, call_id, output, bool(call.edits) and _patch_failed(text_of(output)))

    def _script_output(self, at: Place, script: str, output: Text) -> None:
        ids = self.scripts.pop(script)
        header, *blocks = [part.text for part in output] if output and isinstance(output, list) else [text_of(output)]
        header, _, first = header.partition("Output:\n")
        if cell := _CELL.match(header):
            self.scripts[f"cell {cell[1]}"] = ids
            self.start_unanswered()
            return
        for call_id, printed in zip(ids, printed_results([first] * bool(first) + blocks, len(ids)), strict=True):
            status = ""
            if printed.exit_code is not None:
                status = f"Process exited with code {printed.exit_code}"
            elif printed.session_id is not None:
                status = f"Process running with session ID {printed.session_id}"
            self.answer(at, call_id, f"{status}\nOutput:\n{printed.output}")

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        """The status stands above the first `Output:` line. Below it, a command may have printed anything."""
        header, found, output = text.partition("\nOutput:")
        if text.startswith("{") and isinstance(old := arguments_of(text), dict) and "metadata" in old:
            return Result(at, call_id, old["output"], "exited", int(old["metadata"]["exit_code"]))
        status = _STATUS.search(header) if found else _STATUS.match(header)
        if not found:
            if status is None:
                return Result(at, call_id, text, "interrupted" if "aborted" in text[:80] else "refused")
            output = text[status.end() :]
        if status is None:
            return Result(at, call_id, output[1:], "unknown")
        if status[1]:
            self.background[status[2]] = call_id
            return Result(at, call_id, output[1:], "running")
        if status[2] == "124" and output.startswith("\ncommand timed out"):
            return Result(at, call_id, output[1:], "interrupted")
        return Result(at, call_id, output[1:], "exited", int(status[2]))

    def follow_up(self, at: Place, name: str, arguments: dict[str, str], content: Text | Raw) -> None:
        if name == "write_stdin" and (call_id := self.background.get(arguments.get("session_id", ""))):
            result = self.shell_result(at, call_id, text_of(content), False)
            if result.ending in ("exited", "running", "unknown"):
                self.events.append(result)
            if result.ending == "exited":
                del self.background[arguments["session_id"]]
        elif name == "wait" and (cell := f"cell {arguments.get('cell_id')}") in self.scripts:
            self._script_output(at, cell, text_of(content) if isinstance(content, Raw) else content)

    def _command_ended(self, at: Place, payload: Payload) -> None:
        """The only word of a command's end, if the agent never polls it again or its result was not written."""
        call_id, code = payload.call_id or "", payload.exit_code
        if code is not None and call_id in self.background.values():
            self.events.append(Result(at, call_id, "", "exited", code))
        elif code in _OWN_STATUSES and call_id in self.calls:
            output = text_of(payload.aggregated_output)
            if output or payload.type != "exec_command_end":  # Some versions leave the output out of that event.
                self.answer(at, call_id, f"Exit code: {code}\nOutput:\n{output}")

    def _patch_ended(self, at: Place, payload: Payload) -> None:
        """A patch made by a script or a shell command shows nowhere else."""
        call = self.calls.get(payload.call_id or "")
        if call and call.edits:
            if payload.success is not None:
                self.answer(at, payload.call_id or "", "The patch was not applied.", not payload.success)
        elif payload.success:
            for path, change in (payload.changes or {}).items():
                old, new = sides(change.unified_diff) if change.type == "update" else (None, change.content)
                if change.type == "delete":
                    old = new
                self.events += file_edits(at, change.type, absolute(path, self.cwd), old, new, change.move_path)

    def _item_ended(self, at: Place, payload: Payload) -> None:
        item = payload.item or Item()
        if item.type == "FileChange":
            self._patch_ended(at, Payload(call_id=item.id, success=item.status == "completed", changes=item.changes))
        elif item.type == "CommandExecution" and item.status != "declined":
            text = command_text({"command": item.command}) or ""
            if call_id := self._call_of(item, text):
                ended = Payload(call_id=call_id, exit_code=item.exit_code, aggregated_output=item.aggregated_output)
                self._command_ended(at, ended)
            else:
                cwd = unquote((item.cwd or "").removeprefix("file://")) or self.cwd
                self.ran(
                    Command(at, item.id, text, cwd), at, text_of(item.aggregated_output), item.exit_code, "unknown"
                )

    def _call_of(self, item: Item, text: str) -> str | None:
        """A script's command has an id of its own. Where the script computed its text, no call has shown it."""
        if not item.id.startswith("exec-"):
            return item.id
        same = (call_id for call_id, call in self.calls.items() if call.command and call.command.text == text)
        return self.background.get(item.process_id or "") or next(same, None)


def _patch_failed(answer: str) -> bool:
    return not _PATCH_APPLIED.search(answer, 0, 80) and bool(_PATCH_REFUSED.search(answer, 0, 200))


_HANDLERS: dict[str, Callable[[Codex, Place, Payload], None]] = {
    "session_meta": Codex._header,
    "turn_context": Codex._context,
    "thread_settings_applied": Codex._settings,
    "task_started": Codex._task_started,
    "task_complete": Codex._task_complete,
    "token_count": Codex._count,
    "message": Codex._message,
    "user_message": Codex._message,
    "agent_message": Codex._message,
    "turn_aborted": Codex._aborted,
    "function_call": Codex._call,
    "local_shell_call": Codex._call,
    "custom_tool_call": Codex._call,
    "function_call_output": Codex._output,
    "custom_tool_call_output": Codex._output,
    "exec_command_end": Codex._command_ended,
    "patch_apply_end": Codex._patch_ended,
    "item_completed": Codex._item_ended,
}
