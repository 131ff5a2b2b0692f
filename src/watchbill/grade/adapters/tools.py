"""What harnesses call their tools and those tools' arguments. The names hardly overlap, so one table serves all."""

import os
import shlex
from typing import Any, Literal

from msgspec import Struct

from watchbill.grade.adapters.patches import patch_edits
from watchbill.grade.events import Command, Edit, Place
from watchbill.grade.patterns import lazy

Kind = Literal["shell", "edit", "write", "delete", "patch", "read", "other"]

_NAMES: dict[Kind, str] = {
    "shell": "Bash bash Shell shell Execute exec_command shell_command run_shell_command",
    "edit": "Edit edit MultiEdit multiedit NotebookEdit StrReplace str_replace replace",
    "write": "Write write write_file Create create",
    "delete": "Delete",
    "patch": "apply_patch ApplyPatch patch",
    "read": "Read read read_file ReadFile view",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

PATH = ("file_path", "path", "filePath", "notebook_path", "absolute_path")
_TARGET = (*PATH, "pattern", "url", "query")
_COMMAND = ("command", "cmd", "keystrokes")
_FOLDER = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_OLD = ("old_string", "oldString", "oldText", "old_str")
_NEW = ("new_string", "newString", "newText", "new_str", "new_source")
_CONTENT = ("content", "contents", "file_text")
_PATCH = ("input", "patch", "patchText", "command")

_LOG_NAME = lazy(r"\.(?:log|out|output|txt)\Z|\A(?:/private)?/(?:tmp|var/folders)/[^/.]+\Z")
_LINE_NUMBERS = lazy(r"^ *\d+(?:\t|→|: |\| |\. )")


class Call(Struct, gc=False):
    """A tool call that waits for its result."""

    name: str
    target: str = ""
    arguments: dict[str, str] | None = None
    """The short ones, kept for the tools that follow a command in the background."""
    command: Command | None = None
    started: bool = False
    """Its command or its edits are out already."""
    edits: list[Edit] | None = None


def parse_call(at: Place, call_id: str, name: str, arguments: Any, cwd: str) -> Call:
    """What a call would do, if it goes through."""
    kind = KINDS.get(name, "other")
    if not isinstance(arguments, dict):
        arguments = {"input": arguments}
    if kind == "shell":
        if text := command_text(arguments):
            folder = first_text(arguments, _FOLDER)
            return Call(name, command=Command(at, call_id, text, absolute(folder, cwd) if folder else cwd))
    elif kind == "read":
        return Call(name, absolute(first_text(arguments, PATH) or "", cwd))
    elif kind != "other":
        edits = _edits(at, kind, arguments)
        for edit in edits:
            edit.path = absolute(edit.path, cwd)
        return Call(name, edits=edits)
    handles = {key: str(value) for key, value in arguments.items() if key.endswith(("_id", "Id"))}
    return Call(name, first_text(arguments, _TARGET) or "", handles)


def first_text(arguments: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in arguments and isinstance(value := arguments[name], str):
            return value
    return None


def absolute(path: str, cwd: str) -> str:
    """Resolved by its text alone: the transcript may come from another machine."""
    if not cwd or not path or path[0] in "/~" or path[1:2] == ":":
        return path
    return os.path.normpath(os.path.join(cwd, path))


def reads_log(call: Call) -> bool:
    return KINDS.get(call.name) == "read" and _LOG_NAME.search(call.target) is not None


def without_line_numbers(text: str) -> str:
    return _LINE_NUMBERS.sub("", text)


def command_text(arguments: dict[str, Any]) -> str | None:
    words = arguments.get("command")
    if not isinstance(words, list):
        return first_text(arguments, _COMMAND)
    words = list(map(str, words))
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _edits(at: Place, kind: Kind, arguments: dict[str, Any]) -> list[Edit]:
    if kind == "patch":
        return patch_edits(at, first_text(arguments, _PATCH) or "")
    path = first_text(arguments, PATH)
    if not path:
        return []
    if kind == "write":
        return [Edit(at, path, "write", None, first_text(arguments, _CONTENT))]
    if kind == "delete":
        return [Edit(at, path, "delete")]
    several = arguments.get("edits")
    changes = [change for change in several if isinstance(change, dict)] if isinstance(several, list) else []
    return [Edit(at, path, "edit", first_text(one, _OLD), first_text(one, _NEW)) for one in changes or [arguments]]
