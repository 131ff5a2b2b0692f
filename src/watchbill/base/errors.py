"""Failures that a user can act on. Doors print them as a cause and a next step, never as a traceback."""

import errno

_NO_ROOM = "Free some space on that disk, and try again."
_REMEDIES: dict[int | None, str] = {
    errno.EACCES: "Check who owns it and its folder, and who may read and write them.",
    errno.EROFS: "Run this where that folder can be written to.",
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path.",
    errno.EISDIR: "Name a file.",
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
}


class WatchbillError(Exception):
    """Something was refused or failed."""

    exit_status = 1
    http_status = 400

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    @property
    def one_line(self) -> str:
        return f"{self.cause} {self.next_step}".strip()

    def __str__(self) -> str:
        return f"{self.cause}\n{self.next_step}" if self.next_step else self.cause


class UsageError(WatchbillError):
    """The call itself was wrong."""

    exit_status = 2


class NotFoundError(WatchbillError):
    """The named thing does not exist."""

    http_status = 404


class ConflictError(WatchbillError):
    """The thing exists, and its present state forbids what was asked."""

    http_status = 409


class LaterReleaseError(ConflictError):
    """Stored data has a format version that this release does not know."""

    def __init__(self, what: object) -> None:
        super().__init__(f"{what} was written by a later watchbill.", "Upgrade watchbill. Nothing was changed.")
        self.args = (what,)  # So that it can be pickled.


class MachineError(WatchbillError):
    """The operating system refused: a full disk, a read-only folder."""

    http_status = 503

    @classmethod
    def of(cls, error: OSError) -> "MachineError":
        cause = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        return cls(f"{cause}.", _REMEDIES.get(error.errno, ""))
