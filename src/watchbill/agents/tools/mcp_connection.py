"""One MCP server's connection. It is made on first use and kept, and no turn waits long for a server that is down."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from watchbill.agents.attachments import keep_image
from watchbill.agents.catalogue.mcp_server import McpServer
from watchbill.agents.messages import ToolResult
from watchbill.agents.providers.history import tool_name
from watchbill.agents.providers.model import ToolSchema
from watchbill.agents.tools.tool import Given, Tool, always, never
from watchbill.base.background import wait_at_most
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.home import home

if TYPE_CHECKING:
    from mcp import Client, types

    from watchbill.agents.turns.turn import Turn

log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS = 10
_LATER_WAIT_SECONDS = 0.25
_RETRY_SECONDS = 5
_LIST_SECONDS = 60
_DAY = 86_400
_MOST_MESSAGE_BYTES = 32 * 2**20  # The SDK's 1 MiB is less than many a screenshot.


class Connection:
    """The SDK's client must be closed by the task that opened it, so each attempt is a task."""

    def __init__(self, server: McpServer, folder: Path) -> None:
        self.server = server
        self.problem = f"The MCP server {server.id!r} has not answered yet."
        self._folder = folder
        self._tools: list[Tool] = []
        self._client: Client | None = None
        self._attempts: set[asyncio.Task[None]] = set()
        self._trying = self._closed = False
        self._settled = asyncio.Event()
        self._stale = asyncio.Event()
        self._due = self._patience = 0.0
        """When to list the tools again, or to try again; and until when turns wait for the present attempt."""

    async def tools(self) -> list[Tool]:
        """Those last listed. They stay on offer while the server is down, since a call tries it again."""
        if time.monotonic() >= self._due:
            self._stale.set()
            self._connect(_LATER_WAIT_SECONDS if self._due else _FIRST_WAIT_SECONDS)
        if not self._tools:
            await wait_at_most(self._settled, self._patience - time.monotonic())
        return self._tools

    async def close(self) -> None:
        self._closed = True
        for attempt in self._attempts:
            attempt.cancel()
        await asyncio.gather(*self._attempts, return_exceptions=True)

    def _connect(self, patience: float = 0) -> None:
        if not self._trying:
            self._trying, self._patience = True, time.monotonic() + patience
            self._settled.clear()
            self._attempts.add(attempt := asyncio.create_task(self._serve()))
            attempt.add_done_callback(self._attempts.discard)

    async def _serve(self) -> None:
        try:
            await asyncio.to_thread(import_module, "mcp")
            async with asyncio.timeout(self.server.timeout) as limit, self._opened() as client:
                while True:
                    self._stale.clear()
                    self._tools = [self._tool(listed) async for listed in _listed(client)]
                    self._client, self.problem, self._due = client, "", time.monotonic() + _LIST_SECONDS
                    self._settled.set()
                    limit.reschedule(None)
                    await self._stale.wait()
                    limit.reschedule(asyncio.get_running_loop().time() + self.server.timeout)
        except Exception as error:
            if (problem := self._explained(error)) != self.problem:
                log.warning("%s", problem)
            self.problem = problem
        finally:
            self._client, self._trying, self._due = None, False, time.monotonic() + _RETRY_SECONDS
            self._settled.set()

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator["Client"]:
        from httpx2 import AsyncClient, Timeout
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It logs a traceback for what we report in a line.
        server = self.server
        async with AsyncExitStack() as stack:
            if server.url:
                http = AsyncClient(headers=server.http_headers, timeout=Timeout(10, read=None), follow_redirects=True)
                await stack.enter_async_context(http)
                transport = streamable_http_client(server.url, http_client=http, max_sse_event_size=_MOST_MESSAGE_BYTES)
            else:
                self._log_file.parent.mkdir(parents=True, exist_ok=True)
                program = StdioServerParameters(
                    command=server.command, args=list(server.args), env=server.variables, cwd=self._folder
                )
                transport = stdio_client(program, stack.enter_context(self._log_file.open("w")))
            client_on = partial(Client, cache=None, validate_tool_results=False, message_handler=self._hear)
            try:
                client = await stack.enter_async_context(client_on(transport))
            except Exception:
                if not server.url or not server.may_be_sse:
                    raise
                older = sse_client(server.url, server.http_headers, 10, _DAY, max_sse_event_size=_MOST_MESSAGE_BYTES)
                client = await stack.enter_async_context(client_on(older))
            yield client

    async def _hear(self, message: object) -> None:
        """Servers from before the protocol of 2026-07-28 announce a change of their tools unasked."""
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            self._stale.set()

    @property
    def _log_file(self) -> Path:
        return home() / "logs" / f"mcp-{tool_name(self.server.id)}.log"

    def _explained(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        late = f"no answer within {self.server.timeout:g} seconds"
        reason = late if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        where = f" Its own output is in {self._log_file}." if self.server.command else ""
        return f"The MCP server {self.server.id!r} failed: {reason.splitlines()[0].rstrip('.')}.{where}"

    def _tool(self, listed: "types.Tool") -> Tool:
        hints = listed.annotations
        changes = hints is not None and (hints.read_only_hint is False or bool(hints.destructive_hint))
        return Tool(
            ToolSchema(tool_name(listed.name), listed.description or "", {"properties": {}} | listed.input_schema),
            partial(self._call, listed.name),
            pack=self.server.id,
            parallel=never if changes else always,
            kind="mcp",
            aliases=(tool_name(f"{self.server.id}__{listed.name}"), listed.name),
        )

    async def _call(self, name: str, turn: "Turn", given: Given) -> ToolResult:
        """A server that failed to answer may have carried the call out, so it is sent again only if it was refused."""
        from mcp.shared.exceptions import SessionNotFoundError

        try:
            async with asyncio.timeout(self.server.timeout):
                try:
                    answer = await self._sent(name, given)
                except SessionNotFoundError:  # The server was restarted, or has dropped an idle session.
                    answer = await self._sent(name, given)
        except WatchbillError:
            raise
        except Exception as error:
            raise WatchbillError(self._explained(error)) from error
        return await _result(turn, answer)

    async def _sent(self, name: str, given: Given) -> "types.CallToolResult":
        if self._client:
            await self._settled.wait()
        if self._closed:
            raise WatchbillError(f"The MCP server {self.server.id!r} was changed or removed during this turn.")
        self._connect()
        await self._settled.wait()
        if self._client is None:
            raise WatchbillError(self.problem)
        try:
            return await self._client.call_tool(name, given)
        except BaseException:
            # Listing shows whether the connection still works, and ends it if not. The next call waits to know.
            if self._client:
                self._settled.clear()
                self._stale.set()
            raise


async def _listed(client: "Client") -> AsyncIterator["types.Tool"]:
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        if not (cursor := page.next_cursor):
            return


async def _result(turn: "Turn", answer: "types.CallToolResult") -> ToolResult:
    parts: list[Any] = [getattr(part, "resource", part) for part in answer.content]
    texts = list(map(_text, parts))
    if answer.structured_content is not None and not any(getattr(part, "text", "") for part in parts):
        texts.append(msgspec.json.encode(answer.structured_content).decode())
    if answer.is_error:
        raise WatchbillError("\n".join(texts) or "The tool failed.")
    images = []
    for part in parts:
        encoded = getattr(part, "data", None) or getattr(part, "blob", None)
        if encoded and (part.mime_type or "").startswith("image/"):
            try:
                images.append(await keep_image(turn, encoded, part.mime_type))
            except UsageError as error:  # The call has taken effect, and must not look as if it had failed.
                texts.append(f"[{error.cause}]")
    return ToolResult("\n".join(texts), attachments=images)


def _text(part: Any) -> str:
    """A part that is not text is named: a link by its address, and bytes by their type."""
    if hasattr(part, "text"):
        return str(part.text)
    facts = [getattr(part, key, None) for key in ("mime_type", "name", "uri", "description")]
    return f"[{' '.join(map(str, filter(None, facts)))}]"
