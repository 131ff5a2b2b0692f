"""Recall of tool retrieval on a labelled set: fused, beside vectors alone and words alone."""

import asyncio
import os
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import yaml

from watchbill.agents import Runtime, Settings
from watchbill.agents.context.settings import ContextSettings
from watchbill.agents.providers.model import ToolSchema
from watchbill.agents.retrieval.records import Document

LABELLED = Path(__file__).with_name("labelled")
TARGET = 0.9
_NO_THRESHOLD = {"WATCHBILL_TOOL_RETRIEVAL_THRESHOLD": "0"}
SIDES = {
    "fused": _NO_THRESHOLD,
    "vectors alone": _NO_THRESHOLD | {"WATCHBILL_HYBRID_SEARCH_ENABLED": "false"},
    "words alone": {"WATCHBILL_EMBEDDING_MODEL": "none"},
    "fused, default threshold": {},
}


def tools() -> list[Document]:
    entries = yaml.safe_load((LABELLED / "tools.yaml").read_bytes())
    return [
        Document.of_tool(ToolSchema(name, description, {"properties": {key: {} for key in parameters.split()}}))
        for name, (description, parameters) in entries.items()
    ]


def halves() -> dict[str, list[tuple[str, str]]]:
    """Messages with the tool that each needs. Each half has one message for every tool."""
    entries = list(yaml.safe_load((LABELLED / "queries.yaml").read_bytes()).items())
    return {
        half: [(messages[(index + shift) % 2], tool) for index, (tool, messages) in enumerate(entries)]
        for shift, half in enumerate(["tuning", "held-out"])
    }


async def recall() -> tuple[dict[tuple[str, int], float], float]:
    """By half and by depth, and the median milliseconds of a search."""
    documents, shares, times = tools(), {}, []
    async with Runtime.open(Settings.load()) as runtime:
        threshold = runtime.settings.section(ContextSettings).tool_retrieval_threshold
        for half, cases in halves().items():
            results = []
            for message, tool in cases:
                start = time.perf_counter()
                hits = await runtime.retrieval.search(documents, message, 10, threshold, per_document=1)
                times.append(1000 * (time.perf_counter() - start))
                results.append((tool, [hit.title for hit in hits]))
            for depth in (5, 10):
                shares[half, depth] = mean(tool in found[:depth] for tool, found in results)
    return shares, median(times)


def measure(scratch: Path) -> Iterator[str]:
    lines = [f"{len(tools())} tools, {sum(map(len, halves().values()))} messages"]
    recalls = {}
    for side, settings in SIDES.items():
        with patch.dict(os.environ, settings):
            recalls[side], milliseconds = asyncio.run(recall())
        figures = [f"{half} @{depth} {share:.3f}" for (half, depth), share in recalls[side].items()]
        lines.append(f"  {side:<26}{'   '.join(figures)}   {milliseconds:.1f} ms a search")
    holds = recalls["fused"]["held-out", 5] >= TARGET
    yield "\n".join([*lines, f"  held-out recall@5, target at least {TARGET}: {'holds' if holds else 'MISSED'}."])


if __name__ == "__main__":  # Unlike `python -m bench`, this keeps the environment, and so measures the model it names.
    print(*measure(Path()))
