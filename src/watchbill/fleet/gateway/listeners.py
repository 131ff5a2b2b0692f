"""The daemon's two further listeners, which are taken before anything slow starts."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from watchbill.base.errors import ConflictError, UsageError, WatchbillError
from watchbill.base.files import locked
from watchbill.base.http_server import is_loopback, listen
from watchbill.fleet.nodes.roster import ADDRESS_PATTERN
from watchbill.fleet.settings import fleet_folder

log = logging.getLogger(__name__)

DEFAULT_PEER_PORT = 8765


@contextmanager
def control_socket(path: Path) -> Iterator[socket.socket]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(fleet_folder() / "daemon.lock", wait=False))
        except BlockingIOError:
            raise ConflictError("This node's daemon is running already.", "Stop that one first.") from None
        if path.is_socket():
            path.unlink()  # A killed daemon's.
        listener = held.enter_context(socket.socket(socket.AF_UNIX))
        try:
            listener.bind(str(path))
        except OSError as error:
            raise WatchbillError(f"Cannot listen at {path}: {error}.", "Choose another path with --socket.") from error
        held.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)  # Nobody can connect before `listen`.
        listener.listen(2048)
        yield listener


@contextmanager
def peer_socket(bind: str, advertise: str | None) -> Iterator[tuple[socket.socket, str]]:
    """The listener, and the address that the other nodes are told."""
    host, port = _split(bind, DEFAULT_PEER_PORT)
    if host in ("0.0.0.0", "[::]") and not advertise:
        raise UsageError(f"Other nodes cannot call {host}.", f"Add --advertise with {_own_addresses()}.")
    try:
        listener = listen(host.strip("[]"), port)
    except WatchbillError as error:
        raise WatchbillError(error.cause, f"Give --listen a free port at {_own_addresses()}.") from error
    with listener:
        if is_loopback(listener.getsockname()[0]) and not advertise:  # Debian gives its own host name such an address.
            log.warning("%s is loopback, so no other machine can call it. Use %s.", host, _own_addresses())
        host, port = _split(advertise or host, listener.getsockname()[1])
        yield listener, f"{host}:{port}"


def _own_addresses() -> str:
    every = (one.address for card in psutil.net_if_addrs().values() for one in card if one.family == socket.AF_INET)
    reachable = ", ".join(address for address in every if not is_loopback(address))
    return f"one of this machine's addresses ({reachable or 'it has none'})"


def _split(address: str, default_port: int) -> tuple[str, int]:
    for whole in (address, f"{address}:{default_port}", f"[{address}]:{default_port}"):
        host, _, port = whole.rpartition(":")
        if re.fullmatch(ADDRESS_PATTERN, whole) and int(port) < 2**16:
            return host, int(port)
    raise UsageError(f"{address!r} is not an address.", "Give HOST or HOST:PORT, such as 192.168.1.20:8765.")
