"""The MCP door: the loop's operations as tools."""

from watchbill.mcp.server import create_server, serve_stdio

__all__ = ["create_server", "serve_stdio"]
