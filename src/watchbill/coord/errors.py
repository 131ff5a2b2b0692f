"""Coordination's own failures. Plain "not found" and "conflict" are those of `watchbill.base.errors`."""

from pathlib import Path

from watchbill.base.errors import WatchbillError


class InvalidError(WatchbillError):
    """A value does not fit its record, or would reach outside the root. Nothing was written."""


class ForbiddenError(WatchbillError):
    """The thing is another agent's, or the caller is no member."""

    http_status = 403


class BrokenRecordError(WatchbillError):
    """A stored file cannot be read as its record."""

    http_status = 500

    def __init__(self, path: str | Path, reason: str, *, line: int | None = None, next_step: str = "Mend it.") -> None:
        super().__init__(f"{path}:{line}: {reason}." if line else f"{path}: {reason}.", next_step)
        self.path = Path(path)
