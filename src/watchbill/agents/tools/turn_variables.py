"""What a Python tool can learn of the turn that calls it. Each is read with `.get()`."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from watchbill.agents.turns.turn import Turn

current_turn: "ContextVar[Turn | None]" = ContextVar("current_turn", default=None)


@dataclass(frozen=True)
class _Part:
    of: Callable[["Turn"], Any]

    def get(self, default: Any = None) -> Any:
        turn = current_turn.get()
        return (turn and self.of(turn)) or default


current_bot_id = _Part(lambda turn: turn.bot.id)
current_session_id = _Part(lambda turn: turn.session_id)
current_channel_id = _Part(lambda turn: turn.channel.id)
current_client_id = _Part(lambda turn: turn.channel.client_id)
current_correlation_id = _Part(lambda turn: turn.id)
current_dispatch_type = _Part(lambda turn: turn.request.dispatch_type)
current_dispatch_config = _Part(lambda turn: turn.request.dispatch_config)
