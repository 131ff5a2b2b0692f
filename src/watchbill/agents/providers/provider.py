"""What the wire protocols share. The two official SDKs have one shape, and are used for transport only.

Their typed layers cost more CPU than the rest of a turn, so bodies go out as bytes and chunks come back as dicts.
"""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import urlsplit

import msgspec

from watchbill.agents.messages import AssistantMessage
from watchbill.agents.providers.model import Emit, Model, ModelError, Prompt, PromptTooLongError
from watchbill.base.text import storable

Json = dict[str, Any]
Chunks = AsyncIterator[Json]

NO_TEXT = "(no text)"
"""Stands for an empty message, which providers refuse."""

_TOO_LONG = re.compile(r"context.(length|size|window)|prompt is too long|maximum.{0,20}tokens|too many tokens", re.I)


@dataclass
class Provider(ABC):
    sdk_name: ClassVar[str]
    client_name: ClassVar[str]
    path: ClassVar[str]

    id: str
    url: str
    key: str = field(repr=False)
    timeout: float
    """The longest silence, before the answer or within it."""
    key_setting: str = "the key"
    url_setting: str = "the address"
    default_model: str = ""
    run_id_header: str = ""
    """For a server that keeps its own records by run."""
    learnt_windows: dict[str, int] = field(default_factory=dict, init=False)
    _sdk: Any = field(default=None, init=False, repr=False)
    _client: Any = field(default=None, init=False, repr=False)

    @abstractmethod
    def body(self, model: Model, prompt: Prompt) -> Json: ...

    @abstractmethod
    async def read(self, chunks: Chunks, emit: Emit) -> AssistantMessage | None:
        """Put the streamed answer together. None if the stream stopped before the answer's end."""

    async def complete(self, model: Model, prompt: Prompt, run_id: str, emit: Emit) -> AssistantMessage:
        client = await self.client()
        with self.errors_explained():
            stream = await client.post(
                self.path,
                content=msgspec.json.encode(self.body(model, prompt)),
                options={"headers": {self.run_id_header: run_id}} if self.run_id_header else {},
                cast_to=object,
                stream=True,
                stream_cls=self._sdk.AsyncStream[object],
            )
            async with stream:
                answer = await self.read(stream, emit)
        if answer is None:
            raise ModelError(
                f"{self._label} broke off its answer.", f"Try again, or check {self.url_setting}.", transient=True
            )
        return answer

    async def client(self) -> Any:
        if self._client is None:
            self._sdk = await asyncio.to_thread(import_module, self.sdk_name)  # The import takes up to a second.
            self._client = self._client or getattr(self._sdk, self.client_name)(
                api_key=self.key or "none",
                base_url=self.url,
                max_retries=0,
                timeout=self._sdk.Timeout(self.timeout, connect=min(self.timeout, 5)),
                http_client=self._sdk.DefaultAioHttpClient(),
            )
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        import aiohttp
        import httpx2

        try:
            yield
        except self._sdk.APIStatusError as error:
            raise self._refusal(error.status_code, error.body, error.response.headers.get("retry-after")) from error
        except (self._sdk.APIConnectionError, httpx2.TransportError, aiohttp.ClientError, TimeoutError) as error:
            raise self._silence(error) from error
        except self._sdk.APIError as error:
            raise self._refusal(200, error.body, None) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"{self._label} answered in a form that is not understood ({error!r})."
            raise ModelError(cause, f"Check {self.url_setting}.") from error

    @property
    def _label(self) -> str:
        address = urlsplit(self.url)
        return f"The provider {self.id} at {address.scheme}://{address.netloc.rpartition('@')[2]}"

    def _silence(self, error: BaseException) -> ModelError:
        """The SDKs report some refused connections as time-outs, so the underlying cause decides."""
        import aiohttp

        causes = [error]
        while earlier := causes[-1].__cause__:
            causes.append(earlier)
        if any(isinstance(cause, aiohttp.SocketTimeoutError) for cause in causes):
            problem, advice = "did not answer in time", f"Check {self.url_setting}, or raise LLM_TIMEOUT."
        else:
            problem = "cannot be reached, or dropped the connection"
            advice = f"Check that it is running, and that {self.url_setting} is right."
        return ModelError(f"{self._label} {problem}.", advice, transient=True)

    def _refusal(self, status: int, body: object, retry_after: str | None) -> ModelError:
        """`status` is 200 for an error that arrived within a stream."""
        if status == 401:  # Providers quote the key in this message.
            return ModelError(f"{self._label} refused the key.", f"Check {self.key_setting}.")
        detail = body
        while isinstance(detail, dict):
            detail = detail.get("error") or detail.get("message") or detail.get("detail") or str(detail)
        text = " ".join(storable(str(detail)).split())
        text = text.replace(self.key, "[REDACTED]") if len(self.key) >= 8 else text
        cause = f"{self._label} answered {status if status != 200 else 'with an error'}: {text[:300]}"
        if status == 413 or (status != 429 and _TOO_LONG.search(str(body))):
            return PromptTooLongError(cause, "Shorten the message, or use a model with a larger window.")
        if status in (200, 408, 409, 429) or status >= 500:
            seconds = 0.0
            with suppress(ValueError):
                seconds = float(retry_after or 0)
            return ModelError(cause, "Try again later.", transient=True, retry_after=seconds)
        next_step = f"Check the model's name (DEFAULT_MODEL, or the bot's), {self.url_setting} and {self.key_setting}."
        return ModelError(cause, next_step)
