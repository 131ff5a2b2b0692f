"""The port at which other nodes call. TLS proves who calls, and the roster says whether they may."""

import asyncio
import socket
import ssl

from starlette.requests import Request

from watchbill.base.http_guard import BoundedProtocol
from watchbill.base.http_server import serve
from watchbill.fleet.errors import NotAMemberError
from watchbill.fleet.gateway.dispatch import Dispatcher
from watchbill.fleet.gateway.errors import refusal_response
from watchbill.fleet.gateway.inference import Inference
from watchbill.fleet.gateway.openapi import Operation
from watchbill.fleet.gateway.wire import make_app, read_body
from watchbill.fleet.nodes.certificates import server_context
from watchbill.fleet.nodes.envelope import Envelope
from watchbill.fleet.nodes.membership import admit
from watchbill.fleet.nodes.peers import News
from watchbill.fleet.nodes.roster import Roster, learn

_JOIN_PATH = "/v1/join"
_MOST_JOIN_BYTES = 8192


class _CertifiedProtocol(BoundedProtocol):
    """uvicorn does not tell an app the caller's certificate. This puts it in the state of each request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        shown = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        self.app_state = {"certificate": shown and ssl.DER_cert_to_PEM_cert(shown)}

    def eof_received(self) -> None:
        """A caller that has said goodbye cancels its work now, not once TLS has flushed what it no longer reads."""
        self.transport.abort()


class PeerPort:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._fleet = dispatcher.fleet
        self._tls = server_context()
        self._tls.sni_callback = lambda *_: self._trust_members()  # Called at the start of every handshake.
        self._trusted: set[str] = set()

    async def serve(self, listener: socket.socket) -> None:
        routes = [
            Operation(f"POST {_JOIN_PATH}", self._join, Roster, Envelope),
            Operation("POST /v1/exchange", self._exchange, News, Roster),
            *Inference(self._dispatcher, "node").routes(),
        ]
        app = make_app(routes, self._require_member)
        await serve(app, listener, refusal_response, http=_CertifiedProtocol, ssl_context_factory=lambda *_: self._tls)

    def _trust_members(self) -> None:
        """Removed ones too: TLS cannot forget a certificate, and they deserve to be told why they are refused."""
        for certificate in {member.certificate for member in self._fleet.peers.roster().members} - self._trusted:
            self._tls.load_verify_locations(cadata=certificate)
            self._trusted.add(certificate)

    def _require_member(self, request: Request) -> None:
        """Judged on every request, since a connection may outlast a membership."""
        size = int(request.headers.get("content-length", 0))
        if request.scope["path"] == _JOIN_PATH and 0 < size <= _MOST_JOIN_BYTES:
            return
        if all(member.certificate != request.state.certificate for member in self._fleet.peers.roster().present()):
            raise NotAMemberError(f"The node {self._fleet.local.settings.name} does not count the caller as a member.")

    async def _join(self, request: Request) -> Roster:
        return admit(await read_body(request, Envelope))

    async def _exchange(self, request: Request) -> News:
        theirs, ours = await read_body(request, Roster), self._fleet.peers.roster()
        return News(ours if theirs == ours else learn(theirs), self._fleet.local.node())
