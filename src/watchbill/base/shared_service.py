"""A background process that lives for as long as anyone on this machine uses it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from watchbill.base.files import locked

T = TypeVar("T")


@asynccontextmanager
async def shared_service(
    folder: Path, start: Callable[[], Awaitable[T]], stop: Callable[[], Awaitable[None]]
) -> AsyncIterator[T]:
    """Use the service, giving what `start` returns. The last user out calls `stop`.

    Every user calls `start`, one at a time, so it must adopt a service that already runs: another user's, or the
    orphan of one that was killed. `stop` must accept a service that is gone, or never came up.
    """
    users = folder / "users.lock"
    with ExitStack() as membership:
        try:
            async with changing(folder):
                membership.enter_context(locked(users, shared=True))
                service = await start()
            yield service
        finally:
            async with changing(folder):
                membership.close()
                with suppress(BlockingIOError), locked(users, wait=False):
                    await stop()


def changing(folder: Path) -> AbstractAsyncContextManager[None]:
    """The right to start or stop the service of this folder."""
    return exclusively(folder / "change.lock")


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    """Hold a lock file. It polls, because a thread that waits in the kernel cannot be cancelled."""
    with ExitStack() as held:
        while True:
            with suppress(BlockingIOError):
                held.enter_context(locked(path, wait=False))
                break
            await asyncio.sleep(0.02)
        yield
