"""Running the Python files of the config folder. No other folder's are ever run.

These files get an `__import__` of their own, which knows Spindrel's import paths and their neighbours. So no name such
as `app` or `tools` is ever taken from the rest of the process.
"""

import ast
import builtins
import hashlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from watchbill.agents.catalogue.item import Source
from watchbill.agents.catalogue.spindrel_imports import further_imports, is_provided, lacking, stand_in
from watchbill.agents.tools.settings import ToolSettings
from watchbill.base.errors import WatchbillError

_FOLDER_PACKAGES = ("integrations", "packages", "tools")


@dataclass
class Loaded:
    source: Source
    namespace: dict[str, Any] = field(default_factory=dict)
    registered: list[Any] = field(default_factory=list)
    """What the file handed to `register` functions as it ran."""


loading: ContextVar[Loaded | None] = ContextVar("loading", default=None)


def registered(thing: object) -> None:
    """Add to what the file that is loading has registered. A file that is imported otherwise registers nothing."""
    if loaded := loading.get():
        loaded.registered.append(thing)


def load(source: Source) -> Loaded:
    """Run the file. Whatever it raises becomes an error that names its line.

    It runs in the thread of its async functions, since what it opens, such as a SQLite file, may work in no other.
    """
    loaded, seconds = Loaded(source), source.settings.section(ToolSettings).python_load_timeout
    token = loading.set(loaded)
    try:
        with _stopped_after(seconds):
            loaded.namespace = vars(_run(source.path))
    except _Overdue as error:
        cause = f"{_place(source.path, error)}: this file was still loading after {seconds:g} seconds."
        raise WatchbillError(cause, "Do slow work within its functions, or raise PYTHON_LOAD_TIMEOUT.") from None
    except (Exception, SystemExit) as error:
        cause = f"{_place(source.path, error)}: {type(error).__name__}: {error}"
        raise WatchbillError(cause, "Mend that file.") from error
    finally:
        loading.reset(token)
    return loaded


class _Overdue(BaseException):
    """Not an `Exception`, which a loop that retries would catch."""


@contextmanager
def _stopped_after(seconds: float) -> Iterator[None]:
    """Only a signal can end a call that blocks, and only in the main thread."""

    def stop(*_: object) -> None:
        raise _Overdue

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler, timer = signal.signal(signal.SIGALRM, stop), signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _place(path: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{path}:{lines[-1] if lines else getattr(error, 'lineno', 1)}"


def _module_name(path: Path) -> str:
    return f"watchbill_config_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def _run(path: Path) -> ModuleType:
    code = ast.parse(path.read_bytes(), str(path))
    module = ModuleType(_module_name(path))
    own = {"__import__": _import, "print": partial(print, file=sys.stderr)}  # stdout is for a command's result.
    vars(module).update(__file__=str(path), __stamp__=path.stat().st_mtime_ns, __builtins__=vars(builtins) | own)
    sys.modules[module.__name__] = module  # Dataclasses and pydantic look for it there.
    try:
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[module.__name__]
        raise
    if loaded := loading.get():
        loaded.source.warnings += [f"{path}:{line}: {lacking(name)}." for line, name in further_imports(code)]
    return module


def _import(
    name: str, scope: dict[str, Any] | None = None, _: object = None, fromlist: Sequence[str] = (), level: int = 0
) -> ModuleType:
    parts = name.split(".") if name else []
    here = Path((scope or {}).get("__file__", "/"))
    if level:
        return _neighbour(here.parents[level - 1], parts, fromlist)
    wanted = [f"{name}.{member}".removesuffix(".*") for member in fromlist or ()] or [name]
    if all(map(is_provided, wanted)):
        return stand_in(name if fromlist else parts[0])
    if parts[0] == "app":
        raise ModuleNotFoundError(f"{lacking(next(name for name in wanted if not is_provided(name)))}.")
    if parts[0] in _FOLDER_PACKAGES and (folder := _package_folder(here, parts)):
        return _neighbour(folder, parts[1:], fromlist)
    if name.startswith("_") and here.with_name(f"{name}.py").is_file():
        return _module_at(here.with_name(name))
    return builtins.__import__(name, scope, None, fromlist)


def _package_folder(here: Path, parts: list[str]) -> Path | None:
    """The folder above the file that `tools` or `integrations` means. That of INTEGRATION_DIRS may have any name."""
    holding = [folder.parent for folder in here.parents if [folder.name] == parts[1:2]]
    return next(iter(holding + [folder for folder in here.parents if folder.name == parts[0]]), None)


def _neighbour(folder: Path, parts: list[str], fromlist: Sequence[str]) -> ModuleType:
    """What an import statement expects: the module at the end of the path if it takes names, else the first."""
    first = module = _module_at(folder)
    for part in parts:
        folder, parent = folder / part, module
        setattr(parent, part, module := _module_at(folder))
    for member in fromlist or ():
        if not hasattr(module, member) and ((folder / member).is_dir() or (folder / f"{member}.py").is_file()):
            setattr(module, member, _module_at(folder / member))
    return module if fromlist else first


def _module_at(stem: Path) -> ModuleType:
    """Run once for each change, so that an integration's files share its state."""
    for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
        if path.is_file():
            known = sys.modules.get(_module_name(path))
            return known if known and known.__stamp__ == path.stat().st_mtime_ns else _run(path)
    if not stem.is_dir():
        raise ModuleNotFoundError(f"There is no file {stem}.py.")
    return ModuleType(stem.name)
