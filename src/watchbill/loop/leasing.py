"""The leases of one session: taken as it edits, short so that a crash blocks nobody for long, and renewed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.coord import InvalidError, WorkspaceView

_RECOVERY = "`git diff` shows what was changed."
_MOST_AFTERWARDS = 50


class Leasing:
    def __init__(self, view: WorkspaceView, intent: str, seconds: int) -> None:
        self._view = view
        self._intent = intent
        self.seconds = seconds

    def claim(self, paths: Iterable[str | Path]) -> None:
        """Take all, or raise an error that names who holds one. What lies outside the repo needs no lease."""
        wanted = []
        for path in paths:
            with suppress(InvalidError):
                wanted.append(self._view.root / self._view.workspace.relative(path))
        if wanted:
            self._view.leases.claim_all(wanted, self._intent, recovery=_RECOVERY, ttl_ms=self.seconds * 1000)

    def claim_changed(self, paths: list[str]) -> None:
        """What a shell command changed is known only afterwards. What is another agent's stays so."""
        mine = {lease.target for lease in self._view.leases.all() if self._view.leases.is_mine(lease)}
        for path in [path for path in paths if path not in mine][:_MOST_AFTERWARDS]:
            with suppress(WatchbillError):
                self.claim([self._view.root / path])

    def renew(self) -> None:
        self._view.leases.keep_alive(self.seconds * 1000)

    def release(self) -> None:
        self._view.leases.release_mine()

    def others_paths(self) -> list[Path]:
        """The existing files and folders under other agents' live leases."""
        root = self._view.root
        return [
            path
            for lease in self._view.leases.others()
            for path in ([root / lease.target] if (root / lease.target).exists() else root.glob(lease.target))
        ]
