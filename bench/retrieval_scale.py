"""Searches of folders of three sizes, in an index of 50,000 passages: their time, and whether they find the passage.

The text is drawn from a Zipf distribution, and a loopback provider embeds it, so the times leave out the model.
"""

import asyncio
import os
import random
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from bench.embedding_server import EmbeddingServer
from watchbill.agents import Runtime, Settings
from watchbill.agents.retrieval.records import Folder

FOLDERS = [43_900, 6000, 100]
PASSAGES_A_FILE = 20
QUERIES = 50
WORDS = [f"w{rank}" for rank in range(30_000)]
FREQUENCIES = list(accumulate(1 / (rank + 10) for rank in range(len(WORDS))))


def write_folder(root: Path, count: int) -> list[tuple[str, str]]:
    """Gives queries, each of twelve words from one passage, with that passage's heading."""
    draw, passages = random.Random(count), []
    root.mkdir()
    for file in range(count // PASSAGES_A_FILE):
        topic = draw.sample(WORDS, 40)
        own = [
            (f"p{file}x{part}", draw.choices(WORDS, cum_weights=FREQUENCIES, k=100) + draw.choices(topic, k=50))
            for part in range(PASSAGES_A_FILE)
        ]
        (root / f"{file}.md").write_text("".join(f"# {heading}\n{' '.join(words)}\n" for heading, words in own))
        passages += own
    return [(" ".join(draw.sample(words, 12)), heading) for heading, words in draw.sample(passages, QUERIES)]


async def report(scratch: Path) -> list[str]:
    folders = {count: Folder(scratch.resolve() / str(count)) for count in FOLDERS}
    cases = {count: write_folder(folder.root, count) for count, folder in folders.items()}
    async with Runtime.open(Settings.load()) as runtime:
        start = time.perf_counter()
        for folder in folders.values():
            await runtime.retrieval.reindex(folder)
        stored = time.perf_counter()
        for folder in folders.values():
            await runtime.retrieval.search_folder(folder, "first")
        lines = [f"words indexed in {stored - start:.0f} s, vectors in {time.perf_counter() - stored:.0f} s more"]
        for count, folder in folders.items():
            times, found = [], 0
            for query, heading in cases[count]:
                start = time.perf_counter()
                hits = await runtime.retrieval.search_folder(folder, query, 5, 0)
                times.append(1000 * (time.perf_counter() - start))
                found += heading in [hit.heading for hit in hits]
            spread = f"median {median(times):.0f} ms, p95 {quantiles(times, n=20)[-1]:.0f} ms"
            lines.append(f"  a folder of {count:>6,} passages: {spread}; in the top 5 for {found} of {QUERIES}")
    return lines


def measure(scratch: Path) -> Iterator[str]:
    with EmbeddingServer() as server:
        settings = {
            "WATCHBILL_EMBEDDING_MODEL": "sum",
            "WATCHBILL_EMBEDDING_WAIT": "3600",
            "OPENAI_BASE_URL": server.url,
        }
        with patch.dict(os.environ, settings):
            yield "\n".join(asyncio.run(report(scratch)))
