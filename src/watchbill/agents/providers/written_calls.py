"""Tool calls that a model wrote into its text as bare JSON, as small models do."""

import json
import random
import re
import string
from collections.abc import Container

from watchbill.agents.messages import ToolCall

_CODE_OR_CALL = re.compile(
    r'```.*?(?:```|\Z)|`[^`\n]*`|(?:<tool_call>\s*)?(?P<call>\{)\s*"(?:name|arguments|parameters)"\s*:', re.S
)
_MOST_BROKEN = 100  # Each may be read to the text's end, and a model that loops writes thousands.
_CLOSING_TAG = re.compile(r"(?:\s*</tool_call>)?")


def call_id() -> str:
    """Mistral takes only ids of nine letters and digits."""
    return "".join(random.choices(string.ascii_letters + string.digits, k=9))


def written_calls(text: str, granted: Container[str]) -> tuple[str, list[ToolCall]]:
    """The text without them, and the calls. One within code is an example, and stays."""
    kept, calls, start, position = [], [], 0, 0
    tries = _MOST_BROKEN if "{" in text else 0
    while tries and (found := _CODE_OR_CALL.search(text, position)):
        position = found.end()
        if not found["call"]:
            continue
        try:
            value, position = json.JSONDecoder().raw_decode(text, found.start("call"))
        except (ValueError, RecursionError):
            tries -= 1
            continue
        name, arguments = value.get("name"), value.get("arguments", value.get("parameters"))
        if len(value) == 2 and isinstance(name, str) and name in granted and isinstance(arguments, dict | str):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            calls.append(ToolCall(call_id(), name, written))
            kept.append(text[start : found.start()])
            closing = _CLOSING_TAG.match(text, position)
            start = position = closing.end() if closing else position
    return "".join([*kept, text[start:]]).strip(), calls
