"""Tool calls on llama.cpp, also for a model whose chat template knows no tools.

With such a template the model would answer in prose, and nobody would be told. It gets a preamble that rewrites
tools, calls and results as plain messages. The model still sees its own turn markers, and exactly its own prompt
when there are no tools. llama.cpp derives its parser and its grammar from the result.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from watchbill.base.errors import WatchbillError

_CHATML = (
    "{%- for message in messages -%}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{%- endfor -%}{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}"
)
_READS_TOOLS = re.compile(r"\{[{%](?:(?!\{[{%])[^}])*\btools\b")
_OPENED_CALL = {"role": "assistant", "content": "<tool_call>["}
_STEADY_TEMPERATURE = 0.2


class _Function(msgspec.Struct, frozen=True):
    name: str


class _Tool(msgspec.Struct, frozen=True):
    function: _Function


class _Allowed(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: Annotated[list[_Tool], msgspec.Meta(min_length=1)]


def template_with_tools(template: str) -> str:
    if _READS_TOOLS.search(template):
        return template
    return Path(__file__).with_suffix(".jinja").read_text(encoding="utf-8") + (template or _CHATML)


def request_with_tools(template: str, request: dict[str, Any]) -> dict[str, Any]:
    """Make `tool_choice` binding. llama.cpp ignores named tools, and lets any amount of prose precede a call."""
    if not request.get("tools"):
        return request
    request = request.copy()
    if isinstance(request.get("tool_choice"), dict):
        request |= _narrowed(request)
    if _READS_TOOLS.search(template):
        return request
    if request.get("tool_choice") == "none":
        del request["tools"]
    elif request.get("tool_choice") == "required" and request["messages"][-1]["role"] != "assistant":
        request["messages"] = [*request["messages"], _OPENED_CALL]
    return {"temperature": _STEADY_TEMPERATURE} | request


def _narrowed(request: dict[str, Any]) -> dict[str, object]:
    """Only the tools that `tool_choice` names: one, or its `allowed_tools`."""
    choice = request["tool_choice"]
    try:
        allowed = msgspec.convert(choice.get("allowed_tools") or {"mode": "required", "tools": [choice]}, _Allowed)
        offered = dict(zip(msgspec.convert(request["tools"], list[_Tool]), request["tools"], strict=True))
        return {"tool_choice": allowed.mode, "tools": [offered[tool] for tool in allowed.tools]}
    except (KeyError, ValueError) as error:
        raise WatchbillError("tool_choice does not name the request's tools.") from error
