"""The chat template that an engine is given."""

import re
from importlib.resources import files

_CHATML = (
    "{%- for message in messages -%}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{%- endfor -%}{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}"
)
_READS_TOOLS = re.compile(r"\{[{%][^}]*\b(tools|tool_calls)\b")


def with_tools(template: str) -> str:
    """A template that ignores tools would have the model answer in prose, and nobody would be told.

    It gets a preamble that rewrites tools, calls and results as plain messages, so the model still sees the turn
    markers that it was trained on, and exactly its own prompt when there are no tools.
    """
    if _READS_TOOLS.search(template):
        return template
    return (files(__package__) / "tools.jinja").read_text(encoding="utf-8") + (template or _CHATML)
