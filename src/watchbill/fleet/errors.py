"""The fleet's failures that a client tells apart by their code."""

from watchbill.base.errors import NotFoundError, WatchbillError


class FleetError(WatchbillError):
    code: str | None = None
    param: str | None = None
    retry_after: str | None = None


class ApiError(FleetError):
    """One whose status is known only as it happens, such as another server's refusal."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.http_status, self.code, self.param = status, code, param


class UnknownModelError(FleetError, NotFoundError):
    code = "model_not_found"
    param = "model"


class PromptTooLongError(FleetError):
    code = "context_length_exceeded"


class NotAMemberError(FleetError):
    http_status = 403
    code = "not_a_member"


class WontFitError(FleetError):
    http_status = 409
    code = "wont_fit"


class QueueFullError(FleetError):
    http_status = 429
    code = "queue_full"
    retry_after = "1"


class BadFileError(FleetError):
    """One of the fleet's own files is at fault, and not the request."""

    http_status = 500


class UpstreamError(FleetError):
    """The server behind the gateway cannot be started or reached."""

    http_status = 502


class SilenceError(UpstreamError):
    """It neither answered nor refused, so waiting for it again would be slow too."""


class BrokenAnswerError(UpstreamError):
    code = "broken_answer"

    @classmethod
    def broke_off(cls, who: str) -> "BrokenAnswerError":
        return cls(f"{who} broke off before its answer was complete.", "Try again.")
