"""Where integrations take part in a process: hooks, deliveries, mirrored turns and listeners."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import msgspec

from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.integrations.code import Code
from watchbill.agents.integrations.configured import Configured
from watchbill.agents.integrations.dispatchers import Delivery, Dispatcher
from watchbill.agents.integrations.hooks import HookContext
from watchbill.agents.integrations.sending import Send, own_integration, send
from watchbill.agents.messages import ToolCall
from watchbill.base.background import in_background
from watchbill.base.text import map_strings

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.log import TurnLog
    from watchbill.agents.turns.turn import Reply, Turn

log = logging.getLogger(__name__)

_PARTING_SECONDS = 5
_RELISTEN_SECONDS = 30


class Integrations:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._hide = runtime.catalogue.hide_secrets
        self.code = Code()
        self._latest: Configured | None = None
        self._under_way: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_PARTING_SECONDS)
            late = list(self._under_way)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    @property
    def configured(self) -> Configured:
        known = self._runtime.catalogue.all(Integration)
        if self._latest is None or self._latest.known is not known:
            self._latest = Configured(known, self.code)
        return self._latest

    async def deliver(self, delivery: Delivery, result: str) -> None:
        """Raises a `WatchbillError` if it failed. Retrying is for the dispatcher, which knows what is worth it."""
        await self._send(delivery, lambda dispatcher, placed: dispatcher.deliver(placed, self._hide(result)))

    async def request_approval(
        self, delivery: Delivery, *, approval_id: str, tool_name: str, arguments: object, reason: str
    ) -> None:
        """A dispatcher that cannot ask is given a message that says what waits."""
        question = self._hidden({"approval_id": approval_id, "tool_name": tool_name, "arguments": arguments})

        def ask(dispatcher: Dispatcher, to: Delivery) -> Awaitable[object]:
            config, why = to.dispatch_config or {}, self._hide(reason)
            if request := getattr(dispatcher, "request_approval", None):
                return _awaited(partial(request, dispatch_config=config, bot_id=to.bot_id, reason=why, **question))
            text = f"{tool_name} waits for the approval {approval_id}. {why}"
            return dispatcher.post_message(config, text, bot_id=to.bot_id)

        await self._send(delivery, ask)

    def fire(self, event: str, context: HookContext) -> None:
        for hook in self.configured.hooks.get(event, ()):
            hidden = replace(context, extra=self._hidden(context.extra))
            self._start(f"The hook for {event}", _awaited(partial(hook, hidden)))

    def fire_for(self, turn: "Turn", event: str, **extra: object) -> None:
        if event in self.configured.hooks:
            channel = turn.channel
            place = (turn.session_id, channel.id, channel.client_id, turn.id)
            self.fire(event, HookContext(turn.request.bot_id, *place, extra=extra))

    def before_turn(self, turn: "Turn") -> None:
        self.fire_for(turn, "before_context_assembly", user_message=turn.text)
        if turn.request.dispatch_type and (turn.request.task_id or turn.request.dispatch_reply):
            self._start("A notice", self._send(delivery_of(turn.log), _notify_start))

    def announce_approval(self, turn: "Turn", approval_id: str, call: ToolCall, reason: str) -> None:
        question = {"approval_id": approval_id, "tool_name": call.name, "reason": reason}
        self._start(
            "A request for approval", self.request_approval(delivery_of(turn.log), arguments=call.parsed(), **question)
        )

    def after_turn(self, turn: "Turn", reply: "Reply") -> None:
        """For a turn whose end this process has stored."""
        request = turn.request
        if request.passive:
            return
        self.fire_for(turn, "after_response", response=reply.text, tools_used=reply.tools_used)
        if not (request.unattended or request.dispatch_config) and own_integration(self.configured, turn.channel):
            self._start("A mirrored turn", self._send(delivery_of(turn.log), partial(_mirror, self._hide(reply.text))))

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Run each configured integration's listener for as long as the block runs."""
        async with AsyncExitStack() as stack:
            for integration in self.configured.integrations:
                await stack.enter_async_context(in_background(self._listen(integration)))
            yield

    async def _listen(self, integration: Integration) -> None:
        from watchbill.agents.integrations.host import Host

        while True:
            try:
                if listen := self.code.exported(integration, "listener"):
                    await listen(Host(self._runtime, integration))
                return
            except Exception as error:
                log.warning("The integration %r is not listening: %s", integration.id, error)
            await asyncio.sleep(_RELISTEN_SECONDS)

    async def _send(self, delivery: Delivery, through: Send) -> None:
        await send(self._runtime, self.configured, delivery, through)

    def _start(self, what: str, work: Coroutine[Any, Any, object]) -> None:
        async def logged() -> None:
            try:
                await work
            except Exception as error:
                log.warning("%s failed: %s", what, error)

        task = asyncio.create_task(logged())
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)

    def _hidden(self, fields: Mapping[str, object]) -> dict[str, Any]:
        """A plain copy without secrets."""
        hidden: dict[str, Any] = map_strings(self._hide, msgspec.to_builtins(fields, enc_hook=str))
        return hidden


def delivery_of(turn: "TurnLog") -> Delivery:
    request = turn.request
    place = (turn.session.channel_id, turn.session.id, request.dispatch_type, request.dispatch_config)
    return Delivery(str(request.task_id or turn.id), request.bot_id, *place, request.text)


async def _notify_start(dispatcher: Dispatcher, to: Delivery) -> None:
    if notify := getattr(dispatcher, "notify_start", None):
        await notify(to)


async def _mirror(reply: str, dispatcher: Dispatcher, to: Delivery) -> bool:
    config = to.dispatch_config or {}
    await dispatcher.post_message(config, to.prompt)
    return await dispatcher.post_message(config, reply, bot_id=to.bot_id)


async def _awaited(call: Callable[[], object]) -> object:
    return await outcome if inspect.isawaitable(outcome := call()) else outcome
