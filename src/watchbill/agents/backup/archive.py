"""The archive's format: a gzipped tar of a manifest, a dump, and one folder for each of `roots`."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from watchbill.agents.settings import Settings
from watchbill.base.home import home

FORMAT = "watchbill-backup"
VERSION = 1
MANIFEST = "manifest.json"
DUMP = "database.dump"


class Manifest(Struct):
    format: str
    version: int
    watchbill: str
    """The release that wrote it."""
    schema: int
    """The database's last migration."""
    postgres: int
    created_at: datetime
    workspaces: str
    """Where they were, since unfinished turns name their folder."""


def roots(settings: Settings) -> dict[str, Path]:
    """One may lie within another, and is then left out of the outer."""
    return {"home": home().resolve(), "config": settings.config, "workspaces": settings.workspaces}
