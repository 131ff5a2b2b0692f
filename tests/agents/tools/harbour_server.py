"""A real MCP server: on stdio, or over HTTP on the listening socket whose descriptor is the argument."""

import asyncio
import os
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("harbour", log_level="CRITICAL")


@server.tool()
def depth(berth: int) -> str:
    """Depth of a berth."""
    if berth > 9:
        raise ToolError("no such berth")
    return f"{berth} m at {os.environ['HARBOUR']}"


@server.tool(name="caller.key")
def caller_key(context: Context) -> str:
    request = context.request_context.request
    return request.headers["authorization"] if request else f"{os.getenv('TIDES_TOKEN')} {os.getenv('OPENAI_API_KEY')}"


@server.tool()
async def hang() -> str:
    await asyncio.sleep(600)


@server.tool()
def die() -> str:
    os._exit(1)


if len(sys.argv) > 1:
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="critical")
else:
    server.run()
