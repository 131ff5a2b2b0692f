"""Every tool that this server has, and which of them a turn is granted."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Self

from watchbill.agents.tools.tool import Tool

if TYPE_CHECKING:
    from watchbill.agents.context.draft import Equipment
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

_MODULES = [
    "tools.file",
    "tools.exec_command",
    "context.tools",
    "retrieval.tools",
]
"""Each has a list `TOOLS`."""


@cache
def built_in_tools() -> dict[str, Tool]:
    return {tool.name: tool for name in _MODULES for tool in import_module(f"watchbill.agents.{name}").TOOLS}


class Toolbox:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.built_in = built_in_tools()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def granted(self, turn: "Turn", equipment: "Equipment") -> dict[str, Tool]:
        """A name that no tool has is skipped: bots' files are shared between installations."""
        return {name: self.built_in[name] for name in equipment.local_tools if name in self.built_in}
