"""What carries a result out of the server."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from watchbill.agents.catalogue.python_files import registered

Config = dict[str, Any]


@dataclass(frozen=True)
class Delivery:
    """The task or turn that a result comes from, and where it goes. Dispatchers get it as `task`."""

    id: str
    """The same each time that one result is delivered."""
    bot_id: str
    channel_id: UUID | None
    session_id: UUID | None
    dispatch_type: str = ""
    """Empty means the channel's own integrations."""
    dispatch_config: Config | None = None
    prompt: str = ""


class Dispatcher(Protocol):
    """It may also have `request_approval`, and `notify_start(task)`."""

    async def deliver(self, task: Delivery, result: str) -> None:
        """Raise if it did not arrive."""

    async def post_message(self, dispatch_config: Config, text: str, **options: Any) -> bool:
        """Show a message of a mirrored turn. `options` has `bot_id` if the bot said it."""


class RegisteredDispatcher(NamedTuple):
    dispatch_type: str
    dispatcher: Dispatcher


def register_dispatcher(dispatch_type: str, dispatcher: Dispatcher) -> None:
    """For an integration's `dispatcher.py`."""
    registered(RegisteredDispatcher(dispatch_type, dispatcher))


register = register_dispatcher
"""Its name under Spindrel's import path."""
