"""How a command ended, in a trajectory that another tool wrote. ATIF has no field for it, so each has its own way."""

import re
from typing import Any

from watchbill.grade.adapters.decoding import arguments_of
from watchbill.grade.events import Ending

_STATUS_KEYS = ("exit_code", "returncode", "return_code", "exitCode")
_STATUS = (
    r"(?m)\A(?:<returncode>|(?:Error: )?Exit code:? )(-?\d{1,9})"
    r"|^Process exited with code (-?\d{1,9})\n(?=(?:.*\n)?Output:)"
    r"|^\[?(?:(?:The c|C)ommand (?:finished|completed|exited) with (?:exit )?code|Exit Code:) (-?\d{1,9})\.?\]?\s*\Z"
)


def shell_outcome(text: str, extra: dict[str, Any]) -> tuple[str, Ending, int | None, bool]:
    """The output, ending, exit status, and whether the output was cut. With no status, only a summary can tell."""
    fields = arguments_of(text) if text.lstrip().startswith("{") else None
    if isinstance(fields, dict) and any(key in fields for key in _STATUS_KEYS):
        extra = extra | fields
        text = "\n".join(str(fields[key]) for key in ("output", "output_head", "output_tail") if key in fields)
    cut = "output_head" in extra or "<output_head>" in text
    if trouble := extra.get("exception_info") or "".join(re.findall(r"\A<exception>(.*)", text)):
        return text, "refused" if "not executed" in str(trouble) else "interrupted", None, cut
    status = next((extra[key] for key in _STATUS_KEYS if type(extra.get(key)) is int), None)
    if status is None and (stated := re.search(_STATUS, text)):
        status = int("".join(stated.groups("")))
    return text, "unknown" if status is None else "exited", status, cut
