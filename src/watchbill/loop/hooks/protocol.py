"""A harness's hook event in, and our answer out in its own protocol."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.base.text import load_json
from watchbill.coord import Workspace
from watchbill.loop.hooks.harnesses import Harness
from watchbill.loop.hooks.state import State


class Event(Struct):
    hook_event_name: str
    session_id: str
    cwd: str | None = None
    transcript_path: str | None = None
    agent_id: str | None = None
    """A subagent's. It shares its session's leases, but mail is for the main agent."""
    prompt: str | None = None
    tool_name: str = ""
    tool_input: Any = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None

    @property
    def transcript(self) -> str | None:
        """Never a folder, all of which would be searched."""
        return None if os.path.isdir(self.transcript_path or "") else self.transcript_path

    @property
    def typed(self) -> str:
        """The prompt, without the context that Gemini CLI puts before it."""
        return (self.prompt or "").rpartition("</hook_context>")[2]

    @property
    def last_words(self) -> str:
        return self.last_assistant_message or self.prompt_response or ""


class Answer(NamedTuple):
    context: str = ""
    """For the model to know."""
    objection: str = ""
    """Why the tool may not run, or the turn not end."""
    notice: str = ""
    """For the user alone."""


def read_event(data: bytes) -> Event:
    try:
        return msgspec.convert(load_json(data.decode("utf-8-sig", "replace")), Event)
    except ValueError as error:
        raise UsageError(f"This is not a hook event: {error}.") from None


def workspace_of(event: Event) -> Workspace | None:
    """The repo that the session is in. An agent that has changed folder out of it still belongs to it."""
    here = Workspace.around(Path(event.cwd or ""))
    if not State(here).choices_path.exists() and (project := os.environ.get("CLAUDE_PROJECT_DIR")):
        started = Workspace.around(Path(project))  # Gemini CLI sets this variable too.
        here = started if State(started).choices_path.exists() else here
    is_repo = (here.root / ".git").exists() or (here.root / ".seedrop").is_dir()
    return here if is_repo and here.is_project else None


def written(answer: Answer, harness: Harness, event: Event) -> bytes:
    """Having no objection is said by saying nothing: "allow" would skip the user's own permission prompt."""
    fields: dict[str, object] = {}
    specific: dict[str, str] = {}
    if answer.objection and harness.events[event.hook_event_name] == "before_tool" and not harness.denies_by_decision:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.objection}
    elif answer.objection:
        fields |= {"decision": "deny" if harness.denies_by_decision else "block", "reason": answer.objection}
    if answer.context:
        specific["additionalContext"] = answer.context
    if specific:
        fields["hookSpecificOutput"] = {"hookEventName": event.hook_event_name} | specific
    if answer.notice:
        fields["systemMessage"] = answer.notice
    return msgspec.json.encode(fields) + b"\n" if fields else b""
