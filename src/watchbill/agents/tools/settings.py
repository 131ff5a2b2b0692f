"""The settings of tools."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from watchbill.agents.catalogue.policy import Action
from watchbill.agents.catalogue.values import Listed
from watchbill.agents.settings import Section, Url
from watchbill.agents.tools.addresses import Network


class ToolSettings(Section, frozen=True):
    tool_policy_enabled: bool = True
    tool_policy_default_action: Action = "allow"
    parallel_tool_execution: bool = True
    parallel_tool_max_concurrent: PositiveInt = 10

    python_load_timeout: float = Field(30, gt=0, le=3600)
    python_tool_timeout: PositiveFloat = 600
    client_tool_timeout: PositiveFloat = 120

    searxng_url: Url = ""
    fetch_allowed_networks: Annotated[tuple[Network, ...], Listed] = ()
    fetch_timeout: PositiveFloat = 30
