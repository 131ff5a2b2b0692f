"""Definitions that were made through the API or by a tool, with their secrets encrypted."""

import base64
import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from psycopg.types.json import Jsonb
from pydantic import ValidationError

from watchbill.agents.catalogue.item import Item
from watchbill.agents.database.connection import Database
from watchbill.agents.database.notices import notify
from watchbill.agents.settings import Settings
from watchbill.base.errors import LaterReleaseError, NotFoundError, WatchbillError
from watchbill.base.files import stored_key
from watchbill.base.home import home
from watchbill.base.text import storable_json

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

T = TypeVar("T", bound=Item)

CHANGED = "definitions"

_SAVE = f"""
INSERT INTO definitions (kind, id, body) VALUES (%(kind)s, %(id)s, %(body)s)
ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body, updated_at = now() WHERE %(replace)s
RETURNING {notify(CHANGED)}
"""
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(%(kind)s), hashtext(%(id)s))"  # A built-in one has no row yet.
_BODY = "SELECT body FROM definitions WHERE kind = %(kind)s AND id = %(id)s FOR UPDATE"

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

    async def add(self, item: Item) -> bool:
        """False if it exists."""
        return bool(await self._database.rows(_SAVE, self._row(item) | {"replace": False}))

    async def change(self, known: T, changed: Callable[[T], T]) -> T:
        """Changes take turns, and each starts from what is stored, which may be newer than what this process knows."""
        key = {"kind": known.kind, "id": known.id}
        async with self._database.transaction() as connection:
            await connection.execute(_LOCK, key)
            row = await (await connection.execute(_BODY, key)).fetchone()
            if not row and known.source_type != "system":
                raise NotFoundError(f"The {known.noun} {known.id!r} has just been deleted.")
            if isinstance(stored := self._item(type(known), known.id, row[0]) if row else known, WatchbillError):
                raise stored
            item = changed(stored)
            await connection.execute(_SAVE, self._row(item) | {"replace": True})
        return item

    async def delete(self, kind: type[Item], item_id: str) -> None:
        statement = f"DELETE FROM definitions WHERE kind = %(kind)s AND id = %(id)s RETURNING {notify(CHANGED)}"
        await self._database.rows(statement, {"kind": kind.kind, "id": item_id})

    def _row(self, item: Item) -> dict[str, object]:
        body = storable_json(item.model_dump(mode="json", by_alias=True, exclude_unset=True))
        for name in item.secret_fields:
            if body.get(name):
                body[name] = self._cipher.encrypt(body[name].encode()).decode()
        return {"kind": item.kind, "id": item.id, "body": Jsonb(body)}

    def _item(self, kind: type[T], item_id: str, body: dict[str, Any]) -> T | WatchbillError:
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
