"""The server, as an integration's router and listener see it."""

import logging
from typing import TYPE_CHECKING, Annotated
from uuid import NAMESPACE_URL, UUID, uuid5

from fastapi import Depends, Request

from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.integrations.dispatchers import Config
from watchbill.agents.turns.once import KnownTurn
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.text import storable

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

log = logging.getLogger(__name__)


class SenderRefusedError(WatchbillError):
    http_status = 403


class Host:
    """The allow-list is checked here, so that no integration can forget to."""

    def __init__(self, runtime: "Runtime", integration: Integration) -> None:
        self._runtime = runtime
        self._integration = integration

    def setting(self, key: str, default: str = "") -> str:
        return self._integration.setting(key, default)

    async def receive(
        self,
        text: str,
        *,
        event_id: str,
        sender: str,
        conversation: str,
        reply_to: Config | None = None,
        unattended: bool = False,
    ) -> KnownTurn:
        """Have the conversation's bot answer, once for each `event_id`. The message is stored when this returns.

        The reply goes to this integration's dispatcher, with `reply_to` in its config. `unattended` says that a program
        sent the message, and puts the turn under the caps of unattended work.
        """
        self._admit(sender)
        runtime, name = self._runtime, self._integration.id
        client_id = storable(f"{self._integration.client_id_prefix}{conversation}")
        channel = await runtime.channels.find(client_id=client_id)
        request = TurnRequest(
            storable(text),
            channel.bot_id if channel else self.setting(self._integration.own_key("BOT"), "default"),
            metadata={"source": name, "sender_id": sender, "sender_display_name": sender},
            unattended=unattended,
            dispatch_type=name,
            dispatch_config={"client_id": client_id} | (reply_to or {}),
            dispatch_reply=True,
        )
        request.validate()
        request = runtime.placed(request)
        channel = channel or await runtime.channels.open(request.bot_id, client_id=client_id)
        turn_id = uuid5(NAMESPACE_URL, storable(f"watchbill:{name}:{event_id}"))
        turn = KnownTurn(runtime, turn_id, await runtime.channels.session(channel), request)
        await turn.begin()
        return turn

    async def decide(self, approval_id: str, *, approved: bool, sender: str) -> None:
        """Answer what `request_approval` asked. Raises `ConflictError` if someone already has."""
        self._admit(sender)
        by = f"{self._integration.id}:{sender}"
        if approval_id.startswith("workflow:"):
            await self._runtime.workflows.decide(approval_id, approved, by)
            return
        try:
            key = UUID(approval_id)
        except ValueError:
            raise UsageError(f"{approval_id!r} is not an approval's id.") from None
        await self._runtime.approvals.decide(key, approved=approved, decided_by=by)

    def _admit(self, sender: str) -> None:
        key = self._integration.own_key("ALLOWED_SENDERS")
        if sender.casefold() not in self.setting(key).casefold().replace(",", " ").split():
            refusal = SenderRefusedError(f"The sender {sender!r} is not allowed.", f"Add it to the setting {key}.")
            log.warning("%s", refusal.one_line)
            raise refusal


def _host(request: Request) -> Host:
    host: Host = request.app.state.host
    return host


Hosted = Annotated[Host, Depends(_host)]
"""The host, as a parameter of a route in `router.py`."""
