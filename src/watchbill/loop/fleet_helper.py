"""The fleet as the grader's model, behind `--summarize`, `--resolve-entities` and `--route`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from watchbill import fleet
from watchbill.base.errors import NotFoundError, WatchbillError

_CONTRACTS = {1}
"""The versions of the fleet's `inference` contract that this speaks."""
_REPLY_TOKENS = 80
_DOCTOR_SECONDS = 0.3
_ESTIMATE_SECONDS = 5
_REPLY_SECONDS = 300


class FleetHelper:
    """Making one finds the fleet, or says why it is not available. It starts no fleet, and pulls no model."""

    def __init__(self, flag: str, tell: Callable[[str], None]) -> None:
        self._flag = flag
        self._tell = tell
        self._model: str | None = None
        self._contract = asyncio.run(self._agree())

    def announce(self, prompts: list[str]) -> str:
        estimates = asyncio.run(self._estimate(prompts))
        self._model = estimates[0].model
        tokens = sum(one.prompt_tokens + one.max_completion_tokens for one in estimates)
        if any(one.cost_usd is None for one in estimates):
            cost = "unknown, as its server has not been timed yet"
        else:
            seconds = sum(one.seconds or 0 for one in estimates)
            cost = f"${sum(one.cost_usd or 0 for one in estimates):.6f} and {seconds:.0f} s"
        calls = f"{len(prompts)} call{'s' * (len(prompts) > 1)} to {self._model} on {estimates[0].node}"
        self._tell(f"Estimated cost: {cost}. {calls}, up to {tokens:,} tokens, redacted (contract {self._contract}).")
        return self._model

    def complete(self, prompt: str) -> str:
        try:
            return asyncio.run(asyncio.wait_for(fleet.run_text(self._run(prompt)), _REPLY_SECONDS)).text
        except TimeoutError:
            raise WatchbillError(f"Nothing came in {_REPLY_SECONDS} seconds.") from None

    async def _agree(self) -> int:
        try:
            health = await fleet.fleet_health()
        except NotFoundError as error:
            raise self._unavailable(error.cause, await _doctors_advice() or error.next_step) from None
        except WatchbillError as error:
            raise self._unavailable(error.cause, "Restart it, or see `watchbill fleet doctor`.") from None
        theirs = health.contracts.get("inference", [])
        if not (common := _CONTRACTS.intersection(theirs)):
            cause = f"The fleet ({health.product} {health.version}) speaks the inference contracts {theirs}"
            raise self._unavailable(f"{cause}, and this grader {sorted(_CONTRACTS)}.", "Run one release of both.")
        return max(common)

    async def _estimate(self, prompts: list[str]) -> "list[fleet.Estimate]":
        try:
            return [await asyncio.wait_for(fleet.estimate_text(self._run(one)), _ESTIMATE_SECONDS) for one in prompts]
        except TimeoutError:
            raise self._unavailable("The fleet gives no estimate.", "See `watchbill fleet doctor`.") from None
        except WatchbillError as error:
            raise self._unavailable(error.cause, error.next_step) from None

    def _run(self, prompt: str) -> "fleet.TextRun":
        return fleet.TextRun(prompt, self._model, _REPLY_TOKENS)

    def _unavailable(self, cause: str, next_step: str) -> WatchbillError:
        return WatchbillError(f"{self._flag} is not available. {cause}", f"{next_step} Or leave the flag out.")


async def _doctors_advice() -> str:
    """Where nothing listens, `fleet doctor` may know why starting a fleet would not be enough."""
    with suppress(TimeoutError):
        for check in (await asyncio.wait_for(fleet.diagnose_fleet(), _DOCTOR_SECONDS)).checks:
            if check.status == "failed" or (check.name, check.status) == ("models", "warning"):
                return f"{check.detail} {check.next_step} Then start `watchbill fleet serve`."
    return ""
