"""What the configured integrations have registered. One that lacks a required setting is never run for this."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeVar

from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.integrations.code import Code, Part
from watchbill.agents.integrations.dispatchers import Dispatcher, RegisteredDispatcher
from watchbill.agents.integrations.hooks import Hook, IntegrationMeta
from watchbill.base.errors import WatchbillError

log = logging.getLogger(__name__)

T = TypeVar("T")


class Configured:
    def __init__(self, known: Mapping[str, Integration], code: Code) -> None:
        self.known = known
        self._code = code
        self.integrations = [one for one in known.values() if not one.missing]
        self.hooks: dict[str, list[Callable[..., object]]] = defaultdict(list)
        for hook in self._registered("hooks", Hook):
            self.hooks[hook.event].append(hook.function)
        self._claims = {one.client_id_prefix: one.id for one in self.integrations if one.binding} | {
            meta.client_id_prefix: meta.integration_type for meta in self._registered("hooks", IntegrationMeta)
        }

    def claimant(self, client_id: str) -> str | None:
        """The dispatch type that claims the longest prefix of this client id."""
        return self._claims.get(max(filter(client_id.startswith, self._claims), key=len, default=""))

    def dispatcher(self, dispatch_type: str) -> Dispatcher | None:
        """The integration of that name is asked first, configured or not, so that it can say what it lacks."""
        named = self.known.get(dispatch_type)
        own = self._code.registered(named, "dispatcher", RegisteredDispatcher) if named else []
        return dict(own or self._registered("dispatcher", RegisteredDispatcher)).get(dispatch_type)

    def _registered(self, part: Part, kind: type[T]) -> list[T]:
        """A broken integration harms only itself."""
        found: list[T] = []
        for integration in self.integrations:
            try:
                found += self._code.registered(integration, part, kind)
            except WatchbillError as error:
                log.warning("%s", error)
        return found
