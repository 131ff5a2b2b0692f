"""The leases of one session: taken as it edits, short so that a crash blocks nobody for long, and renewed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.coord import InvalidError, Leases

_RECOVERY = "`git diff` shows what was changed."
_MOST_AFTERWARDS = 50


class Leasing:
    def __init__(self, leases: Leases, intent: str, seconds: int) -> None:
        self._leases = leases
        self._workspace = leases.workspace
        self._intent = intent
        self.seconds = seconds

    def claim(self, paths: Iterable[str | Path]) -> None:
        """Take all, or raise an error that names who holds one. What lies outside the repo needs no lease."""
        wanted = []
        for path in paths:
            with suppress(InvalidError):
                wanted.append(self._workspace.root / self._workspace.relative(path))
        if wanted:
            self._leases.claim_all(wanted, self._intent, recovery=_RECOVERY, ttl_ms=self.seconds * 1000)

    def claim_changed(self, paths: list[str]) -> None:
        """What a shell command changed is known only afterwards. What is another agent's stays so."""
        mine = {lease.target for lease in self._leases.all() if self._leases.is_mine(lease)}
        for path in [path for path in paths if path not in mine][:_MOST_AFTERWARDS]:
            with suppress(WatchbillError):
                self.claim([self._workspace.root / path])

    def renew(self) -> None:
        self._leases.keep_alive(self.seconds * 1000)

    def release(self) -> None:
        self._leases.release_mine()

    def others_paths(self) -> list[Path]:
        return self._leases.others_paths()
