"""Where watchbill keeps things."""

import os
from pathlib import Path


def home() -> Path:
    """The folder of all state, created on first use and readable by its owner alone."""
    return _folder("WATCHBILL_HOME", "user_data_dir")


def cache() -> Path:
    """The folder of downloads. Anything in it can be fetched again."""
    return _folder("WATCHBILL_CACHE", "user_cache_dir")


def default_config() -> Path:
    """The folder of the user's own files, unless `--config` names another. It need not exist."""
    return home() / "config"


def transcripts() -> Path:
    """The folder in which the runtime writes transcripts, and the grader finds them."""
    return home() / "transcripts"


def _folder(variable: str, platform_default: str) -> Path:
    named = os.environ.get(variable)
    if not named:
        import platformdirs

        named = getattr(platformdirs, platform_default)("watchbill")
    folder = Path(named).expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
