"""Codex's `exec` tool, whose input is JavaScript that calls the other tools.

Only calls with literal arguments can be seen, and a status only where the script printed it.
"""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from watchbill.grade.adapters.decoding import decode
from watchbill.grade.patterns import lazy

_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`"""
_CALL = lazy(rf"(?s)tools\.(exec_command|write_stdin)\(\s*\{{((?:[^\"'`}}]++|{_STRING})*+)")
_FIELD = lazy(rf"""(?s)\b(\w++)["']?\s*:\s*({_STRING}|\d+)""")
_ESCAPE = lazy(r"(?s)\\(.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class ScriptCall(Struct, gc=False):
    name: str
    arguments: dict[str, Any]
    before_patch: bool


class Printed(Struct, gc=False):
    """What a call returned, as far as the script printed it."""

    output: str
    exit_code: int | None = None
    session_id: int | None = None


_PRINTED: Decoder[Printed | list[Printed]] = Decoder(Printed | list[Printed])


def script_calls(script: str) -> list[ScriptCall]:
    last_patch = script.rfind("tools.apply_patch")
    return [
        ScriptCall(call[1], {key: _value(text) for key, text in _FIELD.findall(call[2])}, call.start() < last_patch)
        for call in _CALL.finditer(script)
    ]


def printed_results(blocks: list[str], calls: int) -> list[Printed]:
    """One result for each call. Where the blocks cannot be told apart, every call gets all output and no status."""
    results = [result for block in blocks for result in _results_in(block)]
    if len(results) == calls:
        return results
    output = "\n".join(result.output for result in results)
    if calls == 1 and results:
        return [Printed(output, results[-1].exit_code, results[-1].session_id)]
    return [Printed(output)] * calls


def _results_in(block: str) -> list[Printed]:
    try:
        found = decode(_PRINTED, block.encode()) if block.startswith(("{", "[{")) else Printed(block)
    except ValueError:
        found = Printed(block)
    return found if isinstance(found, list) else [found]


def _value(literal: str) -> str:
    if literal.isdigit():
        return literal
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), literal[1:-1])
