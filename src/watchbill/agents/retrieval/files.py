"""A folder's files as they are on disk now. No symlink is followed, not even one that replaces a file meanwhile."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path

from pathspec import GitIgnoreSpec

from watchbill.agents.retrieval.chunking import cutter_for
from watchbill.agents.retrieval.records import Folder
from watchbill.agents.retrieval.sources import Source, digest_of, fingerprint
from watchbill.base.errors import WatchbillError

MAX_FILE_BYTES = 500_000
_NEVER = (".*", "node_modules/", "__pycache__/", "site-packages/")
_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_SETTLED_NS = 2_000_000_000
"""A file that changed more recently might change again within one tick of the file system's clock."""

_Stamp = tuple[int, int, int, int]


class Files:
    """Remembers each file's hash, so that listing an unchanged folder reads no file."""

    def __init__(self, folder: Folder) -> None:
        self._root = folder.root
        self.scope = str(folder.root)
        self.directories: set[str] = set()
        """Those that the last listing went through."""
        self._known: dict[str, tuple[_Stamp | None, Source]] = {}
        wanted, unwanted = _spec(folder.patterns), _spec((*folder.exclude, *_NEVER))
        self._enters = lru_cache(100_000)(lambda path: not unwanted.match_file(f"{path}/"))
        self._wants = lru_cache(100_000)(lambda path: wanted.match_file(path) and not unwanted.match_file(path))

    def listing(self) -> list[Source]:
        known = {}
        settled = time.time_ns() - _SETTLED_NS
        for path, status in self._walk():
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if (entry := self._known.get(path)) and entry[0] == stamp:
                known[path] = entry
            else:
                known[path] = (stamp if status.st_ctime_ns < settled else None, self._source(path))
        self._known = known
        return [source for _, source in known.values()]

    def gone(self, paths: dict[int, str]) -> list[int]:
        """Which of these stored files no longer exist. One that does may belong to other patterns."""
        return [file_id for file_id, path in paths.items() if not os.path.isfile(self._root / path)]

    def _source(self, path: str) -> Source:
        read = partial(_read, self._root / path)
        digest = digest_of(path, read())
        return Source(fingerprint(self.scope, path), self.scope, path, path, digest, read, cutter_for(path))

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        directories = set()
        pending = [(self.scope, "")] if os.path.realpath(self.scope) == self.scope else []
        while pending:
            directory, prefix = pending.pop()
            with suppress(OSError), os.scandir(directory) as entries:
                directories.add(directory)
                for entry in entries:
                    path = prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        pending += [(entry.path, f"{path}/")] if self._enters(path) else []
                    elif entry.is_file(follow_symlinks=False) and self._wants(path):
                        with suppress(OSError):
                            yield path, entry.stat(follow_symlinks=False)
        self.directories = directories


def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise WatchbillError(f"A file pattern is wrong: {error}.", "Write it as in a .gitignore.") from error


def _read(path: Path) -> str:
    """The file's text, or nothing if it is binary, too large, unreadable or behind a symlink."""
    with suppress(OSError), ExitStack() as stack:
        parent = None
        for name in path.parent.parts:
            parent = os.open(name, _PASS_THROUGH, dir_fd=parent)
            stack.callback(os.close, parent)
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        stack.callback(os.close, descriptor)
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            with open(descriptor, encoding="utf-8-sig", errors="replace", closefd=False) as file:
                text = file.read(MAX_FILE_BYTES)
            return "" if "\0" in text else text
    return ""
