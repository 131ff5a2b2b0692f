"""A session as an ATIF trajectory. What ATIF has no field for is under `extra.watchbill`, so it grades the same."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from watchbill.grade import events
from watchbill.grade.adapters.atif import VERSION
from watchbill.grade.recall.origins import moment
from watchbill.grade.records import Session

Json = dict[str, Any]

_HAVE_FIELDS = ("at", "tokens", "model", "cost_usd")
_NOTES = (
    "Exported by watchbill. Commands, their output and edits are whole. Reasoning and the results of other tools are"
    " left out. Subagents' work stands among their parent's steps, in time order."
)


def trajectory(session: Session, timeline: Iterable[events.Event]) -> Json:
    steps = _Steps(list(timeline)).steps or [{"source": "system", "message": ""}]
    totals = {
        f"total_{name}": sum(step.get("metrics", {}).get(name, 0) for step in steps)
        for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
    }
    ours = {"version": VERSION, "verdict": session.verdict, "tokens_partial": session.tokens_partial}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": session.id,
        "agent": {"name": session.harness, "version": "unknown", "model_name": session.model},
        "notes": _NOTES,
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": totals | {"total_cost_usd": session.cost_usd, "total_steps": len(steps)},
        "extra": {
            "cwd": session.cwd,
            "started_at": session.started_at,
            "ended_at": session.ended_at,
            "watchbill": ours,
        },
    }


class _Steps:
    """Read in order, the steps give back the events in theirs. So a result that came late has a step of its own."""

    def __init__(self, timeline: list[events.Event]) -> None:
        self.steps: list[Json] = []
        usages = [event for event in timeline if isinstance(event, events.Usage)]
        self._unspent = {usage.key: usage for usage in sorted(usages, key=lambda usage: usage.tokens.total)}
        self._keys = {(usage.at.path, usage.at.line): usage.key for usage in usages}
        spoken = {(event.at.path, event.at.line) for event in timeline if not isinstance(event, events.Usage)}
        self._placed = {key for place, key in self._keys.items() if place in spoken}
        self._call_ids: dict[str, str] = {}
        self._response: object = None
        """What the last step's message and calls came in: a model call, or else a record of the transcript."""
        for event in timeline:
            self._add(event)
        for usage in list(self._unspent.values()):
            self._spend(self._open("agent", usage.at), usage.key)

    def _add(self, event: events.Event) -> None:
        match event:
            case events.Usage():
                self._usage(event)
            case events.Prompt():
                self._open("user", event.at, event.text, **({} if event.from_user else {"from_user": False}))
            case events.Reply():
                self._response = None
                self._agent_step(event.at)["message"] = event.text
            case events.Result():
                self._result(event)
            case events.ToolError():
                self._open("system", event.at, event.text, failed_tool=event.name)
            case events.Interruption():
                self._open("system", event.at, "The turn was cut short.", interrupted=True)
            case events.AttemptStart():
                self._open("system", event.at, "An attempt starts.", attempt=event.id, task_class=event.task_class)
            case _:
                self._call(event)

    def _open(self, source: str, at: events.Place, message: str = "", **ours: object) -> Json:
        step: Json = {"source": source, "message": message}
        if time := moment(at.time):
            step["timestamp"] = time.isoformat()
        self.steps.append(step | ({"extra": {"watchbill": ours}} if ours else {}))
        self._response = None
        return self.steps[-1]

    def _agent_step(self, at: events.Place) -> Json:
        key = self._keys.get((at.path, at.line))
        if self._response != (response := key or (at.path, at.line)):
            self._open("agent", at)
            self._response = response
        if key and "metrics" not in self.steps[-1]:
            self._spend(self.steps[-1], key)
        return self.steps[-1]

    def _usage(self, usage: events.Usage) -> None:
        """A count that stands in a record of its own is for the step before it."""
        if usage.key in self._unspent and usage.key not in self._placed:
            free = self.steps and self.steps[-1]["source"] == "agent" and "metrics" not in self.steps[-1]
            self._spend(self.steps[-1] if free else self._open("agent", usage.at), usage.key)

    def _spend(self, step: Json, key: str) -> None:
        if usage := self._unspent.pop(key, None):
            tokens = usage.tokens
            ours = {name: value for name, value in asdict(usage).items() if value and name not in _HAVE_FIELDS}
            step["model_name"] = usage.model
            step["metrics"] = {
                "prompt_tokens": tokens.total - tokens.output,
                "completion_tokens": tokens.output,
                "cached_tokens": tokens.cache_read,
                "cost_usd": usage.cost_usd,
                "extra": {"cache_creation_input_tokens": tokens.cache_write, "watchbill": ours},
            }

    def _call(self, event: events.Command | events.Edit | events.LogRead | events.ToolCall) -> None:
        step = self._agent_step(event.at)
        calls = step.setdefault("tool_calls", [])
        call_id = f"call_{len(self.steps)}_{len(calls) + 1}"
        ours: Json = {"event": type(event).__name__}
        arguments: Json
        match event:
            case events.Command():
                name, arguments = "bash", {"command": event.text, "cwd": event.cwd}
                self._call_ids[event.id] = call_id
                ours |= {"check": True} if event.check else {}
            case events.Edit():
                name, arguments = "change_file", {key: value for key, value in asdict(event).items() if key != "at"}
            case events.LogRead():
                name, arguments = "read", {"path": event.path}
                _observe(step, {"source_call_id": call_id, "content": event.text})
            case events.ToolCall():
                name, arguments = event.name, {"target": event.target} if event.target else {}
        calls.append(
            {"tool_call_id": call_id, "function_name": name, "arguments": arguments, "extra": {"watchbill": ours}}
        )

    def _result(self, result: events.Result) -> None:
        if not (call_id := self._call_ids.get(result.id)):
            return
        ours: Json = {"ending": result.ending, "exit_code": result.exit_code, "cut": result.cut}
        observed: Json = {"content": result.output, "extra": {"watchbill": ours}}
        step = self.steps[-1]
        answered = [earlier.get("source_call_id") for earlier in step.get("observation", {}).get("results", [])]
        if step.get("tool_calls", [{}])[-1].get("tool_call_id") == call_id and call_id not in answered:
            observed["source_call_id"] = call_id
        else:
            step, ours["call_id"] = self._open("system", result.at), call_id
        _observe(step, observed)


def _observe(step: Json, result: Json) -> None:
    step.setdefault("observation", {"results": []})["results"].append(result)
