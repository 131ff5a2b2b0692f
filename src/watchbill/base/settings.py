"""Settings, from the config folder's `.env` and from `WATCHBILL_*` variables.

A bare `DATABASE_URL` or `API_KEY` in the shell belongs to the user's own application, so it is never read.
"""

import io
import os
from collections.abc import Mapping
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.base.files import read_text
from watchbill.base.home import default_config

PREFIX = "WATCHBILL_"


def read_settings(config: Path | None = None) -> dict[str, str]:
    """Every setting that has a value, by its upper-case name without the prefix. The environment beats the file."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
    return read_env_file((config or default_config()) / ".env") | _tidied(variables)


def read_env_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = read_text(path)
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or (entry.key and entry.value is None):
            blank_lines = entry.original.string.removesuffix(entry.original.string.lstrip()).count("\n")
            line = entry.original.line + blank_lines
            raise WatchbillError(f"{path}:{line}: this line is not a setting.", "Write it as NAME=value.")
    return _tidied(dotenv_values(stream=io.StringIO(text)))


def _tidied(values: Mapping[str, str | None]) -> dict[str, str]:
    return {
        name.upper().removeprefix(PREFIX): text for name, value in values.items() if (text := (value or "").strip())
    }
