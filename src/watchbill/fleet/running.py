"""Which fleets run on this machine.

Each writes a record and holds a lock beside it. The kernel frees the lock however the process ends, so a record
whose lock is free is stale, and a process id that has been reused is never trusted.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from watchbill.base.files import locked, write_atomic
from watchbill.fleet.settings import fleet_folder


class Endpoint(msgspec.Struct, frozen=True):
    """What an OpenAI client needs. Clients refuse an empty key, so a fleet that asks for none gives a stand-in."""

    base_url: str
    key: str


class RunningFleet(msgspec.Struct, frozen=True):
    version: Literal[1]
    pid: int
    endpoint: Endpoint
    context_limit: int
    on_demand: bool

    def is_alive(self) -> bool:
        try:
            with locked(_record(self.pid).with_suffix(".lock"), shared=True, wait=False):
                return False
        except BlockingIOError:
            return True

    def forget(self) -> None:
        _record(self.pid).unlink(missing_ok=True)
        _record(self.pid).with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def announced(endpoint: Endpoint, context_limit: int, *, on_demand: bool) -> Iterator[None]:
    fleet = RunningFleet(1, os.getpid(), endpoint, context_limit, on_demand)
    with locked(_record(fleet.pid).with_suffix(".lock")):
        write_atomic(_record(fleet.pid), msgspec.json.encode(fleet), mode=0o600)
        try:
            yield
        finally:
            fleet.forget()


def running_endpoint() -> Endpoint | None:
    return next((fleet.endpoint for fleet in running_fleets()), None)


def running_fleets() -> list[RunningFleet]:
    """Those that the user started come first."""
    alive = []
    for path in sorted(fleet_folder().glob("running/*.json")):
        try:
            fleet = msgspec.json.decode(path.read_bytes(), type=RunningFleet)
        except (FileNotFoundError, msgspec.DecodeError):
            continue  # It has just stopped, or is another release's.
        if fleet.is_alive():
            alive.append(fleet)
        else:
            fleet.forget()
    return sorted(alive, key=lambda fleet: fleet.on_demand)


def _record(pid: int) -> Path:
    return fleet_folder() / "running" / f"{pid}.json"
