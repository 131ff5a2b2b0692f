"""Every model that the fleet has or could pull."""

from typing import Literal

import msgspec

from watchbill.fleet.catalogue import catalogue
from watchbill.fleet.models.store import pulled_models
from watchbill.fleet.profile import memory_limit
from watchbill.fleet.runtimes.attachments import read_attachments
from watchbill.fleet.settings import load_settings


class ListedModel(msgspec.Struct, frozen=True):
    id: str
    state: Literal["pulled", "attached", "available"]
    catalogue_id: str | None = None
    server: str | None = None
    size_bytes: int | None = None
    """On disk once pulled, and before that the download's."""
    context_window: int | None = None
    fits: bool | None = None
    """Whether the catalogue's working set is within this machine's memory limit."""


def list_models() -> list[ListedModel]:
    """Pulled models, then those of attached servers, then the rest of the catalogue. No server is asked."""
    memory, context_limit = memory_limit(), load_settings().context_limit
    available = {
        variant.repo.lower(): ListedModel(
            variant.repo,
            "available",
            catalogue_id=variant.id,
            size_bytes=variant.download.value,
            fits=variant.working_set.value <= memory,
        )
        for variant in catalogue().values()
    }
    pulled = [
        msgspec.structs.replace(
            available.pop(model.id.lower(), ListedModel(model.id, "pulled")),
            state="pulled",
            size_bytes=model.size_bytes,
            context_window=model.context_window(context_limit),
        )
        for model in pulled_models()
    ]
    attached = [
        ListedModel(model.id, "attached", server=server.name, context_window=model.context_window)
        for server in read_attachments()
        for model in server.models
    ]
    return [*pulled, *attached, *available.values()]
