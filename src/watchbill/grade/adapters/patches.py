"""Edits that are written as patches: the `*** Begin Patch` format, and the hunks of a unified diff."""

from watchbill.grade.events import Action, Edit, Place
from watchbill.grade.patterns import lazy

_FILE_HEADER = lazy(r"\n\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?")
_OLD_LINE, _NEW_LINE = lazy(r"\n[ -](.*)"), lazy(r"\n[ +](.*)")
_ACTIONS: dict[str, Action] = {"add": "write", "update": "edit", "delete": "delete"}


def patch_edits(at: Place, patch: str) -> list[Edit]:
    """The edits of a `*** Begin Patch` text, with paths as it gives them."""
    fields = iter(_FILE_HEADER.split("\n" + patch)[1:])
    return [
        edit
        for kind, path, moved_to, hunks in zip(fields, fields, fields, fields, strict=True)
        for edit in file_edits(at, kind.lower(), path.strip(), *sides(hunks), moved_to)
    ]


def file_edits(at: Place, kind: str, path: str, old: str | None, new: str | None, moved_to: str | None) -> list[Edit]:
    """What an add, update or delete does to one file. A move deletes it, and edits another."""
    action = _ACTIONS.get(kind, "edit")
    if moved_to:
        return [Edit(at, path, "delete"), Edit(at, moved_to.strip(), action, old, new)]
    return [Edit(at, path, action, old if action == "edit" else old or None, None if action == "delete" else new)]


def sides(hunks: str) -> tuple[str, str]:
    """The text before and after, context included."""
    lines = "\n" + hunks
    return "\n".join(_OLD_LINE.findall(lines)), "\n".join(_NEW_LINE.findall(lines))
