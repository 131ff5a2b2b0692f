"""The leases of one attempt: taken as it edits, short so that a crash blocks nobody for long, and renewed."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.coord import WorkspaceView

log = logging.getLogger(__name__)

_TTL_SECONDS = 60


class Leasing:
    def __init__(self, view: WorkspaceView, intent: str) -> None:
        self._view = view
        self._intent = intent

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        try:
            async with in_background(self._renew()):
                yield
        finally:
            self._view.leases.release_mine()

    def claim(self, path: Path) -> None:
        """Raises an error that names the holder if the path is another agent's."""
        recovery = "`git diff` shows what this run changed."
        self._view.leases.claim(path, self._intent, recovery=recovery, ttl_ms=_TTL_SECONDS * 1000)

    def claim_changed(self, paths: list[str]) -> None:
        """What a shell command changed is known only afterwards. What is another agent's stays so."""
        mine = {lease.target for lease in self._view.leases.all() if self._view.leases.is_mine(lease)}
        for path in [path for path in paths if path not in mine][:50]:
            with suppress(WatchbillError):
                self.claim(self._view.root / path)

    def others_paths(self) -> list[Path]:
        """The existing files and folders under other agents' live leases."""
        root = self._view.root
        return [
            path
            for lease in self._view.leases.others()
            for path in ([root / lease.target] if (root / lease.target).exists() else root.glob(lease.target))
        ]

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_TTL_SECONDS / 3)
            try:
                await asyncio.to_thread(self._view.leases.renew, ttl_ms=_TTL_SECONDS * 1000)
            except (WatchbillError, OSError) as error:
                log.warning("The leases could not be renewed: %s", error)
