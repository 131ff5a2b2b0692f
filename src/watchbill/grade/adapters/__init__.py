"""One `Reader` for each harness's format: those built in, and those that other packages register."""

import os
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module

from watchbill.base.errors import WatchbillError
from watchbill.grade.adapters.reader import Reader

ADAPTERS_VERSION = 5
"""Raise it with any change to what an adapter yields: stored sessions are then read again."""

ENTRY_POINTS = "watchbill.adapters"
_BUILT_IN = {
    "own": "Watchbill",
    "codex": "Codex",
    "pi": "Pi",
    "copilot": "Copilot",
    "droid": "Droid",
    "gemini": "Gemini",
    "opencode": "OpenCode",
    "mini_swe_agent": "MiniSweAgent",
    "atif": "Atif",
    "claude_code": "ClaudeCode",
    "cursor": "Cursor",
}
"""Module and class. A file of unknown origin is offered to each in turn, so formats with a header come first."""


@cache
def readers() -> dict[str, type[Reader]]:
    """Every adapter, by its harness key."""
    built_in = [getattr(import_module(f"{__name__}.{module}"), name) for module, name in _BUILT_IN.items()]
    return {reader.harness: reader for reader in built_in + _plugins()}


def _plugins() -> list[type[Reader]]:
    if not any(map(_registers_adapters, sys.path)):
        return []
    from importlib.metadata import entry_points

    found = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            found.append(point.load())
        except Exception as error:
            cause = f"The transcript adapter {point.name} ({point.value}) does not load: {error}."
            raise WatchbillError(cause, "Upgrade or uninstall its package.") from error
    return found


def _registers_adapters(folder: str) -> bool:
    """A first look, since asking `importlib.metadata` costs a third of a whole rescan."""
    with suppress(OSError):
        for name in os.listdir(folder or "."):
            path = f"{folder or '.'}/{name}/entry_points.txt"
            if name.endswith((".dist-info", ".egg-info")) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    if ENTRY_POINTS.encode() in file.read():
                        return True
    return False
