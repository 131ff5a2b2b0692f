"""The tools of the MCP servers that a turn is granted."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from watchbill.agents.catalogue.mcp_server import McpServer
from watchbill.agents.tools.mcp_connection import Connection
from watchbill.agents.tools.tool import Tool

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn


class McpServers:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._connections: dict[str, Connection] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def tools(self, turn: "Turn", server_ids: Iterable[str], taken: Iterable[str]) -> list[Tool]:
        """A tool keeps its own name unless another has it too. It is then `server__name`."""
        connections = self._current(server_ids)
        tools = [tool for listed in await asyncio.gather(*map(Connection.tools, connections)) for tool in listed]
        for connection in connections:
            if connection.problem:
                message = self._runtime.catalogue.hide_secrets(connection.problem)
                turn.emit("warning", code="mcp_unavailable", message=message)
        uses = Counter([*taken, *(tool.name for tool in tools)])
        return [tool if uses[tool.name] == 1 else _renamed(tool, tool.aliases[0]) for tool in tools]

    def states(self) -> dict[str, str]:
        states = {name: connection.problem or "connected" for name, connection in self._connections.items()}
        return {name: states.get(name, "not in use") for name in self._runtime.catalogue.all(McpServer)}

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *map(Connection.close, self._connections.values()))

    def _current(self, server_ids: Iterable[str]) -> list[Connection]:
        """The connection of a server that was changed or removed is closed."""
        servers = self._runtime.catalogue.all(McpServer)
        for name, connection in list(self._connections.items()):
            if servers.get(name) != connection.server:
                self._closing.add(closing := asyncio.create_task(self._connections.pop(name).close()))
                closing.add_done_callback(self._closing.discard)
        wanted = [name for name in dict.fromkeys(server_ids) if name in servers and servers[name].is_enabled]
        for name in set(wanted) - self._connections.keys():
            self._connections[name] = Connection(servers[name], self._runtime.settings.config)
        return [self._connections[name] for name in wanted]


def _renamed(tool: Tool, name: str) -> Tool:
    return replace(tool, schema=msgspec.structs.replace(tool.schema, name=name))
