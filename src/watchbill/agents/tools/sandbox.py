"""The bubblewrap sandbox: the workspace is writable, toolchains are readable, and nothing else is there."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from watchbill.agents.programs import provision
from watchbill.agents.settings import Settings
from watchbill.agents.tools.toolchains import mounts, private_folders
from watchbill.agents.tools.workspace import Workspace
from watchbill.base.errors import WatchbillError
from watchbill.base.home import home
from watchbill.base.shared_service import shared_service

_ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
_DEVICES = ["--proc", "/proc", "--dev", "/dev"]


class NoSandboxError(Exception):
    """Its text says why there is none."""


@asynccontextmanager
async def sandbox(workspace: Workspace, cwd: Path) -> AsyncIterator[list[str]]:
    """The start of a command line that runs the rest of it in the sandbox."""
    program = await bubblewrap(workspace.settings)
    places = workspace.protected()

    # Only what exists can be mounted read-only, so empty folders hold the places of protected names meanwhile.
    async def hold_places() -> None:
        for path in places:
            with suppress(OSError):
                path.mkdir()

    async def free_places() -> None:
        for path in places:
            with suppress(OSError):
                path.rmdir()

    locks = home() / "sandboxes" / hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:16]
    async with shared_service(locks, hold_places, free_places):
        network = ["--share-net"] if workspace.options.network else []
        files = _file_system(workspace)
        if not any(word.startswith("/workspace") for word in files):
            files += ["--symlink", str(workspace.root), "/workspace"]
        yield [program, *_ISOLATION, *network, *files, *_DEVICES, "--chdir", str(cwd), "--"]


def _file_system(workspace: Workspace) -> list[str]:
    """Each mount lies over those before it."""
    root = workspace.root
    shown = mounts(workspace)
    covered = [path for path in private_folders(workspace) if any(map(path.is_relative_to, shown))]
    guarded = [path.resolve() for path in workspace.protected() + workspace.off_limits]
    layers = [
        ("--tmpfs", [Path("/tmp"), Path.home()]),
        ("--ro-bind-try", shown),
        ("--tmpfs", [path for path in covered if path.exists()]),
        ("--ro-bind-try", _git_folders(root)),
        ("--bind", [root]),
        ("--tmpfs", [workspace.neighbours] if workspace.neighbours else []),
        ("--bind", [workspace.base] if workspace.neighbours else []),
        ("--ro-bind-try", [path for path in guarded if path.is_relative_to(root)]),
        ("--tmpfs", [path for path in workspace.hidden() if path.exists()]),
    ]
    return [
        word for option, paths in layers for path in paths for word in [option, *[str(path)] * (1 + ("bind" in option))]
    ]


def _git_folders(root: Path) -> list[Path]:
    """The folders outside a linked worktree that git reads."""
    if not (root / ".git").is_file():
        return []
    own = (root / (root / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    common = own / "commondir"
    return [own, (own / common.read_text().strip()).resolve()] if common.is_file() else [own]


async def bubblewrap(settings: Settings) -> str:
    """The program's path. Raises `NoSandboxError` where it cannot be used."""
    if not settings.sandbox:
        raise NoSandboxError("the setting SANDBOX is off")
    if not sys.platform.startswith("linux"):
        raise NoSandboxError("bubblewrap needs Linux")
    try:
        program = shutil.which("bwrap") or str(await provision("bubblewrap", ["bubblewrap"]) / "bwrap")
    except WatchbillError as error:
        raise NoSandboxError(error.cause) from error
    if refusal := await asyncio.to_thread(_refusal, program):
        raise NoSandboxError(refusal)
    return program


@cache
def _refusal(program: str) -> str:
    """Why this machine does not let bubblewrap work, as many containers do not. Empty if it works."""
    trial = [program, *_ISOLATION, "--ro-bind", "/", "/", *_DEVICES, "true"]
    result = subprocess.run(trial, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return (result.stderr.strip() or "bubblewrap failed") if result.returncode else ""
