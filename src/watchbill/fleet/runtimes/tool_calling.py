"""Tool calls on llama.cpp, also for a model whose chat template knows no tools.

With such a template the model would answer in prose, and nobody would be told. It gets a preamble that rewrites
tools, calls and results as plain messages. The model still sees its own turn markers, and exactly its own prompt
when there are no tools. llama.cpp derives its parser and its grammar from the result.
"""

import re
from pathlib import Path
from typing import Any

import msgspec

from watchbill.base.errors import WatchbillError

_CHATML = (
    "{%- for message in messages -%}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{%- endfor -%}{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}"
)
_READS_TOOLS = re.compile(r"\{[{%][^}]*\btools\b")
_OPENED_CALL = {"role": "assistant", "content": "<tool_call>["}
_STEADY_TEMPERATURE = 0.2


class _Function(msgspec.Struct):
    name: str


class _Tool(msgspec.Struct):
    function: _Function


def template_with_tools(template: str) -> str:
    if _READS_TOOLS.search(template):
        return template
    return Path(__file__).with_suffix(".jinja").read_text(encoding="utf-8") + (template or _CHATML)


def request_with_tools(template: str, request: dict[str, Any]) -> dict[str, Any]:
    """Make `tool_choice` binding. llama.cpp ignores a named tool, and lets any amount of prose precede a call."""
    if not request.get("tools"):
        return request
    request = request.copy()
    if isinstance(request.get("tool_choice"), dict):
        request |= {"tool_choice": "required", "tools": [_chosen_tool(request)]}
    if _READS_TOOLS.search(template):
        return request
    if request.get("tool_choice") == "none":
        del request["tools"]
    elif request.get("tool_choice") == "required" and request["messages"][-1]["role"] != "assistant":
        request["messages"] = [*request["messages"], _OPENED_CALL]
    return {"temperature": _STEADY_TEMPERATURE} | request


def _chosen_tool(request: dict[str, Any]) -> object:
    try:
        offered = msgspec.convert(request["tools"], list[_Tool])
        return request["tools"][offered.index(msgspec.convert(request["tool_choice"], _Tool))]
    except ValueError as error:
        raise WatchbillError("tool_choice does not name one of the request's tools.") from error
