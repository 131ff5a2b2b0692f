"""What a doctor finds."""

from typing import Literal

import msgspec

from watchbill.base.errors import WatchbillError


class Check(msgspec.Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    next_step: str = ""


def failed(name: str, error: WatchbillError) -> Check:
    return Check(name, "failed", error.cause, error.next_step)
