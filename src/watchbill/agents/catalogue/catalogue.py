"""Every definition, by kind and id. A broken one is reported, and harms only itself.

A file of the user's beats a stored definition, which beats one that ships with watchbill.
"""

import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar, cast

from watchbill.agents.catalogue.folder import ConfigFolder, Reading
from watchbill.agents.catalogue.hider import Hider, hidden_in_logs
from watchbill.agents.catalogue.item import Item, SourceType, validated
from watchbill.agents.catalogue.kinds import KINDS
from watchbill.agents.settings import Settings
from watchbill.base.errors import ConflictError, NotFoundError, WatchbillError
from watchbill.base.text import did_you_mean, one_line

if TYPE_CHECKING:
    from watchbill.agents.catalogue.store import Store, Stored
    from watchbill.agents.database.connection import Database
    from watchbill.agents.database.notices import Notices

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Item)

_RECHECK_SECONDS = 1
_FROM_FILES = ("file", "integration")


class Catalogue:
    """Made from the settings alone it knows the files. While `connected`, it knows the database too."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = ConfigFolder(settings, KINDS)
        self._stored: Stored = {}
        self._store: Store | None = None
        self._checked = float("-inf")
        self._reported: set[str] | None = None
        self._items: dict[type[Item], dict[str, Item]] = {}
        self._broken: dict[type[Item], dict[str, WatchbillError]] = {}
        self._ever_secret: set[str] = set()
        self._hider = Hider(settings.secrets)

    @asynccontextmanager
    async def connected(self, database: "Database", notices: "Notices") -> AsyncIterator[None]:
        """Follow other processes' changes."""
        from watchbill.agents.catalogue.store import CHANGED, Store  # `check` has no use for the database's driver.

        self._store = Store(database, self._settings, KINDS)
        with hidden_in_logs(self.hide_secrets):
            async with notices.following(CHANGED, self._load):
                yield

    def log_problems(self) -> None:
        """Log each error and warning once, now and as new ones appear."""
        self._reported = set()
        self._report()

    def all(self, kind: type[T]) -> Mapping[str, T]:
        """The same object for as long as nothing changes, so what is derived from it can be cached by identity."""
        self.refresh()
        return cast("Mapping[str, T]", self._items.get(kind, {}))

    def get(self, kind: type[T], item_id: str) -> T:
        if item_id not in self.all(kind):
            self.refresh(force=True)
        if item := self.all(kind).get(item_id):
            return item
        broken = self._broken[kind]
        hint = did_you_mean(item_id, list(self.all(kind)))
        # A file too broken to tell its id may be the one that was meant.
        if problem := broken.get(item_id) or (None if hint else next(iter(broken.values()), None)):
            raise NotFoundError(f"The {kind.noun} {item_id!r} is not loaded. {problem.cause}", problem.next_step)
        known = one_line(", ".join(self.all(kind)), 200)
        choice = f"Add it, or choose among {known}." if known else f"No {kind.noun} has been added."
        raise NotFoundError(f"There is no {kind.noun} {item_id!r}.", hint or choice)

    def errors(self) -> list[WatchbillError]:
        self.refresh()
        return [error for broken in self._broken.values() for error in broken.values()]

    def warnings(self) -> list[str]:
        self.refresh()
        return [warning for reading in self._folder.readings for warning in reading.source.warnings]

    def remarks(self) -> list[str]:
        self.refresh()
        return [remark for reading in self._folder.readings for remark in reading.source.remarks]

    def hide_secrets(self, text: str) -> str:
        return self._hider.hide(text)

    @property
    def secrets(self) -> list[str]:
        """The values that must reach no prompt, log or trace, in each known form, longest first."""
        return self._hider.forms

    async def create(self, kind: type[T], fields: Mapping[str, Any], source_type: SourceType = "manual") -> T:
        item = _validated(kind, fields, source_type)
        taken = self.all(kind).get(item.id)
        if (taken and taken.source_type != "system") or not await self._connected_store.add(item):
            raise ConflictError(f"The {kind.noun} {item.id!r} already exists.", "Change it, or choose another id.")
        await self._load()
        return item

    async def update(self, kind: type[T], item_id: str, fields: Mapping[str, Any]) -> T:
        """Change the given fields. Changing one that ships with watchbill stores a copy in its place."""

        def changed(old: T) -> T:
            merged = old.model_dump(by_alias=True, exclude_unset=True) | dict(fields)
            return _validated(kind, merged, "tool" if old.source_type == "tool" else "manual", id=item_id)

        item = await self._connected_store.change(self._changeable(kind, item_id), changed)
        await self._load()
        return item

    async def delete(self, kind: type[Item], item_id: str) -> None:
        if (kind, item_id) not in self._stored and self._changeable(kind, item_id):
            raise ConflictError(f"The {kind.noun} {item_id!r} ships with watchbill, and cannot be deleted.")
        await self._connected_store.delete(kind, item_id)
        await self._load()

    def refresh(self, *, force: bool = False) -> None:
        """Files are looked at on use, at most once a second, so an idle server does nothing."""
        if force or time.monotonic() - self._checked > _RECHECK_SECONDS:
            self._checked = time.monotonic()
            if self._folder.refresh():
                self._merge()

    def _changeable(self, kind: type[T], item_id: str) -> T:
        item = self.get(kind, item_id)
        if item.source_type in _FROM_FILES:
            raise ConflictError(f"The {kind.noun} {item_id!r} comes from a file.", f"Change {item.source_path}.")
        return item

    @property
    def _connected_store(self) -> "Store":
        assert self._store, "definitions can be changed only while the catalogue is connected"
        return self._store

    async def _load(self) -> None:
        self._stored = await self._connected_store.load()
        self._folder.refresh()
        self._merge()

    def _merge(self) -> None:
        entries: dict[type[Item], dict[str, Item | WatchbillError]] = defaultdict(dict)
        readings = self._folder.readings
        for reading in readings:
            if reading.source.source_type == "system":
                _enter(entries[reading.kind], reading)
        for (kind, item_id), stored in self._stored.items():
            entries[kind][item_id] = stored
        for reading in readings:
            if reading.source.source_type != "system":
                _enter(entries[reading.kind], reading)
        for kind in KINDS:
            items = {key: entry for key, entry in entries[kind].items() if isinstance(entry, Item)}
            self._broken[kind] = {key: entry for key, entry in entries[kind].items() if not isinstance(entry, Item)}
            if items != self._items.get(kind):
                self._items[kind] = items
        values = [value for items in self._items.values() for item in items.values() for value in item.secret_values()]
        # A turn in progress may still hold one that was replaced.
        if new := set(filter(None, values + self._settings.secrets)) - self._ever_secret:
            self._ever_secret |= new
            self._hider = Hider(self._ever_secret)
        self._report()

    def _report(self) -> None:
        if self._reported is not None:
            now = {f"error: {error}" for error in self.errors()} | set(self.warnings())
            for problem in sorted(now - self._reported):
                log.warning("%s", problem)
            self._reported = now


def _enter(entries: dict[str, Item | WatchbillError], reading: Reading) -> None:
    def is_users(item_id: str) -> bool:
        earlier = entries.get(item_id)
        return isinstance(earlier, Item) and earlier.source_type == reading.source.source_type == "file"

    path = reading.source.path
    if reading.error:
        name = reading.kind.default_id(reading.source)
        entries[str(path) if is_users(name) or isinstance(entries.get(name), WatchbillError) else name] = reading.error
    for item in reading.items:
        if is_users(item.id) and not item.later_wins:
            entries[str(path)] = WatchbillError(f"{path}: another file has the id {item.id!r}.", "Give each its own.")
        else:
            entries[item.id] = item


def _validated(kind: type[T], fields: Mapping[str, Any], source_type: SourceType, **fixed: str) -> T:
    shown_only = [f"has_{name}" for name in kind.secret_fields]
    given = {key.lower(): value for key, value in fields.items() if key not in shown_only}
    return validated(kind, given | fixed | {"source_type": source_type, "source_path": None}, kind.noun)
