"""An integration's Python files. Each is run when it is first needed, and once."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import Source
from watchbill.agents.catalogue.python_files import Loaded, load
from watchbill.base.errors import WatchbillError

T = TypeVar("T")
Part = Literal["dispatcher", "hooks", "router", "listener"]

_EXPORTS: dict[Part, str] = {"router": "router", "listener": "listen"}
_UNSUPPORTED = {
    "process.py": "side processes are not started. Run it yourself, or write a listener.py",
    "config.py": "users are not linked across integrations",
}


_loading: ContextVar[Integration] = ContextVar("integration")


def integration_settings() -> Callable[..., str]:
    """Call it as a dispatcher, hooks, router or listener file loads. Gives `get(key, default="")`."""
    return _loading.get().setting


class Code:
    def __init__(self) -> None:
        self._files: dict[Path, Loaded | WatchbillError] = {}

    def registered(self, integration: Integration, part: Part, kind: type[T]) -> list[T]:
        """What the file registered of this kind."""
        loaded = self._load(integration, part)
        return [thing for thing in loaded.registered if isinstance(thing, kind)] if loaded else []

    def exported(self, integration: Integration, part: Part) -> Any:
        """The router, or the listener's function; None without that file."""
        loaded = self._load(integration, part)
        return loaded.namespace[_EXPORTS[part]] if loaded else None

    def problems(self, integration: Integration) -> Iterator[str | WatchbillError]:
        """Warnings and errors. The files of one that is not configured would not be run, and so are not."""
        for name, consequence in _UNSUPPORTED.items():
            if (path := integration.folder / name).is_file():
                yield f"{path}: this file is not supported: {consequence}."
        if integration.missing:
            begun = any(variable.key.lower() in integration.settings.values for variable in integration.env_vars)
            if begun or integration.source_type != "system":
                yield integration.why_off
            return
        for part in get_args(Part):
            try:
                if loaded := self._load(integration, part):
                    yield from loaded.source.warnings
            except WatchbillError as error:
                yield error

    def _load(self, integration: Integration, part: Part) -> Loaded | None:
        path = integration.folder / f"{part}.py"
        if path not in self._files:
            if not path.is_file():
                return None
            try:
                self._files[path] = self._run(integration, part, path)
            except WatchbillError as error:
                self._files[path] = error
        if isinstance(outcome := self._files[path], WatchbillError):
            raise outcome.with_traceback(None)
        return outcome

    def _run(self, integration: Integration, part: Part, path: Path) -> Loaded:
        for needed in integration.python_dependencies:
            if not find_spec(needed.module):
                cause = f"The integration {integration.id!r} needs a package that is not installed."
                raise WatchbillError(cause, f"Install {needed.package} in watchbill's Python environment.")
        source = Source(path, Path(path.name), "", integration.source_type)
        source.settings = integration.settings
        token = _loading.set(integration)
        try:
            loaded = load(source)
        finally:
            _loading.reset(token)
        if part in _EXPORTS and _EXPORTS[part] not in loaded.namespace:
            raise WatchbillError(f"{path}: it defines no {_EXPORTS[part]!r}.", "Define it, or remove the file.")
        return loaded
