"""Running the Python files of the config folder. No other folder's are ever run.

These files get an `__import__` of their own, which knows Spindrel's import paths and their neighbours. So no name such
as `app` or `tools` is ever taken from the rest of the process.
"""

import ast
import builtins
import hashlib
import os
import sys
import traceback
from collections.abc import Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Thread
from types import ModuleType
from typing import Any

from watchbill.agents.catalogue.item import Source
from watchbill.agents.catalogue.spindrel_imports import further_imports, is_provided, lacking, stand_in
from watchbill.base.errors import WatchbillError

_FOLDER_PACKAGES = ("integrations", "packages", "tools")


@dataclass
class Loaded:
    source: Source
    namespace: dict[str, Any] = field(default_factory=dict)
    registered: list[Any] = field(default_factory=list)
    """What the file handed to `register` functions as it ran."""
    thread: Thread = field(init=False)
    error: BaseException | None = None


loading: ContextVar[Loaded | None] = ContextVar("loading", default=None)


def registered(thing: object) -> None:
    """Add to what the file that is loading has registered. A file that is imported otherwise registers nothing."""
    if loaded := loading.get():
        loaded.registered.append(thing)


def load(source: Source) -> Loaded:
    """Run the file, in a thread, since it may never end. Whatever it raises becomes an error that names its line."""
    if not (loaded := source.running):
        loaded = Loaded(source)
        loaded.thread = Thread(target=copy_context().run, args=(_fill, loaded), daemon=True)
        loaded.thread.start()
        loaded.thread.join(source.patience)
    source.running = None
    if frame := sys._current_frames().get(loaded.thread.ident or 0) if loaded.thread.is_alive() else None:
        source.running = loaded
        cause = f"{_place(source.path, traceback.extract_stack(frame))}: this file is still loading."
        raise WatchbillError(cause, "Do slow work within its functions.")
    if error := loaded.error:
        place = _place(source.path, traceback.extract_tb(error.__traceback__), getattr(error, "lineno", 1))
        raise WatchbillError(f"{place}: {type(error).__name__}: {error}", "Mend that file.") from error
    return loaded


def _fill(loaded: Loaded) -> None:
    loading.set(loaded)
    try:
        loaded.namespace = vars(_run(loaded.source.path))
    except BaseException as error:
        loaded.error = error


def _place(path: Path, frames: traceback.StackSummary, otherwise: int = 1) -> str:
    return f"{path}:{next((frame.lineno for frame in reversed(frames) if frame.filename == str(path)), otherwise)}"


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
