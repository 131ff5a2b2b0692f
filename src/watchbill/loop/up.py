"""The agent server, joined to the local fleet and the grader."""

from collections.abc import Callable

from fastapi import FastAPI

from watchbill.agents import Runtime, SendBack, Settings, Turn, announced, create_app
from watchbill.base.http_server import listen, serve, url_of
from watchbill.loop.grading import grading_in_background
from watchbill.loop.local_models import LocalModels


class _Served(LocalModels):
    def __init__(self, grade_soon: Callable[[], None]) -> None:
        super().__init__()
        self._grade_soon = grade_soon

    async def end_of_turn(self, turn: Turn) -> SendBack | None:
        self._grade_soon()
        return None


async def serve_agents(settings: Settings, host: str, port: int, on_ready: Callable[[FastAPI, str], None]) -> None:
    """Serve until cancelled. `on_ready` gets the app, to add pages to, and its address."""
    with listen(host, port) as listener:
        url = url_of(listener)
        async with (
            grading_in_background() as grade_soon,
            _Served(grade_soon) as seams,
            Runtime.open(settings, seams) as runtime,
        ):
            app = create_app(runtime)
            with announced(url, settings.admin_api_key or settings.server_key()):
                on_ready(app, url)
                await serve(app, listener)
