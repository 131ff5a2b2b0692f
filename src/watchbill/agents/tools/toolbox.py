"""Every tool that this server has, and which of them a turn is granted."""

from importlib import import_module
from typing import TYPE_CHECKING, Self

from watchbill.agents.tools.built_in import BUILT_IN
from watchbill.agents.tools.client_tools import ClientRequests
from watchbill.agents.tools.mcp_servers import McpServers
from watchbill.agents.tools.python_tools import PythonTool
from watchbill.agents.tools.sandbox import NoSandboxError, bubblewrap
from watchbill.agents.tools.tool import Tool

if TYPE_CHECKING:
    from watchbill.agents.context.draft import Equipment
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn


class Toolbox:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._missing_sandbox: str | None = None
        modules = (import_module(f"watchbill.agents.{name}") for name in BUILT_IN)
        self.built_in: dict[str, Tool] = {tool.name: tool for module in modules for tool in module.TOOLS}
        self.mcp = McpServers(runtime)
        self.client_requests = ClientRequests()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.mcp.close()

    def local(self, name: str) -> Tool | None:
        """A user's tool replaces a built-in one of the same name."""
        own = self._runtime.catalogue.all(PythonTool).get(name)
        return own.tool if own else self.built_in.get(name)

    async def granted(self, turn: "Turn", equipment: "Equipment") -> dict[str, Tool]:
        """A name that no tool has is skipped: bots' files are shared between installations."""
        tools = {name: tool for name in equipment.local_tools + equipment.client_tools if (tool := self.local(name))}
        for tool in await self.mcp.tools(turn, equipment.mcp_servers, tools) if equipment.mcp_servers else ():
            tools.setdefault(tool.name, tool)
        return tools

    async def missing_sandbox(self) -> str:
        """Why commands cannot be sandboxed; empty if they can. It is settled once, so an approval stays true to it."""
        if self._missing_sandbox is None:
            try:
                await bubblewrap(self._runtime.settings)
                self._missing_sandbox = ""
            except NoSandboxError as reason:
                self._missing_sandbox = str(reason)
        return self._missing_sandbox
