"""The short name under which a checkout's sessions are grouped."""

import os
import re
from contextlib import suppress
from pathlib import Path

UNKNOWN = "unknown"
_WORKTREE = re.compile(r"(?:/\.claude/|/\.git/|/\.|(?<![._-])[._-]+)worktrees/.*")


def repo_key(folder: str) -> str:
    """The last two parts of the main checkout's path, as in `acme/shop`. A folder that is gone counts as it reads."""
    parts = _WORKTREE.sub("", _checkout(folder).replace("\\", "/")).strip("/").split("/")
    if parts[0] in ("home", "Users") and len(parts) > 1:
        parts[:2] = ["~"]
    return "/".join(parts[-2:]) or UNKNOWN


def _checkout(folder: str) -> str:
    """The top of the working tree; for a linked worktree, its entry in the main checkout's `.git`."""
    if os.path.isabs(folder) and os.path.isdir(folder):
        for top in (Path(folder), *Path(folder).parents):
            with suppress(OSError, ValueError):
                if (top / ".git").is_file() and "/.git/worktrees/" in (link := (top / ".git").read_text("utf-8")):
                    return os.path.normpath(top / link.removeprefix("gitdir:").strip())
                if (top / ".git").exists() and top != Path.home():
                    return str(top)
    return folder
