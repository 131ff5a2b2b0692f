"""From an upstream's report to a line of the traffic log."""

import time
from typing import Literal

from watchbill.fleet.gateway.events import Report
from watchbill.fleet.placement.ranking import Place
from watchbill.fleet.registry.traffic import Served

_FEWEST_TIMED_PROMPT_TOKENS = 16
"""When nearly all of a prompt was cached, the time of the rest says nothing of the speed."""


def metered(
    place: Place, run_id: str, report: Report, seconds: float, status: Literal["ok", "failed", "cancelled"]
) -> Served:
    """`seconds` is the gateway's clock, which is charged only where the runtime has none."""
    node, offer = place
    tokens_in, tokens_out = (
        (report.usage.prompt_tokens, report.usage.completion_tokens) if report.usage else (None, None)
    )
    if timings := report.timings:
        seconds = (timings.prompt_ms + timings.predicted_ms) / 1000
        writing = timings.predicted_per_second if timings.predicted_n > 1 else None
        reading = timings.prompt_per_second if timings.prompt_n >= _FEWEST_TIMED_PROMPT_TOKENS else None
    else:
        writing = tokens_out / seconds if tokens_out and seconds else None
        reading = tokens_in / seconds if tokens_in and seconds and tokens_out is None else None
    return Served(
        version=1,
        time=time.time(),
        run_id=run_id,
        key_id=node.key_id,
        system_id=offer.system_id,
        model_id=offer.subject,
        runtime_id=offer.runtime,
        quantisation=offer.quantisation,
        status=status,
        seconds=seconds,
        cost_usd=node.cost_usd(seconds),
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        tokens_per_second=writing,
        prompt_tokens_per_second=reading,
    )
