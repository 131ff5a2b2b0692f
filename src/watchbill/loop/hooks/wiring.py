"""What each harness's settings files should hold, with our hooks and MCP server in them or out of them."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from watchbill.base.errors import WatchbillError
from watchbill.loop.hooks import json_text
from watchbill.loop.hooks.harnesses import HARNESSES, SERVER
from watchbill.loop.hooks.json_text import Keys

_TIMEOUT_SECONDS = 30
_END_SECONDS = 3
"""The user is waiting to leave."""
_OUR_COMMAND = re.compile(r"watchbill'? hook [\w-]+ 2>/dev/null \|\| true$")
_TABLE_HEADER = f"[mcp_servers.{SERVER}] # Written by `watchbill setup`."
_OUR_TABLE = re.compile(rf"(?m)^{re.escape(_TABLE_HEADER)}.*\n(?:[^\[#\r\n].*\n?)*")
_PLUGIN = Path(__file__).with_name("opencode.js")
_MEND = "Mend the file, or name the other harnesses with --harness."

Edit = Callable[[str, str | None], str]
"""From a file's text, and our program's path or None to take it out, to the new text. No text means no file."""


class Change(NamedTuple):
    path: Path
    before: str
    after: str


def changes(root: Path, key: str, program: str | None) -> list[Change]:
    """What it takes to wire a harness to this program, or to none. Nothing is written."""
    found = []
    for name, edits in _edits(key).items():
        path = root / name
        try:
            before = after = text_of(path)
            for edit in edits:
                after = edit(after, program)
        except json.JSONDecodeError as error:
            raise WatchbillError(f"{path}:{error.lineno}: {error.msg}.", _MEND) from None
        except OSError as error:
            raise WatchbillError(f"{path}: {error.strerror}.", _MEND) from None
        except (ValueError, TypeError, RecursionError) as error:
            raise WatchbillError(f"{path}: {error}.", _MEND) from None
        if after != before:
            found.append(Change(path, before, after))
    return found


def text_of(path: Path) -> str:
    """With its line ends and any byte-order mark, which an edit keeps."""
    return path.read_bytes().decode() if path.exists() else ""


def _edits(key: str) -> dict[str, list[Edit]]:
    harness = HARNESSES[key]
    if harness.hooks_file.endswith(".js"):
        return {harness.hooks_file: [_plugin]}
    edits: dict[str, list[Edit]] = {harness.hooks_file: [partial(_json_hooks, key)]}
    edits.setdefault(harness.mcp_file, []).append(_toml_server if harness.mcp_file.endswith(".toml") else _json_server)
    return edits


def _json_hooks(key: str, text: str, program: str | None) -> str:
    groups = _hook_groups(key, program) if program else {}
    present = {event: _at(text, "hooks", event) for event in groups}
    if groups and all(isinstance(found, list) and groups[event] in found for event, found in present.items()):
        return text
    return _replaced(text, _is_our_hook, {("hooks", event, -1): group for event, group in groups.items()})


def _json_server(text: str, program: str | None) -> str:
    keys = ("mcpServers", SERVER)
    if program and _at(text, *keys, "command") == program:  # The user may have added to our entry.
        return text
    return _replaced(
        text, lambda at, value: at == keys, {keys: {"command": program, "args": ["mcp"]}} if program else {}
    )


def _replaced(text: str, is_ours: Callable[[Keys, Any], bool], wanted: dict[Keys, Any]) -> str:
    start = _or_empty_object(text)
    edited = json_text.remove(start, is_ours)
    for keys, value in wanted.items():
        edited = json_text.put(edited, keys, value)
    return text if edited == start else "" if edited.strip() == "{}" else edited


def _or_empty_object(text: str) -> str:
    return text if text.strip("\ufeff \t\r\n") else "{}\n"


def _at(text: str, *keys: str) -> Any:
    value = json_text.value_of(_or_empty_object(text))
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _hook_groups(key: str, program: str) -> dict[str, dict[str, Any]]:
    """The command succeeds even when the program is gone: some harnesses take a failure for a refusal."""
    harness, groups = HARNESSES[key], {}
    command = f"{shlex.quote(program)} hook {key} 2>/dev/null || true"
    tools = "|".join([*harness.edit_tools, f"{harness.mcp_prefix}.*"])
    for event, moment in harness.events.items():
        timeout = (_END_SECONDS if moment == "end" else _TIMEOUT_SECONDS) * harness.timeout_unit
        matcher = {"matcher": f"^({tools})$"} if moment == "before_tool" else {}
        groups[event] = matcher | {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
    return groups


def _is_our_hook(keys: Keys, value: Any) -> bool:
    """A handler of ours, or a group that has no other."""
    if keys[0] != "hooks" or not isinstance(value, dict):
        return False
    if isinstance(handlers := value.get("hooks"), list) and handlers:
        return all(_is_our_hook(keys, handler) for handler in handlers)
    return bool(_OUR_COMMAND.search(str(value.get("command"))))


def _toml_server(text: str, program: str | None) -> str:
    """A comment marks our table. One of that name that the user wrote is left to stand for it."""
    entry = _toml(text).get("mcp_servers", {})
    entry = entry.get(SERVER) if isinstance(entry, dict) else None
    if isinstance(entry, dict) and (entry.get("command") == program or not _OUR_TABLE.search(text)):
        return text
    edited = _OUR_TABLE.sub("", text)
    if edited != text and text.startswith(edited):  # It was last, after a blank line of ours.
        edited = edited.removesuffix("\n").removesuffix("\r")
    if program:
        newline, command = "\r\n" if "\r\n" in text else "\n", json.dumps(program, ensure_ascii=False)
        lines = [
            _TABLE_HEADER,
            f"command = {command}",
            'args = ["mcp"]',
            'env_vars = ["WATCHBILL_HOME", "XDG_DATA_HOME", "CODEX_HOME", "SEEDROP_SPACE_ROOT"]',
        ]
        edited += newline * bool(edited) + newline.join([*lines, ""])
    _toml(edited)
    return edited


def _toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))


def _plugin(text: str, program: str | None) -> str:
    template = _PLUGIN.read_text("utf-8")
    if text and text.partition("\n")[0].strip() != template.partition("\n")[0]:
        if program:
            raise ValueError("watchbill did not write this plugin")
        return text
    return template.replace('"watchbill"', json.dumps(program), 1) if program else ""
