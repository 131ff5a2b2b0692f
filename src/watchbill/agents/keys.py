"""Stored API keys. Only a key's hash is kept, so it can be shown once, when it is made."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import uuid4

from pydantic import AfterValidator, Field

from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.values import Folded, Listed

if TYPE_CHECKING:
    from watchbill.agents.catalogue.catalogue import Catalogue

Scope = Literal["chat", "admin"]
"""`admin` covers `chat`."""
Scopes = Annotated[tuple[Annotated[Scope, Folded], ...], Listed, Field(min_length=1)]
Moment = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]

_PREFIX = "ask_"


class ApiKey(Item, frozen=True):
    kind = "api_keys"
    noun = "API key"

    name: str
    scopes: Scopes = ("chat",)
    expires_at: Moment | None = None
    is_active: bool = True
    created_at: Moment
    key_prefix: str
    key_hash: str

    def public(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"key_hash", "source_type", "source_path"})


async def create_key(catalogue: "Catalogue", fields: Mapping[str, Any]) -> tuple[ApiKey, str]:
    """The record, and the key itself."""
    key = _PREFIX + secrets.token_hex(24)
    made = {"id": str(uuid4()), "created_at": datetime.now(UTC), "key_prefix": key[:12], "key_hash": _hash(key)}
    return await catalogue.create(ApiKey, dict(fields) | made), key


def live_key(catalogue: "Catalogue", key: str) -> ApiKey | None:
    """Its record, unless it is unknown, switched off or expired."""
    digest = _hash(key)
    found = next((record for record in catalogue.all(ApiKey).values() if record.key_hash == digest), None)
    if found and found.is_active and not (found.expires_at and found.expires_at <= datetime.now(UTC)):
        return found
    return None


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
