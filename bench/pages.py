"""Each page, with 20,000 sessions of the last 30 days graded and 100,000 messages stored in one channel."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psycopg

from bench.corpus import write_corpus
from bench.harness import BIN, Comparison
from bench.stage import Server, postgres, watchbill_up
from tests.web import samples
from watchbill.base.home import transcripts
from watchbill.testing import ScriptedModel

SESSIONS, MESSAGES, LIMIT_MS = 20_000, 100_000, 150

_SETTLING_SECONDS = 20
"""For the scan of those messages, which is no part of a page."""
_REPEAT_THE_TURN = """
WITH copies AS (SELECT copy, gen_random_uuid() AS id FROM generate_series(1, %s) copy), turns AS (
    INSERT INTO watchbill.turns (id, channel_id, session_id, request, status, owner, expires_at)
    SELECT copies.id, channel_id, session_id, request, 'done', owner, expires_at FROM watchbill.turns, copies
)
INSERT INTO watchbill.messages SELECT session_id, seq + 3 * copy, copies.id, body, created_at
FROM watchbill.messages, copies
"""
_ARCHIVE_THEM = "UPDATE watchbill.sessions SET archived = %(seq)s, watermark = %(seq)s + 1"
_FIXED = """
    / /overview /overview?days=365 /sessions /sessions?offset=19000 /sessions?verdict=failed&repo=acme/shop&days=7
    /sessions?q=invoices /sessions?model=opus&unbacked=1 /models /models?by=repo /models/fleet /models/measurements
    /coordination /automation /automation/workflows /automation/heartbeats /automation/tasks/new /settings/providers
    /settings/bots/edit?id=default /settings/budgets /settings/channels
"""


def measure(scratch: Path) -> Iterator[Comparison]:
    samples.write_month(scratch, SESSIONS)
    largest = write_corpus(scratch, 40 * 2**20)[-1]
    repo = samples.shared_repo(scratch / "shop")
    subprocess.run([BIN / "watchbill", "grade", "scan"], check=True, stdout=subprocess.DEVNULL)
    with postgres() as create, ScriptedModel(otherwise="An **answer**, with `code`. " * 20) as model:
        url = create("pages")
        with watchbill_up(model.url, WATCHBILL_DATABASE_URL=url) as server:
            server.http.post("/chat", json={"message": "Hello"}).raise_for_status()
            with psycopg.connect(url) as connection:
                connection.execute(_REPEAT_THE_TURN, [MESSAGES // 3])
                connection.execute(_ARCHIVE_THEM, {"seq": MESSAGES // 3 * 3})
            next(transcripts().iterdir()).unlink()
            server.http.post("/chat", json={"message": "This writes the whole transcript"}).raise_for_status()
            paths = list(_paths(server, repo, largest.id))
            time.sleep(_SETTLING_SECONDS)
            times = {path: [_milliseconds(server, path) for _ in range(6)] for path in paths}
            mib = {"watchbill": server.mib}
    slowest = sorted(times, key=lambda path: -median(times[path]))
    usual, first = median(map(median, times.values())), max(ms[0] for ms in times.values())
    yield Comparison(
        f"the slowest of {len(times)} pages: {slowest[0]}",
        "ms",
        {"watchbill": times[slowest[0]], "the target": [LIMIT_MS]},
        target=1,
        note=f"The median page takes {usual:.0f} ms, and the slowest first visit {first:.0f} ms.",
        mib=mib,
    )


def _paths(server: Server, repo: Path, long_session: str) -> Iterator[str]:
    yield from _FIXED.split()
    [listed] = server.http.get("/api/v1/channels").json()
    channel = f"/channels/{listed['id']}"
    yield from (channel + rest for rest in ("", "?before=50000", "/files", "/prompt", "/settings"))
    view = server.http.post("/coordination", data={"folder": str(repo)}).json()["then"]
    yield from (f"{view}?tab={tab}" for tab in ("work", "spaces", "handoffs", "audit"))
    yield from (f"/sessions/{long_session}?tab={tab}" for tab in ("timeline", "score", "handoff", "export"))
    yield re.findall(r'href="([^"#]+)#cited', server.http.get(f"/sessions/{long_session}").text)[0]


def _milliseconds(server: Server, path: str) -> float:
    started = time.perf_counter()
    server.http.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)
