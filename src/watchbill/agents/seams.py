"""The places where the loop and integrations take part in a turn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from watchbill.agents.catalogue.bot import ModelParams
    from watchbill.agents.providers.model import Model
    from watchbill.agents.tools.tool import Tool, ToolUse
    from watchbill.agents.turns.turn import Turn


@dataclass(frozen=True)
class SendBack:
    """Do not end the turn: say this to the bot, and let it try again, on another model if one is given."""

    text: str
    model: "Model | None" = None
    attempt: str = ""
    """What follows counts as this attempt, so that one model is not credited with another's work."""


class Seams:
    """Subclass this, and override what you need. The defaults add nothing, and approve nothing."""

    def extra_tools(self, turn: "Turn") -> "list[Tool]":
        return []

    async def extra_context(self, turn: "Turn") -> str:
        """Text that rides with the user's message."""
        return ""

    async def before_tool(self, turn: "Turn", use: "ToolUse") -> None:
        """Raise a `WatchbillError` to refuse the call. The model is told why, and the turn goes on."""

    async def approve(self, question: str) -> bool | None:
        """Ask a person about something that is not allowed unasked. None leaves a tool call to a stored approval."""
        return None

    async def choose_model(self, turn: "Turn") -> "Model | None":
        """None leaves the choice to the request, the bot and the settings."""
        return None

    async def local_model(self, turn: "Turn", name: str, params: "ModelParams") -> "Model | None":
        """The provider `fleet`, which also answers when no other is set up. Without a name, the model is its choice."""
        return None

    async def end_of_turn(self, turn: "Turn") -> SendBack | None:
        """Called with each closing message. None accepts it. A `WatchbillError` fails the turn, and its task."""
        return None
