"""The `file` tool."""

import asyncio
import re
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from watchbill.agents.folders import MAX_FILE_BYTES, editing
from watchbill.agents.messages import Edit, ToolResult
from watchbill.agents.tools.tool import Tool, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.text import one_line, storable

MAX_CONTENT_BYTES = 2**20
_MAX_LINES = 2000
_MAX_ENTRIES = 500


class FileArguments(BaseModel, coerce_numbers_to_str=True):
    """Read, write, edit or list files. Paths are relative to the workspace."""

    operation: Literal["read", "write", "append", "edit", "list", "delete", "mkdir"]
    path: str
    content: str | None = Field(None, description="For write and append")
    find: str | None = Field(None, description="For edit: the exact text to replace")
    replace: str | None = Field(None, description="For edit: the new text")
    replace_all: bool | None = None
    offset: int | None = Field(None, ge=0, description="For read: the first line")
    limit: int | None = Field(None, ge=0, description="For read: how many lines")


def _writes(turn: Turn, given: FileArguments) -> list[Path]:
    return [] if given.operation in ("read", "list", "mkdir") else [_path(turn, given)]


def _path(turn: Turn, given: FileArguments) -> Path:
    write = given.operation not in ("read", "list")
    return turn.workspace.resolve(given.path, write=write, follow=given.operation != "delete")


async def _run(turn: Turn, given: FileArguments) -> ToolResult:
    result = await asyncio.to_thread(_operate, _path(turn, given), given, turn.model.result_chars)
    if result.edit and result.edit.old:
        result.edit.old = turn.workspace.hide_secrets(result.edit.old)
    return result


def _operate(path: Path, given: FileArguments, room: int) -> ToolResult:
    match given.operation:
        case "read":
            return ToolResult(_numbered(_text(path, given), given.offset or 1, given.limit or 500, room))
        case "list":
            return _list(path, given.path, min(_MAX_ENTRIES, room // 50))
        case "mkdir":
            path.mkdir(parents=True, exist_ok=True)
            return ToolResult(as_json(ok=True))
        case "delete":
            return _delete(path, given)
        case "edit":
            with editing(path) if path.exists() else nullcontext():
                return _edit(path, given)
        case "write" | "append":
            with editing(path):
                return _write(path, given)


def _text(path: Path, given: FileArguments) -> str:
    """The file as it is. Bytes that are not UTF-8 are carried as surrogates, so that an edit keeps them."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "is not a file" if path.exists() else "does not exist"
        raise WatchbillError(f"{given.path} {problem}.", "The operation list shows what a folder holds.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise WatchbillError(f"{given.path} is larger than {MAX_FILE_BYTES:,} bytes.", "Use a command on it.")
    return path.read_bytes().decode(errors="surrogateescape")


def _numbered(text: str, first: int, count: int, room: int) -> str:
    if "\0" in text:
        raise WatchbillError("This is a binary file.")
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    shown: list[str] = []
    for number, line in islice(enumerate(lines, 1), first - 1, first - 1 + min(count, _MAX_LINES)):
        if shown and len(line) > room:
            break
        shown.append(f"{number}\t{line}" if len(line) <= room else f"{number}\t{line[:room]} [line cut]")
        room -= len(shown[-1]) + 1
    if not shown:
        return f"[The file has {len(lines)} lines.]"
    if (following := first + len(shown)) <= len(lines):
        shown.append(f"[The file has {len(lines)} lines. Read on with offset {following}.]")
    return "\n".join(shown)


def _list(folder: Path, name: str, most: int) -> ToolResult:
    paths = sorted(folder.iterdir())
    entries = [
        {"name": storable(path.name), "type": "dir" if path.is_dir() else "file", "size": path.lstat().st_size}
        for path in paths[:most]
    ]
    left_out = {"left_out": len(paths) - most} if len(paths) > most else {}
    return ToolResult(as_json(path=name, entries=entries, **left_out))


def _former(path: Path) -> str | None:
    """What a file held, for the record of a change that replaces or removes it whole."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_CONTENT_BYTES:
        return None
    return path.read_text(encoding="utf-8", errors="replace")


def _delete(path: Path, given: FileArguments) -> ToolResult:
    if path.is_dir() and not path.is_symlink():
        raise WatchbillError(f"{given.path} is a folder, and only files can be deleted.")
    edit = Edit(str(path), "delete", _former(path))
    path.unlink()
    return ToolResult(as_json(ok=True), edit=edit)


def _write(path: Path, given: FileArguments) -> ToolResult:
    if given.content is None:
        raise WatchbillError(f"The operation {given.operation} needs content.")
    content = given.content.encode()
    if len(content) > MAX_CONTENT_BYTES:
        raise WatchbillError(f"The content is larger than {MAX_CONTENT_BYTES:,} bytes.", "Append it in parts.")
    if path.is_dir():
        raise WatchbillError(f"{given.path} is a folder.")
    if given.operation == "append":
        kept = _text(path, given) if path.exists() else ""
        edit = Edit(str(path), "append", None, given.content)
    else:
        kept = ""
        edit = Edit(str(path), "write", _former(path), given.content)
    _save(path, kept + given.content)
    return ToolResult(as_json(ok=True, bytes=len(content)), edit=edit)


def _edit(path: Path, given: FileArguments) -> ToolResult:
    if not given.find or given.replace is None:
        raise WatchbillError("The operation edit needs find and replace.", "To replace a whole file, use write.")
    text, find, replacement = _text(path, given), given.find, given.replace
    if "\r\n" in text:
        find, replacement = (re.sub(r"\r?\n", "\r\n", part) for part in (find, replacement))
    pattern = re.escape(find)
    # The last test takes linear time, and the search that it spares may not.
    if find not in text and find.strip() and one_line(find) in one_line(text):
        # The file keeps the white space around the match, so the replacement must not bring its own.
        pattern, replacement = r"\s+".join(map(re.escape, find.split())), replacement.strip()
    if not (match := re.search(pattern, text)):
        raise WatchbillError(f"The text to find is not in {given.path}.", "Read the file, and copy the text exactly.")
    if given.replace_all and len(replacement) * sum(1 for _ in re.finditer(pattern, text)) > MAX_FILE_BYTES:
        raise WatchbillError(f"This edit would write more than {MAX_FILE_BYTES:,} bytes.", "Use a command for it.")
    changed, count = re.subn(pattern, lambda _: replacement, text, count=0 if given.replace_all else 1)
    if changed == text:
        raise WatchbillError("This edit changes nothing: find and replace are the same.")
    _save(path, changed)
    return ToolResult(as_json(ok=True, replacements=count), edit=Edit(str(path), "edit", match[0], replacement))


def _save(path: Path, text: str) -> None:
    write_atomic(path, text.encode(errors="surrogateescape"))


TOOLS = [
    Tool.typed("file", FileArguments, _run, _writes, parallel=lambda given: given.get("operation") in ("read", "list"))
]
