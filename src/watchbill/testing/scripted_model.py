"""A model server on loopback that answers from a script, in each wire protocol, and refuses what real ones refuse."""

import asyncio
import json
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Self

from aiohttp import web

from watchbill.base.http_server import listen, url_of
from watchbill.testing import anthropic_wire, bedrock_wire, gemini_wire, openai_wire, responses_wire
from watchbill.testing.rules import RefusalError, check_pairs
from watchbill.testing.script import Answer, Asked, Json, Said

Step = str | Answer | Callable[[Asked], str | Answer]


class ScriptedModel:
    """Serves, from a thread of its own, while its `with` block runs.

    Each request that is accepted takes the next step of `script`, and then `otherwise`. A step is text, an `Answer`,
    or a function of the request that gives one. Anthropic's clients take `url`, and OpenAI's take `url + "/v1"`.
    """

    def __init__(
        self, script: Iterable[Step] = (), *, otherwise: Step | None = None, key: str = "", window: int = 128_000
    ) -> None:
        self.script = list(script)
        self.otherwise = otherwise or Answer("The script has ended.", status=400)
        self.key = key
        self.window = window
        self.asked: list[Asked] = []
        """The requests that were accepted."""
        self.refusals: list[str] = []
        """Why each of the others was not."""

    def __enter__(self) -> Self:
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", partial(self._handle, openai_wire))
        app.router.add_post("/v1/messages", partial(self._handle, anthropic_wire))
        app.router.add_post("/v1/responses", partial(self._handle, responses_wire))
        app.router.add_post("/model/{model}/{action:invoke.*}", partial(self._handle, bedrock_wire))
        app.router.add_post("/v1beta/models/{model}:{action:.*enerateContent}", partial(self._handle, gemini_wire))
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_get("/v1/models", self._models)
        listener = listen("127.0.0.1", 0)
        self.url = url_of(listener)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

        async def start() -> None:
            await self._runner.setup()
            await web.SockSite(self._runner, listener, backlog=2048).start()

        asyncio.run_coroutine_threadsafe(start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    async def _handle(self, wire: ModuleType, request: web.Request) -> web.StreamResponse:
        if refusal := self._wrong_key(request):
            return _error(wire, refusal)
        try:
            asked = self._accept(wire, request, json.loads(await request.read()))
        except (RefusalError, ValueError, LookupError, TypeError) as error:
            self.refusals.append(str(error) if isinstance(error, RefusalError) else f"Malformed request: {error!r}")
            return _error(wire, Answer(self.refusals[-1], status=400))
        answer = await self._next(asked)
        if answer.status != 200:
            return _error(wire, answer)
        if not asked.body.get("stream"):
            return web.json_response(wire.whole(asked, answer))
        return await _stream(request, list(wire.stream(asked, answer)), answer)

    async def _transcribe(self, request: web.Request) -> web.Response:
        """The step's text is what was heard."""
        form = await request.post()
        body = {"model": form["model"], "filename": getattr(form["file"], "filename", None)}
        asked = Asked(body, "", [Said("user", "", media=["audio"])], [], request.path)
        answer = self._wrong_key(request) or await self._next(asked)
        return web.json_response({"text": answer.text}) if answer.status == 200 else _error(openai_wire, answer)

    def _wrong_key(self, request: web.Request) -> Answer | None:
        """Of a request that is signed for AWS, only the access key's id is looked at."""
        offered = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = request.headers.get("x-goog-api-key") or re.sub(
            r"^AWS4-HMAC-SHA256 Credential=([^/]*).*", r"\1", offered
        )
        return Answer(f"Incorrect API key provided: {offered}", status=401) if self.key not in ("", offered) else None

    async def _next(self, asked: Asked) -> Answer:
        self.asked.append(asked)
        step = self.script.pop(0) if self.script else self.otherwise
        said = step(asked) if callable(step) else step
        answer = Answer(said) if isinstance(said, str) else said
        await asyncio.sleep(answer.seconds)
        return answer

    def _accept(self, wire: ModuleType, request: web.Request, body: Json) -> Asked:
        if route := request.match_info:  # Bedrock's and Gemini's paths say these.
            body |= {"model": route["model"], "stream": "stream" in route["action"]}
        headers = {name.lower(): value for name, value in request.headers.items()}
        asked: Asked = replace(wire.read(body), path=request.path, headers=headers)
        if not asked.messages or not asked.body["model"]:
            raise RefusalError("A request needs a model and a message.")
        check_pairs(asked.messages)
        if asked.tokens > self.window:
            raise RefusalError(wire.too_long(asked.tokens, self.window))
        return asked


def _error(wire: ModuleType, answer: Answer) -> web.Response:
    headers = {} if answer.retry_after is None else {"Retry-After": str(answer.retry_after)}
    return web.json_response(wire.error(answer.status, answer.text), status=answer.status, headers=headers)


async def _stream(request: web.Request, events: list[str] | list[bytes], answer: Answer) -> web.StreamResponse:
    framed = isinstance(events[0], bytes)
    response = web.StreamResponse()
    response.content_type = "application/vnd.amazon.eventstream" if framed else "text/event-stream"
    await response.prepare(request)
    for event in events[: len(events) // 2] if answer.broken or answer.stalls else events:
        await response.write(event if isinstance(event, bytes) else event.encode())
    if answer.stalls:
        await asyncio.Event().wait()
    if answer.broken and request.transport:
        request.transport.close()
    return response
