"""Who may call the server."""

import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from watchbill.coord.errors import InvalidError
from watchbill.coord.passports import (
    Passport,
    Roster,
    default_passport_path,
    ensure_passport,
    identity_folder,
    read_passports,
)

REREAD_S = 2


class Identity(NamedTuple):
    passport_id: str
    """The name that the caller gave."""
    agent_id: str | None = None
    """Who that is, where the name is an alias."""


Resolver = Callable[[str], Identity | Awaitable[Identity | None] | None]
"""Gives the identity behind a passport header, or `None` to refuse the request."""


class BoundPassports:
    """The resolver of `serve`: passport files, each with an alias perhaps, and folders of more.

    With no file it is the default passport, and with no folder either, that and the user's other agents.
    """

    def __init__(
        self,
        paths: Sequence[Path] = (),
        aliases: Sequence[str] = (),
        folders: Sequence[Path] = (),
        *,
        watch: bool = True,
    ) -> None:
        if not paths:
            paths, folders = [default_passport_path()], folders or [identity_folder() / "agents"]
        if len(aliases) > len(paths):
            raise InvalidError("There are more --passport-id than --passport.", "Each is an alias of one passport.")
        self._fixed = {path: ensure_passport(path=path) for path in paths}
        self._aliases = dict(zip(paths, aliases, strict=False))
        self._folders = folders
        self._watch = watch
        self._read()

    def __call__(self, passport_id: str) -> Identity | None:
        if self._watch and not self._roster.find(passport_id):
            self._read()  # A passport that was made a moment ago.
        passport = self.roster().find(passport_id)
        return Identity(passport_id, passport.agent_id) if passport else None

    def roster(self) -> Roster:
        if self._watch and time.monotonic() - self._read_at >= REREAD_S:
            self._read()
        return self._roster

    def identities(self) -> list[dict[str, str]]:
        """As `serve --json` announces them."""
        return [
            {"passportId": self._aliases.get(path, passport.agent_id), "agentId": passport.agent_id, "path": str(path)}
            for path, passport in self._files.items()
        ]

    def _read(self) -> None:
        found = read_passports(path for folder in self._folders for path in sorted(folder.glob("*.json")))
        self._files: dict[Path, Passport] = self._fixed | found
        self._roster = Roster(self._files.values(), {alias: self._fixed[path] for path, alias in self._aliases.items()})
        self._read_at = time.monotonic()
