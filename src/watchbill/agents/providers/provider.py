"""What all providers share. The two official SDKs have one shape, and are used for transport only.

Their typed layers cost more CPU than the rest of a turn, so bodies go out as bytes and chunks come back as dicts.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, aclosing
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import msgspec

from watchbill.agents.messages import AssistantMessage
from watchbill.agents.providers.definition import ProviderDefinition
from watchbill.agents.providers.failures import Failures
from watchbill.agents.providers.lessons import Lessons
from watchbill.agents.providers.model import Emit, Json, Model, ModelError, Prompt
from watchbill.agents.providers.pace import Pace
from watchbill.agents.providers.speech import Speech
from watchbill.base.prices import LOCAL_PROVIDERS, cost_usd

Chunks = AsyncIterator[Json]

_SILENCES_IN_A_CALL = 10  # A gateway's keep-alives can hide a model that hangs, so a whole call has a limit too.
_CONNECT_SECONDS = 5
_MOST_MENDS = 8


class Wire(NamedTuple):
    """A protocol."""

    path: str
    body: Callable[[Model, Prompt], Json]
    read: Callable[[Chunks, Speech], Awaitable[AssistantMessage | None]]
    """Gives the streamed text to the speech, and returns the rest of the answer. None if the stream stopped short."""
    as_chunks: Callable[[Json], Iterable[Json]]
    """For the whole answer of a server that ignores `stream`."""
    ending: Json | None = None
    """The chunk that stands for `[DONE]`."""


class Provider(ABC):
    sdk_name: ClassVar[str]
    client_name: ClassVar[str]
    models_path: ClassVar[str]
    usual_model: ClassVar[str] = ""
    usual_seller: ClassVar[str] = ""

    def __init__(self, definition: ProviderDefinition, timeout: float, run_id_header: str = "") -> None:
        """`timeout` is the longest silence. `run_id_header` is for a server that keeps its own records by run."""
        self.definition = definition
        self.id = definition.id
        self.url = definition.url
        self.default_model = definition.default_model or next(iter(definition.models), self.usual_model)
        self.lessons: dict[str, Lessons] = defaultdict(Lessons)
        self.seller = self.usual_seller or self.id
        """Whose prices apply."""
        self.is_local = self.seller in LOCAL_PROVIDERS
        self._timeout = timeout
        self._run_id_header = run_id_header
        self._failures = Failures(definition)
        self._pace = Pace(definition.rpm_limit, definition.tpm_limit)
        self._sdk: Any = None
        self._client: Any = None

    @abstractmethod
    def wire(self, model: Model, prompt: Prompt) -> Wire: ...

    async def complete(
        self, model: Model, prompt: Prompt, run_id: str, emit: Emit, secrets: Sequence[str]
    ) -> AssistantMessage:
        """One answer. Its text and reasoning are emitted as they arrive."""
        if self._pace.limited:
            await self._pace.wait(
                prompt.tokens, lambda seconds: emit("rate_limit_wait", wait_seconds=seconds, provider_id=self.id)
            )
        lessons, mends = self.lessons[model.name], 0
        while True:
            mended = lessons.mend_prompt(prompt, model)
            wire = self.wire(model, mended)
            body = lessons.mend_body(wire.body(model, mended))
            try:
                answer = await self._stream(wire, body, run_id, Speech(emit, secrets, listening=mended.has_audio))
            except ModelError as error:
                mends += 1
                hopeless = error.transient or mends > _MOST_MENDS
                if hopeless or not (reason := lessons.learn(error.complaint, model, mended, body)):
                    raise
                retry = {"attempt": mends, "max_retries": _MOST_MENDS, "wait_seconds": 0, "model": model.name}
                emit("llm_retry", **retry, reason=reason, message=error.cause)
            else:
                return self._signed(answer, model.name, run_id)

    async def models(self) -> list[str]:
        client = await self.client()
        with self.errors_explained():
            return [model["id"] for model in (await client.get(self.models_path, cast_to=object))["data"]]

    async def window_of(self, model: str) -> int | None:
        """Most providers need not be asked, since they refuse a prompt that is too long."""
        return self.definition.context_window

    async def client(self) -> Any:
        if self._client is None:
            self._sdk = await asyncio.to_thread(import_module, self.sdk_name)  # The import takes up to a second.
            self._client = self._client or getattr(self._sdk, self.client_name)(
                **self._credentials(),
                base_url=self.url,
                max_retries=0,
                timeout=self._sdk.Timeout(self._timeout, connect=_CONNECT_SECONDS),
                http_client=self._sdk.DefaultAioHttpClient(),
            )
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def errors_explained(self) -> AbstractContextManager[None]:
        return self._failures.explained(self._sdk)

    def _credentials(self) -> Json:
        """Without a key, the SDKs would send the environment's to this address."""
        return {"api_key": self.definition.api_key or "none"}

    def _encoded(self, body: Json) -> Json:
        return {"content": msgspec.json.encode(body)}

    async def _stream(self, wire: Wire, body: Json, run_id: str, speech: Speech) -> AssistantMessage:
        client = await self.client()
        from watchbill.agents.providers.chunks import chunks_of  # It needs what the SDK has now imported.

        with self.errors_explained():
            async with asyncio.timeout(self._timeout * _SILENCES_IN_A_CALL):
                stream = await client.post(
                    wire.path,
                    **self._encoded(body),
                    options={"headers": {self._run_id_header: run_id}} if self._run_id_header else {},
                    cast_to=object,
                    stream=True,
                    stream_cls=self._sdk.AsyncStream[object],
                )
                async with stream, aclosing(chunks_of(stream, wire)) as chunks:
                    answer = await wire.read(chunks, speech)
        if answer is None:
            raise self._failures.broken_off()
        speech.close()
        answer.text, answer.heard = speech.text, speech.heard
        return answer

    def _signed(self, answer: AssistantMessage, model: str, run_id: str) -> AssistantMessage:
        answer.model, answer.provider, answer.run_id = model, self.id, run_id
        if answer.usage and answer.cost_usd is None:
            answer.cost_usd = cost_usd(model, answer.usage, self.seller)
        return answer
