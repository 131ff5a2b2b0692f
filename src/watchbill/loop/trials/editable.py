"""A project that was installed with `pip install -e` is imported from the user's repo, even by tests in a worktree."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec


def on_own_code(check: str, repo: Path) -> str:
    """The check, made to import such projects from the worktree at whose root it runs."""
    sources = [project / "src" if (project / "src").is_dir() else project for project in _projects_in(repo)]
    path = ":".join(f'"$PWD"/{shlex.quote(str(source.relative_to(repo)))}' for source in sorted(sources))
    return f"export PYTHONPATH={path}; {check}" if path else check


def _projects_in(repo: Path) -> Iterator[Path]:
    """Installers record where each came from (PEP 610)."""
    if not (environment := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")):
        return
    for record in Path(environment).glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, msgspec.DecodeError, KeyError):
            project = Path(unquote(urlsplit(msgspec.json.decode(record.read_bytes())["url"]).path)).resolve()
            if project.is_relative_to(repo) and project.is_dir():
                yield project
