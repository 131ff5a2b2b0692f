import httpx2
import pytest

from watchbill.agents import create_app


@pytest.fixture
async def http(talk):
    transport = httpx2.ASGITransport(create_app(talk.runtime))
    headers = {"Authorization": f"Bearer {talk.runtime.settings.server_key()}"}
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
        yield client
