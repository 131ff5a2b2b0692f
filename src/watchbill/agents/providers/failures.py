"""A failed call in words: its cause, whether it may pass, and the setting to look at."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from watchbill.agents.catalogue.hider import HIDDEN
from watchbill.agents.providers.definition import ProviderDefinition
from watchbill.agents.providers.model import ModelError, PromptTooLongError, Reason
from watchbill.base.text import one_line, storable

ANSWER_TOO_LONG = re.compile(
    r"max_\w*tokens\W+(\d+ > \d+|is too large: \d+. This model supports|must be (less|at most))"
    r"|range of max_tokens|maximum tokens you requested",
    re.I,
)
_PROMPT_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too long|maximum.{0,20}tokens|too many tokens", re.I
)
_RATE_LIMITED = re.compile(r"rate.limit|throttling|code'?: 429", re.I)
_WRAPPED_REFUSAL = re.compile(
    r"bad.?request|invalid_(request|prompt)|validationException|code'?: 40[02]|must alternate|schema conversion", re.I
)
"""Gateways, streams and llama.cpp report as their own failure what no retry would mend."""
_WRONG_KEY = re.compile(r"API key (not valid|expired)|pass a valid API key")  # Gemini says so with a 400.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d{1,9})")  # It sends no Retry-After either.


class StreamError(Exception):
    """An error that arrived as an event of a stream. Its one argument is the error's JSON."""


class Failures:
    def __init__(self, definition: ProviderDefinition) -> None:
        address, name = urlsplit(definition.url), definition.id
        self._who = f"The provider {name} at {address.scheme}://{address.netloc.rpartition('@')[2]}"
        self._secrets = [key for key in (definition.api_key, definition.aws_secret_access_key) if len(key) >= 8]
        in_settings = definition.source_type == "system"
        self._key = f"{name.upper()}_API_KEY" if in_settings else "its api_key"
        self._url = f"{name.upper()}_BASE_URL" if in_settings else "its base_url"
        if definition.provider_type == "bedrock" and not definition.api_key:
            self._key = "its AWS credentials"

    @contextmanager
    def explained(self, sdk: Any) -> Iterator[None]:
        import aiohttp
        import httpx2

        try:
            yield
        except sdk.APIStatusError as error:
            raise self._refusal(error.status_code, error.body, _retry_after(error.response.headers)) from error
        except (sdk.APIConnectionError, httpx2.TransportError, aiohttp.ClientError, TimeoutError) as error:
            raise self._silence(error) from error
        except sdk.APIError as error:
            raise self._refusal(200, error.body) from error
        except StreamError as error:
            raise self._refusal(200, error.args[0]) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"{self._who} answered in a form that is not understood ({error!r})."
            raise ModelError(cause, f"Check {self._url}.", "bad_answer") from error

    def broken_off(self) -> ModelError:
        return ModelError(f"{self._who} broke off its answer.", f"Try again, or check {self._url}.", "connection_error")

    def unauthorised(self, problem: str = "refused the key") -> ModelError:
        return ModelError(f"{self._who} {problem}.", f"Check {self._key}.")

    def _silence(self, error: BaseException) -> ModelError:
        """The SDKs report some refused connections as time-outs, so the underlying cause decides."""
        import aiohttp

        causes = [error]
        while earlier := causes[-1].__cause__:
            causes.append(earlier)
        if type(error) is TimeoutError or any(isinstance(cause, aiohttp.SocketTimeoutError) for cause in causes):
            advice = f"Check {self._url}, or raise LLM_TIMEOUT."
            return ModelError(f"{self._who} did not answer in time.", advice, "timeout")
        advice = f"Check that it is running, and that {self._url} is right."
        return ModelError(f"{self._who} cannot be reached, or dropped the connection.", advice, "connection_error")

    def _refusal(self, status: int, body: object, retry_after: float = 0) -> ModelError:
        """`status` is 200 for an error that arrived within a stream."""
        complaint = str(body)
        if status == 401 or _WRONG_KEY.search(complaint):  # Providers quote the key in this message.
            return self.unauthorised()
        text = one_line(storable(_message(body))).removeprefix(f"{status}: ")
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        cause = f"{self._who} answered {status if status != 200 else 'with an error'}: {text[:300].rstrip('.')}."
        reason = _reason(status, complaint)
        too_long = _PROMPT_TOO_LONG.search(complaint) and not ANSWER_TOO_LONG.search(complaint)
        # OpenAI's 429 for a request that is by itself over the account's tokens a minute would never pass.
        if status == 413 or "Request too large for" in complaint or (too_long and reason != "rate_limited"):
            return PromptTooLongError(cause, "Shorten the message, or use a model with a larger window.")
        if delay := _RETRY_DELAY.search(complaint):
            retry_after = int(delay[1]) + 1  # It is rounded down.
        if reason in ("rate_limited", "server_error"):
            advice = f"Try again in {retry_after:,.0f} seconds." if retry_after >= 1 else "Try again later."
        elif reason == "bad_request":
            advice = "Check the model's name, and that it takes what was sent."
        else:
            advice = f"Check the model's name (DEFAULT_MODEL, or the bot's), {self._url} and {self._key}."
        return ModelError(cause, advice, reason, retry_after=retry_after, complaint=complaint)


def _reason(status: int, complaint: str) -> Reason:
    if status == 402 or "insufficient_quota" in complaint:  # Waiting does not mend an empty account.
        return "bad_request"
    if status == 429 or (status == 200 and _RATE_LIMITED.search(complaint)):
        return "rate_limited"
    if status in (200, 408, 409, 424) or status >= 500:
        return "bad_request" if _WRAPPED_REFUSAL.search(complaint) else "server_error"
    return "bad_request" if status in (400, 415, 422) else "set_up"


def _message(body: object) -> str:
    match body:
        case [first, *_]:
            return _message(first)
        case {"metadata": {"raw": inner}} | {"error": inner} | {"message": inner} | {"detail": inner} if inner:
            return _message(inner)  # OpenRouter has the real provider's words under `raw`.
    return str(body)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, from milliseconds, seconds or a date."""
    given = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return 0
