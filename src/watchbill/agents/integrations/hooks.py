"""Telling integrations what happens. A hook only watches: nothing waits for it, and its failure harms nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from watchbill.agents.catalogue.python_files import registered
from watchbill.base.text import did_you_mean

EVENTS = (
    "before_context_assembly",
    "before_llm_call",
    "after_llm_call",
    "before_tool_execution",
    "after_tool_call",
    "after_response",
    "before_transcription",
    "after_task_complete",
    "after_workflow_complete",
)


@dataclass(frozen=True)
class HookContext:
    bot_id: str | None = None
    session_id: UUID | None = None
    channel_id: UUID | None = None
    client_id: str | None = None
    correlation_id: UUID | None = None
    extra: dict[str, Any] = field(default_factory=dict)


class Hook(NamedTuple):
    event: str
    function: Callable[..., object]


def register_hook(event: str, function: Callable[..., object]) -> None:
    """For an integration's `hooks.py`. The function takes a `HookContext`, and may be async."""
    if event not in EVENTS:
        raise ValueError(f"there is no event {event!r}. {did_you_mean(event, list(EVENTS))}".strip())
    registered(Hook(event, function))


class IntegrationMeta:
    """A claim on the channels whose client ids begin with a prefix. Further arguments have no effect."""

    def __init__(self, integration_type: str, client_id_prefix: str, **_: object) -> None:
        self.integration_type = integration_type
        self.client_id_prefix = client_id_prefix


def register_integration(meta: IntegrationMeta) -> None:
    registered(meta)
