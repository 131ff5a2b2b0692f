"""The engines of this node's pulled models, within its memory."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import msgspec

from watchbill.fleet.errors import PromptTooLongError, QueueFullError, UpstreamError, WontFitError
from watchbill.fleet.models.progress import size_text
from watchbill.fleet.models.store import PulledModel
from watchbill.fleet.placement.memory import Shape
from watchbill.fleet.placement.picture import fast_memory
from watchbill.fleet.profile import Profile
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.runtimes.chat_request import require_text_chat
from watchbill.fleet.runtimes.engine import Engine
from watchbill.fleet.runtimes.tool_calling import request_with_tools
from watchbill.fleet.runtimes.upstream import Answer, Connections
from watchbill.fleet.settings import Settings

# A request that is plainly too long is refused unread: llama.cpp would take seconds to count its tokens.
_MOST_BYTES_A_TOKEN = 128


class Engines:
    """Loads a model when it is asked for, once however many ask, and unloads others to make room."""

    def __init__(self, settings: Settings, profile: Profile, http: Connections) -> None:
        self._settings = settings
        self._profile = profile
        self._http = http
        self._engines: dict[str, Engine] = {}
        self._loading_order = asyncio.Lock()
        self.requests: Counter[str] = Counter()

    def running(self) -> dict[str, Engine]:
        return {name: engine for name, engine in self._engines.items() if not engine.life.done()}

    def memory_used(self) -> int:
        return sum(engine.memory_bytes for engine in self.running().values())

    @asynccontextmanager
    async def open(self, model: PulledModel, call: Call) -> AsyncIterator[Answer]:
        body = self._body(model, call)
        with self._queued(model):
            async with AsyncExitStack() as held:
                yield await self._send(model, call.path, body, held)

    async def close(self) -> None:
        for engine in self.running().values():
            engine.life.cancel()
            await engine.ended()

    async def _send(self, model: PulledModel, path: str, body: bytes, held: AsyncExitStack) -> Answer:
        """An engine that has died before answering is replaced once: nothing is lost by asking again."""
        engine = await held.enter_async_context(self._turn(model))
        upstream = await engine.upstream(self._http)
        try:
            return await held.enter_async_context(upstream.call(path, body))
        except UpstreamError:
            await engine.ended(1)
        await held.aclose()
        engine = await held.enter_async_context(self._turn(model))
        return await held.enter_async_context((await engine.upstream(self._http)).call(path, body))

    def _body(self, model: PulledModel, call: Call) -> bytes:
        if call.kind == "embedding":
            return msgspec.json.encode(call.fields)
        require_text_chat(model.id, call.fields)
        body = msgspec.json.encode(request_with_tools(model.chat_template, call.fields))
        if len(body) > (window := model.context_window(self._settings.context)) * _MOST_BYTES_A_TOKEN:
            raise PromptTooLongError(f"The request ({len(body):,} bytes) exceeds the context size ({window} tokens).")
        return body

    @contextmanager
    def _queued(self, model: PulledModel) -> Iterator[None]:
        engine = self._usable(model)
        if self.requests[model.id] >= (engine.slots if engine else self._settings.parallel) + self._settings.queue:
            raise QueueFullError(f"The queue of {model.id} is full.", "Try again soon, or raise FLEET_QUEUE.")
        self.requests[model.id] += 1
        try:
            yield
        finally:
            self.requests[model.id] -= 1

    @asynccontextmanager
    async def _turn(self, model: PulledModel) -> AsyncIterator[Engine]:
        """Nothing is awaited between finding an engine and entering it, so it cannot unload in between."""
        if not (engine := self._usable(model)):
            async with self._loading_order:
                engine = self._usable(model) or await self._load(model)
        engine.enter()
        try:
            async with engine.turns:
                yield engine
        finally:
            engine.leave(self._settings.idle_seconds)

    def _usable(self, model: PulledModel) -> Engine | None:
        engine = self._engines.get(model.id)
        return engine if engine and engine.takes_users and engine.model.revision == model.revision else None

    async def _load(self, model: PulledModel) -> Engine:
        shape, window = shape_of(model), model.context_window(self._settings.context)
        limit, needed = self._profile.memory_limit_bytes, shape.memory(window)
        if needed > limit:
            raise WontFitError(
                f"{model.id} needs {size_text(needed)} at {window} tokens, and models may use {size_text(limit)} here.",
                "Lower FLEET_CONTEXT, or see `watchbill fleet recommend`.",
            )
        if former := self._engines.get(model.id):
            await _evict(former)
        while self.running() and needed > fast_memory(self._profile, self.memory_used()):
            await _evict(min(self.running().values(), key=lambda one: (one.takes_users, one.users > 0, one.used_at)))
        slots = shape.slots(window, self._settings.parallel, fast_memory(self._profile, self.memory_used()))
        engine = Engine(model, window, slots, self._profile.usable_cores, shape.memory(window * slots))
        self._engines[model.id] = engine
        watch = asyncio.create_task(engine.end_when_hung(self._http, self._settings.silence_seconds))
        engine.life.add_done_callback(lambda _: watch.cancel())
        return engine


def shape_of(model: PulledModel, active_share: float = 1) -> Shape:
    return Shape(model.size_bytes, model.kv_bytes_per_token, model.trained_context, active_share)


async def _evict(engine: Engine) -> None:
    """It first finishes the requests that it has. Later ones wait behind this load, so no model starves."""
    engine.retire()
    await engine.ended()
