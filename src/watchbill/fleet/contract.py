"""What a caller may rely on, beyond OpenAI's shapes."""

import msgspec

from watchbill.fleet.placement.speed import Source

CONTRACTS = {"inference": [1]}


class Health(msgspec.Struct, frozen=True):
    status: str
    product: str
    version: str
    contracts: dict[str, list[int]]


class Estimate(msgspec.Struct, frozen=True):
    """A dry run's answer. It assumes that the answer takes all the tokens that it may."""

    model: str
    key_id: str
    node: str
    system_id: str
    prompt_tokens: int
    """Estimated: counting would need the model loaded."""
    max_completion_tokens: int
    seconds: float | None
    cost_usd: float | None
    source: Source | None
    """Of the speed. None for an attached server that has answered nothing yet."""
