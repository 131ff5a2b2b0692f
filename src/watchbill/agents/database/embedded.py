"""A real PostgreSQL on a private Unix socket, shared by every watchbill process of one home."""

import asyncio
import errno
import hashlib
import logging
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from watchbill.agents.programs import provision
from watchbill.base.background import in_background
from watchbill.base.errors import LaterReleaseError, MachineError, WatchbillError
from watchbill.base.files import sync_folder
from watchbill.base.home import home
from watchbill.base.shared_service import changing, shared_service

log = logging.getLogger(__name__)

MAJOR = 18
"""Of a new cluster. One that exists keeps its own, since no other major version can read its files."""

_PATIENCE_SECONDS = 120
_WATCH_SECONDS = 1
_LINGER_SECONDS = 5
_LEAST_FREE_BYTES = 32 * 2**20  # Two segments of its write-ahead log.
_LONGEST_SOCKET_FOLDER = 88  # A socket's whole path is limited to 103 bytes on macOS, and 107 on Linux.
_INITDB = ["-U", "watchbill", "-A", "trust", "-E", "utf8", "--locale=C"]
_UNICODE = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
_COMPLAINT = re.compile(r"(?:FATAL|PANIC|error): +(.*)")
_OWN_SERVER = "or set DATABASE_URL in the config folder's .env to use a PostgreSQL of your own."


def embedded_folder() -> Path:
    return home().resolve() / "postgres"


@asynccontextmanager
async def embedded_postgres() -> AsyncIterator[str]:
    """Start or join the server, and give its connection string. If it dies meanwhile, it is started again."""
    cluster = _Cluster(embedded_folder())
    async with shared_service(cluster.folder, cluster.start, cluster.stop) as conninfo, in_background(cluster.keep()):
        yield conninfo


async def postgres_programs(major: int) -> Path:
    return await provision(f"postgresql-{major}", [f"postgresql {major}.*", "pgvector"])


class _Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._data = folder / "data"
        self._log = folder / "server.log"
        self._child: subprocess.Popen[bytes] | None = None

    async def start(self) -> str:
        self.folder.chmod(0o700)
        sockets = self._socket_folder()
        conninfo = make_conninfo(host=str(sockets), port=5432, user="watchbill", dbname="postgres")
        began, launched = time.monotonic(), False
        while refusal := await _refusal(conninfo):
            waited = time.monotonic() - began
            if os.strerror(errno.ENOSPC) in refusal or waited > _PATIENCE_SECONDS:
                raise self._failure()
            if not self._postmaster():
                # For a moment, a killed server's workers hold its memory, and no other can start.
                if launched and not ("shared memory" in self._cause() and waited < _LINGER_SECONDS):
                    raise self._failure()
                await self._launch(sockets)
                began, launched = began if launched else time.monotonic(), True
            await asyncio.sleep(0.02)
        return conninfo

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if self._postmaster():
                continue
            try:
                async with changing(self.folder):
                    await self.start()
                log.warning("The embedded PostgreSQL had stopped, and is running again.")
            except (WatchbillError, OSError) as error:
                log.warning("%s", error)

    async def stop(self) -> None:
        with suppress(psutil.NoSuchProcess, TimeoutError):
            if postmaster := self._postmaster():
                postmaster.send_signal(signal.SIGINT)
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    while self._postmaster():  # noqa: ASYNC110 - it may be another process's child
                        await asyncio.sleep(0.01)

    async def _launch(self, sockets: Path) -> None:
        major = int((self._data / "PG_VERSION").read_text()) if self._data.exists() else MAJOR
        if major > MAJOR:
            raise LaterReleaseError(f"{self._data}, which needs PostgreSQL {major},")
        programs = await postgres_programs(major)
        self._log.write_bytes(b"")
        if not self._data.exists():
            await self._create(programs / "initdb")
        # After a crash these can be empty, or name a process that is now a stranger's, and would forbid any start.
        for stale in (self._data / "postmaster.pid", sockets / ".s.PGSQL.5432.lock"):
            stale.unlink(missing_ok=True)
        options = ["-c", "listen_addresses=", "-c", f"unix_socket_directories={sockets}", "-p", "5432"]
        self._child = self._spawn([programs / "postgres", "-D", self._data, *options])

    async def _create(self, initdb: Path) -> None:
        """Each try has a folder of its own, since the `initdb` of a process that was killed may still run."""
        # Text search needs a ctype that knows all letters, but not every host has one.
        for ctype in (["--lc-ctype=C.UTF-8"], []):
            for abandoned in self.folder.glob("draft-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.folder))
            if await asyncio.to_thread(self._spawn([initdb, "-D", draft, *_INITDB, *_UNICODE, *ctype]).wait) == 0:
                draft.rename(self._data)
                sync_folder(self.folder)
                return
        raise self._failure()

    def _spawn(self, command: list[str | Path]) -> subprocess.Popen[bytes]:
        # PostgreSQL refuses to run as root. A user namespace gives it another name, and the files keep their owner.
        disguise = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
        with self._log.open("ab") as output:
            return subprocess.Popen(
                [*disguise, *command],
                cwd=self.folder,
                env={"PATH": f"{os.defpath}:/usr/sbin", "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _postmaster(self) -> psutil.Process | None:
        """The live server of this cluster. The id in a file left by a crash may now be a stranger's."""
        if self._child and self._child.poll() is None:  # It may not have written that file yet.
            return psutil.Process(self._child.pid)
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self._data / "postmaster.pid").read_bytes().partition(b"\n")[0]))
            if process.name() == "postgres" and self._data.samefile(process.cwd()):
                return process
        return None

    def _socket_folder(self) -> Path:
        path = os.fsencode(self.folder)
        if len(path) <= _LONGEST_SOCKET_FOLDER and b"," not in path:
            return self.folder
        short = Path("/tmp", f"watchbill-{hashlib.sha256(path).hexdigest()[:16]}")
        short.mkdir(mode=0o700, exist_ok=True)
        status = short.lstat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise WatchbillError(f"{short} is needed for the database's socket, and is not private.", "Remove it.")
        return short

    def _cause(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines() or ["no answer"]
        complaints = (found[1] for line in lines if (found := _COMPLAINT.search(line)))
        return next((text for text in complaints if not text.startswith("the database system is")), lines[-1])

    def _failure(self) -> WatchbillError:
        if shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:  # Then its log may not say so.
            return MachineError.of(OSError(errno.ENOSPC, "PostgreSQL has no room to start", self.folder))
        cause = self._cause()
        advice = "Run as an ordinary user" if cause.startswith("unshare") else f"See {self._log}"
        return WatchbillError(f"The embedded PostgreSQL did not start: {cause}", f"{advice}, {_OWN_SERVER}")


async def _refusal(conninfo: str) -> str:
    try:
        await (await psycopg.AsyncConnection.connect(conninfo)).close()
    except psycopg.OperationalError as error:
        return str(error)
    return ""
