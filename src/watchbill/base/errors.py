"""Failures that a user can act on. Doors print them as a cause and a next step, never as a traceback."""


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
