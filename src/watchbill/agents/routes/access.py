"""Who may use the server: a client with its key, or a browser that has followed the login link."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from watchbill.agents.runtime import Runtime
from watchbill.base.http_guard import bearer_token, is_key


class Access:
    def __init__(self, key: str) -> None:
        self._key = key
        self.login_token = hmac.new(key.encode(), b"login", "sha256").hexdigest()[:32]
        """For the link and the cookie. It is derived, so that neither shows the key."""
        # Browsers share cookies between the ports of one host, so two servers need two names.
        self.cookie = f"watchbill-{hmac.new(key.encode(), b'cookie', 'sha256').hexdigest()[:8]}"

    def admits(self, request: Request) -> bool:
        if token := bearer_token(request.headers):
            return is_key(token, self._key)
        return is_key(request.cookies.get(self.cookie, ""), self.login_token)


async def _runtime(request: Request) -> Runtime:
    if not request.app.state.access.admits(request):
        raise HTTPException(
            401,
            "The key is wrong or missing. Send 'Authorization: Bearer KEY', with the key that `watchbill up` names.",
            {"WWW-Authenticate": "Bearer"},
        )
    runtime: Runtime = request.app.state.runtime
    return runtime


Admitted = Annotated[Runtime, Depends(_runtime)]
"""The runtime, for a caller who may chat. A route has no other way to it."""
Admin = Annotated[Runtime, Depends(_runtime)]
"""The runtime, for a caller who may change how the server is set up."""
