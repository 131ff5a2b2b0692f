"""Who may use the server: a client with a key, or a browser that has followed the login link."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from watchbill.agents.keys import Scope, live_key
from watchbill.agents.rate_limit import WrongKeys
from watchbill.agents.runtime import Runtime
from watchbill.base.files import stored_key
from watchbill.base.home import home
from watchbill.base.http_guard import bearer_token, is_key
from watchbill.base.http_server import is_loopback

_HOW = "Send 'Authorization: Bearer KEY', with the key that `watchbill up` names."
_UNGUESSABLE_CHARS = 32
_CHAT = ("/chat", "/chat/stream", "/v1/chat/completions")
_ALL: tuple[Scope, ...] = ("chat", "admin")


class Access:
    def __init__(self, runtime: Runtime) -> None:
        self._catalogue = runtime.catalogue
        self._key = runtime.settings.server_key()
        self._admin_key = runtime.settings.admin_api_key or self._key
        self._wrong_keys = WrongKeys()
        # It changes with the key, and neither shows the key nor can be found by guessing it.
        derived = hmac.new(stored_key(home() / "login.key").encode(), self._admin_key.encode(), "sha256").hexdigest()
        self.login_token = derived[:32]
        """For the link and the cookie."""
        # Browsers share cookies between the ports of one host, so two servers need two names.
        self.cookie = f"watchbill-{derived[-8:]}"

    def scopes(self, request: Request) -> tuple[Scope, ...]:
        if not (token := bearer_token(request.headers)):
            return _ALL if is_key(request.cookies.get(self.cookie, ""), self.login_token) else ()
        address = request.client.host if request.client else ""
        # Many may share an address, as behind a proxy, and one must not shut out the rest where that protects nothing.
        if len(token) >= _UNGUESSABLE_CHARS or is_loopback(address):
            return self._scopes_of(token)
        if seconds := self._wrong_keys.wait(address):
            raise _too_many("Too many wrong keys came from this address.", seconds)
        if not (scopes := self._scopes_of(token)):
            self._wrong_keys.note(address, token)
        return scopes

    def admits(self, request: Request) -> bool:
        """To the pages, which show every transcript."""
        return "admin" in self.scopes(request)

    def _scopes_of(self, token: str) -> tuple[Scope, ...]:
        if is_key(token, self._admin_key):
            return _ALL
        if is_key(token, self._key):
            return ("chat",)
        stored = live_key(self._catalogue, token)
        return () if not stored else _ALL if "admin" in stored.scopes else stored.scopes


def _too_many(cause: str, seconds: int) -> HTTPException:
    return HTTPException(429, f"{cause} Try again in {seconds} seconds.", {"Retry-After": str(seconds)})


class NoKeyError(HTTPException):
    def __init__(self) -> None:
        super().__init__(422, f"The Authorization header is missing. {_HOW}")


class _Needs(HTTPBearer):
    """As a security scheme, it also puts each route's scope in the OpenAPI document."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(scheme_name=scope, description=f"A key with the scope {scope}.")
        self._scope = scope

    async def __call__(self, request: Request) -> Runtime:  # type: ignore[override]
        scopes = request.app.state.access.scopes(request)
        if self._scope in scopes:
            runtime: Runtime = request.app.state.runtime
            if seconds := runtime.rate_limit.admit(bearer_token(request.headers), chat=request.scope["path"] in _CHAT):
                raise _too_many("This key is over its rate limit.", seconds)
            return runtime
        if scopes:
            raise HTTPException(403, "This key may only chat. Use ADMIN_API_KEY, or a key with the scope admin.")
        if "authorization" not in request.headers and not request.cookies:
            raise NoKeyError
        raise HTTPException(401, f"The key is wrong or has expired. {_HOW}", {"WWW-Authenticate": "Bearer"})


Admitted = Annotated[Runtime, Depends(_Needs("chat"))]
"""The runtime, for a caller who may chat. A route has no other way to it."""
Admin = Annotated[Runtime, Depends(_Needs("admin"))]
"""The runtime, for a caller who may change how the server is set up."""
