"""What every call of git needs."""

import os

_ANOTHER_REPO = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def git_environment() -> dict[str, str]:
    """Without the variables that git sets inside its own hooks, which would aim a command at another repo."""
    return {name: value for name, value in os.environ.items() if name not in _ANOTHER_REPO}
