"""Running the fleet. As a program, this is the fleet that is started on demand."""

import logging
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from watchbill.base.http_server import listen, run_async, serve, url_of
from watchbill.fleet.gateway.errors import refusal_response
from watchbill.fleet.gateway.routes import Gateway
from watchbill.fleet.running import Endpoint, announced
from watchbill.fleet.runtimes.engines import Engines
from watchbill.fleet.runtimes.upstream import open_session
from watchbill.fleet.settings import Settings, load_settings


async def serve_fleet(port: int, on_ready: Callable[[Endpoint], None], config: Path | None = None) -> None:
    """Serve on loopback until cancelled. Meanwhile this is the fleet that `local_fleet` gives to everyone."""
    await _serve(port, load_settings(config), on_ready, on_demand=False)


async def _serve(port: int, settings: Settings, on_ready: Callable[[Endpoint], None], *, on_demand: bool) -> None:
    with listen("127.0.0.1", port) as listener:
        endpoint = Endpoint(f"{url_of(listener)}/v1", settings.api_key or "unused")
        async with open_session() as http:
            engines = Engines(settings, http)
            try:
                with announced(endpoint, settings.context_limit, on_demand=on_demand):
                    on_ready(endpoint)
                    await serve(Gateway(settings, engines, http).app(), listener, refusal_response)
            finally:
                await engines.close()


def _main(config: str) -> None:
    """Nobody types this fleet's key, so it can always have one, which keeps the machine's other users out."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    settings = replace(load_settings(Path(config)), api_key=secrets.token_hex(24))
    with suppress(KeyboardInterrupt):
        run_async(_serve(0, settings, lambda endpoint: None, on_demand=True))


if __name__ == "__main__":
    _main(sys.argv[1])
