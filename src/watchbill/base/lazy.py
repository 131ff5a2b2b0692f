"""Lazy exports, so that importing a part costs only what the caller uses."""

import sys
from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, modules: dict[str, list[str]]) -> tuple[Callable[[str], object], list[str]]:
    """A package's `__getattr__` and `__all__`, from the names that each of its modules exports.

    The package repeats the names as imports under `if TYPE_CHECKING:`, and calls this under `else:`.
    """
    origins = {name: module for module, names in modules.items() for name in names}

    def load(name: str) -> object:
        if name not in origins:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{origins[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return load, sorted(origins)
