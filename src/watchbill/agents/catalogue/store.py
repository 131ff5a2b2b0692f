"""Definitions that were made through the API or by a tool, with their secrets encrypted."""

import base64
import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Jsonb
from pydantic import ValidationError

from watchbill.agents.catalogue.item import Item
from watchbill.agents.database.connection import Database
from watchbill.agents.database.notices import notify
from watchbill.agents.settings import Settings
from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import stored_key
from watchbill.base.home import home
from watchbill.base.text import storable_json

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

CHANGED = "definitions"

_SAVE = f"""
INSERT INTO definitions (kind, id, body) VALUES (%(kind)s, %(id)s, %(body)s)
ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body, updated_at = now() WHERE %(replace)s
RETURNING {notify(CHANGED)}
"""

Stored = dict[tuple[type[Item], str], Item | WatchbillError]


class WrongKeyError(WatchbillError):
    """A stored secret cannot be decrypted."""


class Store:
    def __init__(self, database: Database, settings: Settings, kinds: list[type[Item]]) -> None:
        self._database = database
        self._settings = settings
        self._kinds = {kind.kind: kind for kind in kinds}

    async def load(self) -> Stored:
        rows = await self._database.rows("SELECT kind, id, body FROM definitions ORDER BY created_at")
        return {(kind, id): self._item(kind, id, body) for name, id, body in rows if (kind := self._kinds.get(name))}

    async def save(self, item: Item, *, replace: bool) -> bool:
        """False if it exists, and is not to be replaced."""
        body = storable_json(item.model_dump(mode="json", by_alias=True, exclude_unset=True))
        for name in item.secret_fields:
            if body.get(name):
                body[name] = self._cipher.encrypt(body[name].encode()).decode()
        values = {"kind": item.kind, "id": item.id, "body": Jsonb(body), "replace": replace}
        return bool(await self._database.rows(_SAVE, values))

    async def delete(self, kind: type[Item], item_id: str) -> None:
        statement = f"DELETE FROM definitions WHERE kind = %(kind)s AND id = %(id)s RETURNING {notify(CHANGED)}"
        await self._database.rows(statement, {"kind": kind.kind, "id": item_id})

    def _item(self, kind: type[Item], item_id: str, body: dict[str, Any]) -> Item | WatchbillError:
        from cryptography.fernet import InvalidToken

        try:
            clear = {name: self._cipher.decrypt(body[name]).decode() for name in kind.secret_fields if body.get(name)}
            return kind.model_validate(body | clear)
        except InvalidToken:
            return WrongKeyError(
                f"The {kind.noun} {item_id!r} was encrypted with another key.",
                "Set ENCRYPTION_KEY to the key that stored it, or delete it and add it again.",
            )
        except ValidationError:
            return LaterReleaseError(f"The {kind.noun} {item_id!r}")

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        key = self._settings.encryption_key or stored_key(home() / "encryption.key")
        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))
