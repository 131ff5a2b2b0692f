"""A real MCP server: on stdio, or over HTTP on the listening socket whose descriptor is the argument."""

import asyncio
import base64
import io
import os
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from PIL import Image
from starlette.routing import Route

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


@server.tool()
def chart() -> CallToolResult:
    """More than a mebibyte, in each kind of content."""
    Image.frombytes("L", (1000, 1000), os.urandom(10**6)).save(png := io.BytesIO(), "PNG")
    image = {"uri": "chart://1", "mimeType": "image/png", "blob": base64.b64encode(png.getvalue()).decode()}
    content = [
        {"type": "resource", "resource": image},
        {"type": "image", "mimeType": "image/png", "data": "!"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource_link", "uri": "chart://2", "name": "Approaches"},
    ]
    return CallToolResult.model_validate({"content": content, "structuredContent": {"scale": 5000}})


if len(sys.argv) > 1:
    app = server.streamable_http_app()
    app.routes.extend(server.sse_app().routes)
    app.routes.append(Route("/moved/sse", app.routes[0].endpoint))  # Some kept the address for the newer transport.
    uvicorn.run(app, fd=int(sys.argv[1]), log_level="critical")
else:
    server.run()
