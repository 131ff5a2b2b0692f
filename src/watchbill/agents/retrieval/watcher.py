"""Noticing that a folder's files have changed."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing

from watchbill.agents.retrieval.background import Background
from watchbill.agents.retrieval.records import Folder


class Watcher:
    """One thread for all folders.

    It is given each directory by name, since a recursive watch would follow symlinks and enter `node_modules`.
    """

    def __init__(self, background: Background, on_change: Callable[[Folder], None]) -> None:
        self._background = background
        self._on_change = on_change
        self._directories: dict[Folder, set[str]] = {}
        self._unchecked: set[Folder] = set()
        """Folders that may have changed while no watch was in place."""
        self._restart = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def watch(self, folder: Folder, directories: set[str]) -> None:
        if directories != self._directories.get(folder, set()):
            self._directories[folder] = directories
            self._unchecked.add(folder)
            self._restart.set()
            self._task = self._task or self._background.start(self._run())

    def close(self) -> None:
        """Wake the thread, which cancelling its task does not."""
        self._restart.set()

    async def _run(self) -> None:
        while True:
            await self._restart.wait()
            self._restart.clear()
            if paths := [path for paths in self._directories.values() for path in paths if os.path.isdir(path)]:
                try:
                    await self._watch(paths)
                except FileNotFoundError:
                    self._restart.set()

    async def _watch(self, paths: list[str]) -> None:
        from watchfiles import awatch

        batches = awatch(
            *paths,
            watch_filter=None,
            recursive=False,
            step=200,
            rust_timeout=1000,
            yield_on_timeout=True,
            stop_event=self._restart,
            ignore_permission_denied=True,
        )
        async with aclosing(batches):
            async for changes in batches:
                touched = {os.path.dirname(path) for _, path in changes}
                changed = {folder for folder, own in self._directories.items() if own & touched}
                if not self._restart.is_set():
                    changed, self._unchecked = changed | self._unchecked, set()
                for folder in changed:
                    self._on_change(folder)
