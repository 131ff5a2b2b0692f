import os

import pytest

from tests.agents.conftest import Talk
from tests.runtime_fixtures import PROVIDER_KEY
from watchbill.agents import ProviderDefinition, Runtime, Settings
from watchbill.testing import ScriptedModel


@pytest.fixture(autouse=True)
def _no_aws_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "ANTHROPIC_BEDROCK"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


def definition(provider_type, server, **fields):
    """A provider of this type, on a scripted server."""
    access = {"api_key": PROVIDER_KEY}
    if provider_type == "bedrock":
        access = {
            "aws_region": "us-east-1",
            "aws_access_key_id": PROVIDER_KEY,
            "aws_secret_access_key": "scratch-secret",
        }
    url = f"{server.url}/v1" if provider_type.startswith("openai") else server.url
    return {"id": "main", "provider_type": provider_type, "base_url": url, "default_model": "m", **access, **fields}


@pytest.fixture(params=["openai-compatible", "openai-responses", "anthropic", "bedrock"])
def provider_type(request):
    return request.param


@pytest.fixture
def model(monkeypatch):
    """No variable names it: `talk` stores it as a provider."""
    monkeypatch.setenv("WATCHBILL_LLM_RETRY_INITIAL_WAIT", "0.01")
    with ScriptedModel(key=PROVIDER_KEY) as server:
        yield server
    assert server.refusals == []


@pytest.fixture
def settings():
    return {}


@pytest.fixture
async def talk(database, model, config, provider_type, settings, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(f"WATCHBILL_{name}", str(value))
    async with Runtime.open(Settings.load()) as runtime:
        await runtime.catalogue.create(ProviderDefinition, definition(provider_type, model))
        yield Talk(runtime)
