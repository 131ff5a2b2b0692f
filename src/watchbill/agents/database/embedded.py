"""A real PostgreSQL on a private Unix socket, shared by every watchbill process of one home."""

import asyncio
import hashlib
import logging
import os
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from watchbill.agents.programs import provision
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.home import home
from watchbill.base.shared_service import changing, shared_service

log = logging.getLogger(__name__)

_MAJOR = 18
_PATIENCE_SECONDS = 120
_WATCH_SECONDS = 1
_LONGEST_SOCKET_FOLDER = 88  # A socket's whole path is limited to 103 bytes on macOS, and 107 on Linux.
_INITDB = ["-U", "watchbill", "-A", "trust", "-E", "utf8", "--locale=C"]
_UNICODE = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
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
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not await _accepts(conninfo):
                    if self._child is None and self._postmaster() is None:
                        await self._launch(sockets)
                    elif self._child and self._child.poll() is not None:
                        raise self._failure()
                    await asyncio.sleep(0.02)
                return conninfo
        raise self._failure()

    async def keep(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if self._child and self._child.poll() is not None:  # Until it is reaped, no other server may start.
                self._child = None
            if self._postmaster():
                continue
            try:
                async with changing(self.folder):
                    await self.start()
                reported = ""
                log.warning("The embedded PostgreSQL had stopped, and is running again.")
            except (WatchbillError, OSError) as error:  # As while the dead server's workers still hold its memory.
                if reported != str(error):
                    log.warning("%s", reported := str(error))

    async def stop(self) -> None:
        with suppress(psutil.NoSuchProcess, TimeoutError):
            if postmaster := self._postmaster():
                postmaster.send_signal(signal.SIGINT)
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    while self._postmaster():  # noqa: ASYNC110 - it may be another process's child
                        await asyncio.sleep(0.01)
                if self._child:
                    self._child.wait()

    async def _launch(self, sockets: Path) -> None:
        programs = await postgres_programs(_MAJOR)
        self._log.write_bytes(b"")
        if not self._data.exists():
            await self._create(programs / "initdb")
        options = ["-c", "listen_addresses=", "-c", f"unix_socket_directories={sockets}", "-p", "5432"]
        self._child = self._spawn([programs / "postgres", "-D", self._data, *options])

    async def _create(self, initdb: Path) -> None:
        """Make the cluster under another name, so that one which was cut off is never taken for whole."""
        draft = self._data.with_name("data.new")
        # Trigram search drops non-ASCII letters under the C ctype, but not every host has a better one.
        for ctype in (["--lc-ctype=C.UTF-8"], []):
            shutil.rmtree(draft, ignore_errors=True)
            if await asyncio.to_thread(self._spawn([initdb, "-D", draft, *_INITDB, *_UNICODE, *ctype]).wait) == 0:
                draft.rename(self._data)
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
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self._data / "postmaster.pid").read_bytes().partition(b"\n")[0]))
            if str(self._data) in process.cmdline():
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

    def _failure(self) -> WatchbillError:
        lines = self._log.read_text(errors="replace").splitlines() or ["no answer"]
        cause = next((line for line in lines if "FATAL" in line or "error:" in line), lines[-1])
        advice = "Run as an ordinary user" if cause.startswith("unshare") else f"See {self._log}"
        return WatchbillError(f"The embedded PostgreSQL did not start: {cause}", f"{advice}, {_OWN_SERVER}")


async def _accepts(conninfo: str) -> bool:
    try:
        await (await psycopg.AsyncConnection.connect(conninfo)).close()
    except psycopg.OperationalError:
        return False
    return True
