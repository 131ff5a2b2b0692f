"""This node: its pulled models, the built-in embedder and its attached servers."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from msgspec.structs import replace

from watchbill.base import embedder
from watchbill.base.errors import WatchbillError
from watchbill.fleet.errors import UnknownModelError
from watchbill.fleet.models.store import PulledModel, find_pulled, pulled_models
from watchbill.fleet.placement.picture import Node, Offer
from watchbill.fleet.profile import Profile
from watchbill.fleet.records import slug
from watchbill.fleet.registry.catalogue import find_entry
from watchbill.fleet.registry.experience import Experience, ExperienceKey, read_experience
from watchbill.fleet.runtimes import embeddings
from watchbill.fleet.runtimes.attached import AttachedServers
from watchbill.fleet.runtimes.attachments import AttachedModel, Attachment
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.runtimes.engines import Engines, shape_of
from watchbill.fleet.runtimes.upstream import Answer, Connections
from watchbill.fleet.settings import Settings

log = logging.getLogger(__name__)


class LocalNode:
    def __init__(self, settings: Settings, profile: Profile, http: Connections) -> None:
        self.settings = settings
        self.profile = profile
        self.engines = Engines(settings, profile, http)
        self.attached = AttachedServers(settings, http)
        self._experience: dict[ExperienceKey, Experience] = {}
        self._passed_on: Counter[tuple[str, str]] = Counter()

    def node(self, model: str | None = None, *, only_pulled: bool = False) -> Node:
        """Its part of the picture. Naming a model spares a request the reading of every other."""
        pulled = pulled_models() if model is None else filter(None, [find_pulled(model)])
        offers = [*map(self._pulled_offer, pulled), *([] if only_pulled else [self._embedder_offer()])]
        for server in [] if only_pulled else self.attached.known():
            offers += [self._attached_offer(server, one) for one in server.models if one.id.startswith(model or "")]
        return Node(
            key_id=self.profile.key_id,
            name=self.settings.name,
            state="busy" if self.engines.requests.total() or self._passed_on.total() else "ready",
            last_seen_at=datetime.now(UTC),
            profile=self.profile,
            usd_per_hour=self.settings.usd_per_hour,
            context_limit=self.settings.context,
            parallel=self.settings.parallel,
            memory_used_bytes=self.engines.memory_used(),
            offers=[self._with_experience(offer) for offer in offers],
        )

    async def recall(self) -> None:
        """Read again what was measured. A damaged corpus must not stop the serving: `doctor` reports it."""
        try:
            self._experience = await asyncio.to_thread(read_experience, self.profile.key_id)
        except WatchbillError as error:
            log.warning("%s", error.cause)

    @asynccontextmanager
    async def open(self, offer: Offer, call: Call) -> AsyncIterator[Answer | bytes]:
        """A server's response, or the whole of the embedder's."""
        if offer.server:
            self._passed_on[offer.server, offer.model] += 1
            try:
                async with self.attached.open(offer, call) as response:
                    yield response
            finally:
                self._passed_on[offer.server, offer.model] -= 1
        elif offer.runtime == embeddings.RUNTIME:
            yield await embeddings.embed(call)
        elif model := find_pulled(offer.model):
            async with self.engines.open(model, call) as response:
                yield response
        else:
            raise UnknownModelError(f"{offer.model} has just been removed.")

    def _pulled_offer(self, model: PulledModel) -> Offer:
        entry = find_entry(model.id)
        offer = Offer(
            model=model.id,
            catalogue_id=entry.variant.id if entry else None,
            kind=model.kind,
            runtime="llama-cpp",
            system_id=self.profile.system_id,
            quantisation=model.quantisation,
            context_window=model.context_window(self.settings.context),
            shape=shape_of(model, entry.variant.active_share if entry else 1),
            state="cold",
            requests=self.engines.requests[model.id],
        )
        if engine := self.engines.running().get(model.id):
            state = "loading" if engine.load_seconds is None else "loaded"
            return replace(offer, state=state, slots=engine.slots, memory_bytes=engine.memory_bytes)
        return offer

    def _embedder_offer(self) -> Offer:
        return Offer(
            model=embedder.MODEL_ID,
            kind="embedding",
            runtime=embeddings.RUNTIME,
            system_id=self.profile.system_id,
            context_window=embedder.WINDOW,
        )

    def _attached_offer(self, server: Attachment, model: AttachedModel) -> Offer:
        """A server on another machine runs on hardware that we cannot see."""
        return Offer(
            model=model.id,
            runtime=server.runtime,
            system_id=self.profile.system_id if server.is_on_this_machine else slug(f"attached {server.name}"),
            server=server.name,
            context_window=model.context_window,
            requests=self._passed_on[server.name, model.id],
            answers=server.name not in self.attached.silent,
        )

    def _with_experience(self, offer: Offer) -> Offer:
        seen = self._experience.get((offer.system_id, offer.subject, offer.runtime))
        return replace(offer, experience=seen) if seen else offer
