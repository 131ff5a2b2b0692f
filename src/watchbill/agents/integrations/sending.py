"""Finding where a result goes, and handing it to that dispatcher."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import NAMESPACE_URL, UUID, uuid5

from watchbill.agents.channels import Channel
from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.integrations.configured import Configured
from watchbill.agents.integrations.dispatchers import Config, Delivery, Dispatcher
from watchbill.agents.turns.once import KnownTurn
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.errors import UsageError, WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

Send = Callable[[Dispatcher, Delivery], Awaitable[object]]


async def send(runtime: "Runtime", configured: Configured, delivery: Delivery, through: Send) -> None:
    """Try every destination, and then raise if any failed. A type that nothing serves is stored only."""
    failures = []
    for dispatch_type, config in await _destinations(runtime, configured, delivery):
        try:
            dispatcher = _Internal(runtime) if dispatch_type == "internal" else configured.dispatcher(dispatch_type)
            placed = replace(delivery, dispatch_type=dispatch_type, dispatch_config=config)
            if dispatcher and await through(dispatcher, placed) is False:
                raise WatchbillError("Its dispatcher refused it.")
        except DatabaseError:
            raise
        except Exception as error:
            reason = error.one_line if isinstance(error, WatchbillError) else f"{type(error).__name__}: {error}"
            failures.append(f"The delivery to {dispatch_type} failed. {' '.join(reason.split())}")
    if failures:
        raise WatchbillError(runtime.catalogue.hide_secrets(" ".join(failures)))


def own_integration(configured: Configured, channel: Channel) -> str | None:
    """None shows, without a statement, that the channel has no bindings either."""
    return channel.config.integration or configured.claimant(channel.client_id or "")


async def _destinations(runtime: "Runtime", configured: Configured, delivery: Delivery) -> list[tuple[str, Config]]:
    named = delivery.dispatch_type
    if named == "none":
        return []
    if named and delivery.dispatch_config:
        return [(named, delivery.dispatch_config)]
    channel = await runtime.channels.find(channel_id=delivery.channel_id) if delivery.channel_id else None
    own = await _of_channel(runtime, configured, channel) if channel else []
    return ([place for place in own if place[0] == named] or [(named, {})]) if named else own


async def _of_channel(runtime: "Runtime", configured: Configured, channel: Channel) -> list[tuple[str, Config]]:
    if not (own := own_integration(configured, channel)):
        return []
    bindings = await runtime.channels.bindings(channel.id)
    places = {one.client_id: (one.integration_type, one.dispatch_config) for one in bindings}
    claimant = configured.claimant(channel.client_id or "")
    if channel.config.dispatch_config or claimant or not places:
        places.setdefault(channel.client_id or "", (claimant or own, channel.config.dispatch_config))
    return [(name, {"client_id": client_id} | (config or {})) for client_id, (name, config) in places.items()]


class _Internal:
    """Puts a result into a session, as a user message that the bot sees with its next turn."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    async def deliver(self, task: Delivery, result: str) -> None:
        try:
            session_id = UUID(str((task.dispatch_config or {}).get("session_id")))
        except ValueError:
            raise UsageError("dispatch_config.session_id is not a session's id.") from None
        runtime = self._runtime
        channel = await runtime.channels.channel_of(session_id)
        metadata = {"source": "task", "task_id": task.id}
        request = runtime.placed(TurnRequest(result, channel.bot_id, metadata=metadata, passive=True, unattended=True))
        turn_id = uuid5(NAMESPACE_URL, f"watchbill:internal:{task.id}:{result}")  # A retried task has another.
        await KnownTurn(runtime, turn_id, await runtime.channels.session(channel, session_id), request).begin()

    async def post_message(self, dispatch_config: Config, text: str, **options: Any) -> bool:
        return True
