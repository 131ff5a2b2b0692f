"""Tools that the chat client carries out, on its own machine."""

import asyncio
from dataclasses import replace
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.settings import ToolSettings
from watchbill.agents.tools.tool import Given, Tool
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import NotFoundError, WatchbillError


class ClientRequests:
    """The requests that wait for a client, which answers on the server whose stream it reads."""

    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Future[str]] = {}

    async def send(self, turn: Turn, tool: str, arguments: Given) -> str:
        if not turn.request.client_runs_tools or turn.log.epoch > 1:  # A stream ends with the process that served it.
            raise WatchbillError("No client that can run this tool is connected to this turn.")
        request_id, seconds = str(uuid4()), turn.settings.section(ToolSettings).client_tool_timeout
        answer = self._waiting[request_id] = asyncio.Future[str]()
        turn.emit("tool_request", request_id=request_id, tool=tool, arguments=arguments, timeout=seconds)
        try:
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            raise WatchbillError(f"The client did not answer within {seconds:g} seconds.") from None
        finally:
            del self._waiting[request_id]

    def answer(self, request_id: str, result: str) -> None:
        waiting = self._waiting.get(request_id)
        if waiting is None or waiting.done():
            raise NotFoundError(f"Nothing waits on the request {request_id!r}.")
        waiting.set_result(result)


class ShellExec(BaseModel):
    """Run a shell command on the user's own machine, if they agree to it."""

    command: str = Field(min_length=1)


async def _shell_exec(turn: Turn, given: ShellExec) -> ToolResult:
    """The result is the client's word, and so is no evidence that a command ran."""
    return ToolResult(await turn.runtime.toolbox.client_requests.send(turn, "shell_exec", given.model_dump()))


class ClientAction(BaseModel):
    """Have the user's client do something once you have replied."""

    action: Literal[
        "new_session", "switch_bot", "switch_session", "toggle_tts", "list_sessions", "list_bots", "show_history"
    ]
    params: dict[str, Any] | None = Field(None, description="bot_id for switch_bot; session_id for switch_session")


async def _client_action(turn: Turn, given: ClientAction) -> ToolResult:
    return ToolResult("The client will be told.", client_action={"action": given.action, "params": given.params or {}})


TOOLS = [
    replace(Tool.typed("shell_exec", ShellExec, _shell_exec), kind="client"),
    Tool.typed("client_action", ClientAction, _client_action),
]
