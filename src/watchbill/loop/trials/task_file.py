"""The file of a trial's tasks."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from watchbill.agents import Item, Names, Source
from watchbill.base.errors import WatchbillError

_MOST_TASKS = 1000
_SYNONYMS = {"name": "id", "task": "prompt", "check": "verify", "task_class": "class"}
_EXAMPLE = "Write `tasks:`, and under it entries such as `- {prompt: Fix add, verify: pytest, protect: [tests]}`."


def _in_the_repo(paths: tuple[str, ...]) -> tuple[str, ...]:
    for path in map(PurePosixPath, paths):
        if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
            raise ValueError(f"{str(path)!r} is not a path within the repo, from its root")
    return paths


_Paths = Annotated[Names, AfterValidator(_in_the_repo)]


class TrialTask(Item, frozen=True):
    prompt: str = Field(min_length=1, max_length=100_000)
    verify: str = Field(min_length=1)
    task_class: str = Field(default="general", alias="class", min_length=1)
    protect: _Paths = ()
    copied: _Paths = Field(default=(), alias="copy")
    ref: str = "HEAD"
    timeout: float | None = Field(default=None, gt=0, le=86_400)


def read_tasks(path: Path) -> list[TrialTask]:
    """A list of tasks, or a map that has one under `tasks`, and whose other keys are their defaults."""
    source = Source(path, path, "", "file")
    file = source.yaml()
    defaults = _as_named(file.data, file.where(())) if isinstance(file.data, dict) else {}
    entries, keys = (defaults.pop("tasks", None), ("tasks",)) if defaults else (file.data, ())
    defaults.pop("id", None)  # It names the whole file.
    for key in TrialTask.unheeded_keys(defaults):
        raise WatchbillError(f"{file.where(key.keys)}: {key.text}", _EXAMPLE)
    if not isinstance(entries, list) or not 0 < len(entries) <= _MOST_TASKS:
        raise WatchbillError(f"{file.where(keys)}: this is not a list of 1 to {_MOST_TASKS} tasks.", _EXAMPLE)
    tasks: dict[str, TrialTask] = {}
    for index, entry in enumerate(entries):
        place = (*keys, index)
        if not isinstance(entry, dict):
            raise WatchbillError(f"{file.where(place)}: a task is a map of keys.", _EXAMPLE)
        fields = _as_named(entry, file.where(place))
        for key in TrialTask.unheeded_keys(fields, place):  # A misspelt `protect` would protect nothing.
            raise WatchbillError(f"{file.where(key.keys)}: {key.text}", _EXAMPLE)
        task = TrialTask.from_file(source, file, fields, place, **defaults, id=f"task-{index + 1}")
        if tasks.setdefault(task.id, task) is not task:
            raise WatchbillError(f"{file.where(place)}: two tasks have the id {task.id!r}.", "Rename one.")
    return list(tasks.values())


def _as_named(fields: dict[Any, Any], where: str) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in fields.items():
        if (name := _SYNONYMS.get(typed := str(key).strip().lower(), typed)) in named:
            raise WatchbillError(f"{where}: {name!r} is given twice, once as {key!r}.", "Keep one.")
        named[name] = value
    return named
