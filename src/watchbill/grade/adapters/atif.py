"""ATIF trajectories: our own exports, other tools', and the looser form in which converted runs circulate."""

import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.atif_results import shell_outcome
from watchbill.grade.adapters.decoding import UNREADABLE, Text, arguments_of, decode, member, text_of
from watchbill.grade.adapters.files import whole
from watchbill.grade.adapters.mini_swe_agent import SUBMIT
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.events import (
    AttemptStart,
    Cost,
    Count,
    Edit,
    Event,
    LogRead,
    Place,
    Result,
    ToolCall,
    ToolError,
    Usage,
)

VERSION = 1
"""Of what we keep under `extra.watchbill`, where ATIF has no field."""

_OBJECT = Decoder(dict[str, Any])
_SHELLS = frozenset({"bash_command", "execute_bash", "terminal", "run_command", "execute_command"})
_EDITORS = frozenset({"str_replace_editor", "str_replace_based_edit_tool", "file_editor"})


class _Extended(Struct, kw_only=True):
    extra: dict[str, Any] | None = None

    @property
    def ours(self) -> dict[str, Any]:
        return member(self.extra, "watchbill", kind=dict)


class _Call(_Extended):
    tool_call_id: str = ""
    function_name: str = ""
    tool_name: str = ""
    arguments: Any = None


class _Result(_Extended):
    source_call_id: str | None = None
    content: Text = None
    subagent_trajectory_ref: list[dict[str, Any]] | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _Metrics(_Extended):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Cost | None = None


class _Step(_Extended):
    source: str = ""
    message: Text = None
    timestamp: Any = None
    model_name: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None


class Atif(Reader):
    harness = "atif"
    suffixes = (".json", ".atif")

    subagents: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Embedded trajectories whose turn has not come."""

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        """A run with no id is named by its file and its first steps."""
        root = _trajectory(probe.document or _under_another_name(probe.path))
        if not (isinstance(root.get("steps"), list) and isinstance(root.get("agent"), dict)):
            return None
        version = member(root, "extra", "watchbill", "version", kind=int)
        if version > VERSION:
            raise ValueError(f"a later watchbill wrote it (format version {version}); upgrade")
        mark = f"{zlib.crc32(repr(root['steps'][:3]).encode()):08x}"
        name = root.get("session_id") or root.get("trajectory_id") or f"{probe.stem}-{mark}"
        return [Source(cls.harness, probe.path, str(name), part=_part(root))]

    def read(self) -> Iterator[list[Event]]:
        document = decode(_OBJECT, whole(self.source.path))
        root = _trajectory(document)
        if "steps" not in root:
            raise ValueError("it is no longer a trajectory")
        about = member(root, "agent", "extra", kind=dict) | member(root, "extra", kind=dict) | document
        self.move_to(next((about[key] for key in ("cwd", "workdir") if isinstance(about.get(key), str)), None))
        self.model = member(root, "agent", "model_name", kind=str)
        self.tokens_partial = member(root, "extra", "watchbill", "tokens_partial", kind=bool)
        self.place(1, about.get("started_at"))
        self._play(root, f"{self.source.id}:{self.source.part}")
        self.place(1, about.get("ended_at"))
        yield self.take()

    def _play(self, root: dict[str, Any], name: str, within: int = 0) -> None:
        """A subagent works `within` a step of its parent's: the one that refers to it, or else the last."""
        steps, children = member(root, "steps", kind=list), member(root, "subagent_trajectories", kind=list)
        embedded = {f"{name}/{member(child, 'trajectory_id', kind=str)}": child for child in children}
        self.subagents |= embedded
        counted = len(self.events)
        for number, data in enumerate(steps, 1):
            for unmentioned in embedded if number == len(steps) else ():
                self._play_subagent(unmentioned, within or number)
            try:
                step = msgspec.convert(data, _Step)
                if not step.is_copied_context:
                    self._step(self.place(within or number, step.timestamp), step, name, number, speaks=not within)
            except UNREADABLE as error:
                self.skip(f"step {number}", error)
        totals = member(root, "final_metrics", kind=dict)
        if totals and not any(isinstance(event, Usage) for event in self.events[counted:]):
            self._count_totals(totals, name)

    def _play_subagent(self, name: str, within: int) -> None:
        if trajectory := self.subagents.pop(name, None):
            self._play(trajectory, name, within)

    def _step(self, at: Place, step: _Step, name: str, number: int, *, speaks: bool) -> None:
        ours, text = step.ours, text_of(step.message)
        if step.metrics:
            self._count(at, step.metrics, f"{name}:{number}", step.model_name or self.model)
        if step.source == "user" and speaks:
            self.prompt(at, text, from_user=bool(ours.get("from_user", True)))
        elif step.source == "agent" and speaks:
            self.reply(at, text)
        elif "attempt" in ours:
            self.events.append(AttemptStart(at, str(ours["attempt"]), str(ours["task_class"])))
        elif "failed_tool" in ours:
            self.events.append(ToolError(at, str(ours["failed_tool"]), text))
        elif "interrupted" in ours:
            self.interrupt(at)
        results = step.observation.results if step.observation else []
        self._calls(at, step.tool_calls or [], results, f"{name}:{number}")
        for reference in (one for result in results for one in result.subagent_trajectory_ref or []):
            self._play_subagent(f"{name}/{reference.get('trajectory_id')}", at.line)

    def _calls(self, at: Place, calls: list[_Call], results: list[_Result], step: str) -> None:
        """Results that name no call pair with the calls by position."""
        named = {result.source_call_id: result for result in results if result.source_call_id}
        unnamed = iter([result for result in results if not result.source_call_id and "call_id" not in result.ours])
        for number, call in enumerate(calls):
            result = named.get(call.tool_call_id) or next(unnamed, None)
            if "event" in call.ours:
                self._own_call(at, call, result)
            else:
                self._other_call(at, f"{step}:{number}", call, result)
        for late in (result for result in results if "call_id" in result.ours):
            self._own_result(at, str(late.ours["call_id"]), late)

    def _own_call(self, at: Place, call: _Call, result: _Result | None) -> None:
        given = call.arguments
        match call.ours["event"]:
            case "Command":
                if command := (made := self.call(at, call.tool_call_id, "bash", given)).command:
                    command.check = bool(call.ours.get("check"))
                    self.start(made)
                    del self.calls[call.tool_call_id]
                if result:
                    self._own_result(at, call.tool_call_id, result)
            case "Edit":
                self.events.append(msgspec.convert(given | {"at": at}, Edit))
            case "LogRead":
                self.events.append(LogRead(at, str(given["path"]), text_of(result.content if result else None)))
            case _:
                self.events.append(ToolCall(at, call.function_name, str(given.get("target", ""))))

    def _own_result(self, at: Place, call_id: str, result: _Result) -> None:
        known = {"at": at, "id": call_id, "output": text_of(result.content)}
        self.events.append(msgspec.convert(result.ours | known, Result))

    def _other_call(self, at: Place, call_id: str, call: _Call, result: _Result | None) -> None:
        name = call.function_name or call.tool_name
        given = arguments_of(call.arguments) if isinstance(call.arguments, str) else call.arguments
        given = given if isinstance(given, dict) else {"input": given}
        if name == "mark_task_complete" or any(str(value).lstrip().startswith(SUBMIT) for value in given.values()):
            return  # Handing in is no work: what was said with it is the closing message.
        if name in _EDITORS:
            name = str(given.get("command")).replace("insert", "edit")
        if self.call(at, call_id, "bash" if name in _SHELLS else name, given).command and result:
            self.start(self.calls.pop(call_id))
            self.events.append(Result(at, call_id, *shell_outcome(text_of(result.content), result.extra or {})))
        elif result or not self.calls[call_id].command:
            failed = bool(result and (result.extra or {}).get("is_error"))
            self.answer(at, call_id, result.content if result else None, failed)

    def _count(self, at: Place, metrics: _Metrics, key: str, model: str, *, summed: bool = False) -> None:
        """ATIF's prompt tokens take in those read from the cache and those written to it."""
        written = msgspec.convert((metrics.extra or {}).get("cache_creation_input_tokens") or 0, Count)
        read = metrics.cached_tokens or 0
        fresh = max((metrics.prompt_tokens or 0) - read - written, 0)
        tokens = Tokens(fresh, metrics.completion_tokens or 0, read, written)
        usage = {"at": at, "key": key, "model": model, "cost_usd": metrics.cost_usd or None, "summed": summed}
        self.events.append(msgspec.convert(usage | metrics.ours | {"tokens": tokens}, Usage))

    def _count_totals(self, totals: dict[str, Any], name: str) -> None:
        try:
            metrics = msgspec.convert({key.removeprefix("total_"): value for key, value in totals.items()}, _Metrics)
            self._count(self.place(1), metrics, name, self.model, summed=True)
        except UNREADABLE as error:
            self.skip("final_metrics", error)


def _under_another_name(path: str) -> dict[str, Any]:
    """An export is called whatever its user chose."""
    with open(path, "rb") as file:
        return decode(_OBJECT, whole(path)) if b'"schema_version": "ATIF-' in file.read(64) else {}


def _trajectory(document: dict[str, Any]) -> dict[str, Any]:
    inner = document.get("trajectory")
    return inner if isinstance(inner, dict) else document


def _part(root: dict[str, Any]) -> str:
    """A run that goes on in another file keeps its id, and opens that file with what it copied from the last."""
    copied = [step for step in root["steps"] if isinstance(step, dict) and step.get("is_copied_context")]
    return f"{zlib.crc32(repr(copied).encode()):08x}" if copied else ""
