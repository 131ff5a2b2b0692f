"""CPU of the server and PostgreSQL for a streamed one-tool turn over HTTP, after 20 turns of history.

Every side has a database on the same embedded PostgreSQL, the same scripted model and the same tool. A sample is the
mean over turns 19 to 23 of four new conversations. Child processes, such as our background grading, count.
"""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import psycopg

from bench.harness import Comparison, alternate, python_peer
from bench.stage import Server, cpu_seconds, postgres, serving, watchbill_up
from watchbill.base.home import home
from watchbill.testing import Answer, Asked, ScriptedModel, call

AGNO = "agno[os,postgres,openai]==3.1.10"
LANGGRAPH = ["langgraph==1.3.6", "langgraph-checkpoint-postgres==3.3.1", "langchain==1.7.1", "langchain-openai==1.8.11"]
SERVING = ["fastapi", "uvicorn[standard]", "psycopg[binary,pool]", "greenlet"]
PEERS = Path(__file__).with_name("peers")

HISTORY, MEASURED, CONVERSATIONS, ROUNDS = 18, 5, 4, 5
NOTE = "High water is at noon."
WORDS = ["berth", "tide", "harbour", "the", "is", "at", "north", "pier", "wind", "light", "and", "of", "keel", "chart"]

# 100,000 messages of other conversations.
FILL = """
WITH channel AS (
    INSERT INTO watchbill.channels (id, name, bot_id, active_session_id)
    SELECT gen_random_uuid(), 'old', 'default', gen_random_uuid() FROM generate_series(1, 1000) RETURNING *
), session AS (INSERT INTO watchbill.sessions (id, channel_id) SELECT active_session_id, id FROM channel RETURNING id)
INSERT INTO watchbill.messages
SELECT id, seq, id, jsonb_build_object('type', 'user', 'text', repeat(md5(seq::text), 9)), now()
FROM session, generate_series(1, 100) AS seq;
ANALYZE watchbill.channels, watchbill.sessions, watchbill.messages
"""


@dataclass
class Side:
    server: Server
    request: Callable[[str, str], dict]
    text_in: Callable[[dict], str]

    def turn(self, conversation: str, message: str) -> str:
        with self.server.http.stream("POST", **self.request(conversation, message)) as response:
            lines = [line for line in response.iter_lines() if line.startswith("data: ")]
        return "".join(self.text_in(json.loads(line[6:])) for line in lines)


def measure(scratch: Path) -> Iterator[Comparison]:
    workspace = home() / "workspaces/default"
    workspace.mkdir(parents=True)
    (workspace / "note.txt").write_text(NOTE)
    with ExitStack() as stack:
        database = stack.enter_context(postgres())
        model = stack.enter_context(ScriptedModel(otherwise=answer))

        def ours(url: str) -> Side:
            return Side(
                stack.enter_context(watchbill_up(model.url, WATCHBILL_DATABASE_URL=url)),
                lambda thread, text: {"url": "/chat/stream", "json": {"message": text, "client_id": thread}},
                lambda event: event["delta"] if event["type"] == "text_delta" else "",
            )

        def peer(name: str, *packages: str) -> Server:
            program = [python_peer(*packages, *SERVING) / "python", PEERS / f"{name}_server.py"]
            return stack.enter_context(
                serving(lambda port: [*program, port, database(name), f"{model.url}/v1", workspace])
            )

        def compared(work: str, sides: dict[str, Side], target: float) -> Comparison:
            samples = alternate({name: partial(_sample, side, model) for name, side in sides.items()}, ROUNDS)
            mib = {name: side.server.mib for name, side in sides.items()}
            return Comparison(work, "ms", samples, target, mib=mib)

        agno = Side(
            peer("agno", AGNO),
            lambda thread, text: {
                "url": "/agents/bench/runs",
                "data": {"message": text, "session_id": thread, "stream": "true"},
            },
            lambda event: (event.get("content") or "") if event["event"] == "RunContent" else "",
        )
        langgraph = Side(
            peer("langgraph", *LANGGRAPH),
            lambda thread, text: {"url": "/chat", "json": {"message": text, "thread": thread}},
            lambda event: event["delta"],
        )
        small = ours(database("small"))
        sides = {"watchbill": small, "Agno AgentOS 3.1.10": agno, "LangGraph 1.3.6": langgraph}
        yield compared("CPU for a streamed one-tool turn", sides, target=0.5)

        large = ours(url := database("large"))
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(FILL)
        sides = {"100,000 messages stored": large, "a new database": small}
        yield compared("The same turn as the database grows", sides, target=1.15)


def prose(seed: str, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def answer(asked: Asked) -> Answer:
    if asked.messages[-1].role != "tool":
        return call("file", operation="read", path="note.txt")
    return Answer(prose(asked.messages[-3].text.split()[-1], 100))


def _sample(side: Side, model: ScriptedModel) -> float:
    conversations = [str(uuid4()) for _ in range(CONVERSATIONS)]

    def play(numbers: range) -> None:
        for number in numbers:
            for conversation in conversations:
                tag = uuid4().hex
                assert side.turn(conversation, f"{prose(tag, 20)} {tag}") == prose(tag, 100), "the reply is wrong"
                seen = model.asked[-1].messages
                assert (len(seen), NOTE in seen[-1].text) == (number * 4 + 3, True), "the model lacked some history"
                model.asked.clear()

    play(range(HISTORY))
    before = cpu_seconds(side.server)
    play(range(HISTORY, HISTORY + MEASURED))
    return (cpu_seconds(side.server) - before) * 1000 / (MEASURED * CONVERSATIONS)
