"""Programs that the runtime needs and a machine may lack, fetched once from conda-forge into the cache."""

import errno
import logging
import shutil
from pathlib import Path

from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import cache
from watchbill.base.shared_service import exclusively

log = logging.getLogger(__name__)

_ROOM_BYTES = 250 * 2**20
_PACKAGE_SECONDS = 300  # Otherwise a download that stalls never ends.


async def provision(name: str, packages: list[str]) -> Path:
    """The `bin` folder of these packages. An install that was cut off, or moved, is made again."""
    programs = cache().resolve() / "programs"
    prefix = programs / name
    if not _is_whole(prefix):  # So a cache that has it may be read-only.
        async with exclusively(programs / "install.lock"):
            if not _is_whole(prefix):
                log.info("Downloading %s (first use only)", name)
                shutil.rmtree(prefix, ignore_errors=True)
                await _install(name, packages, prefix, programs / "downloads")
                write_atomic(prefix / ".complete", bytes(prefix))
                shutil.rmtree(programs / "downloads", ignore_errors=True)  # With the halves that earlier tries left.
    return prefix / "bin"


def _is_whole(prefix: Path) -> bool:
    """The programs have the folder's path built into them."""
    return (mark := prefix / ".complete").exists() and mark.read_bytes() == bytes(prefix)


async def _install(name: str, packages: list[str], prefix: Path, downloads: Path) -> None:
    from rattler import Client, Gateway, VirtualPackage, install, solve
    from rattler.exceptions import GatewayError, InstallerError, SolverError
    from rattler.networking import RetryMiddleware

    client = Client([RetryMiddleware()], timeout=_PACKAGE_SECONDS)
    gateway = Gateway(cache_dir=downloads / "index", client=client)
    try:
        records = await solve(["conda-forge"], packages, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=prefix, cache_dir=downloads, client=client, show_progress=False)
    except (GatewayError, InstallerError, SolverError) as error:
        if shutil.disk_usage(prefix.parent).free < _ROOM_BYTES:  # The error does not say so.
            raise MachineError.of(OSError(errno.ENOSPC, f"There is no room for {name}", prefix.parent)) from error
        raise WatchbillError(
            f"Could not fetch {name} from conda-forge: {str(error).splitlines()[0]}",
            "Check the network, your proxy (HTTPS_PROXY) and its certificate (SSL_CERT_FILE), then try again.",
        ) from error
