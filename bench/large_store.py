"""Years of heavy use, or a share of them: graded sessions, a shared repo, tools, and the agent server's history."""

import random
import subprocess
import time
from pathlib import Path

import httpx2
import psycopg

from bench.corpus import ClaudeCode, Codex
from bench.harness import BIN
from bench.post import filled
from bench.stories import Story
from bench.sync import write_tree
from watchbill import coord
from watchbill.base.home import default_config, home

SESSIONS, FILES, MESSAGES, TOOLS = 20_000, 40_000, 100_000, 500
CHANNELS, BOT_TASKS, REPO_TASKS = 1000, 10_000, 500
_ONE_IN_THE_REPO = 10

_TOOL = '''
@register
def {verb}_{noun}_{number}(name: str, limit: int = 10) -> str:
    """{purpose}"""
    return name
'''
_CONFIG = {
    "workflows/look.yaml": "steps: [{id: look, prompt: Look around.}]",
    "workflows/broken.yaml": "steps: [{id: first, type: exec, prompt: 'false'}]",
    "workflows/gated.yaml": """steps:
        - {id: first, prompt: Look., requires_approval: true}
        - {id: second, prompt: Look., requires_approval: true}""",
    "tool_policies.yaml": """
        - {tool_name: exec_command, action: require_approval, conditions: {arguments: {command: {in: [ask]}}}}""",
}

# One real turn and one real task, copied. Half of the messages go to that turn's own session, the rest elsewhere.
_COPIES = """
SET search_path = watchbill;
CREATE TEMP TABLE first AS SELECT * FROM messages WHERE session_id = '{session}';
WITH channel AS (
    INSERT INTO channels (id, name, bot_id, active_session_id)
    SELECT gen_random_uuid(), 'old ' || n, 'default', gen_random_uuid() FROM generate_series(1, {channels}) n
    RETURNING *
) INSERT INTO sessions (id, channel_id) SELECT active_session_id, id FROM channel;
CREATE TEMP TABLE copies AS
    SELECT gen_random_uuid() AS turn, id AS session, channel_id AS channel, n, now() - random() * interval '1 y' AS time
    FROM sessions, generate_series(1, CASE id WHEN '{session}' THEN {turns} / 2 ELSE {turns} / 2 / {channels} END) n
    WHERE id = '{session}' OR id NOT IN (SELECT session_id FROM messages);
INSERT INTO messages SELECT session, seq + (SELECT count(*) FROM first) * n, turn, body, time FROM first, copies;
UPDATE sessions SET watermark = last - 99, archived = last - 100
    FROM (SELECT max(seq) AS last FROM messages) longest WHERE id = '{session}';
INSERT INTO turns (id, channel_id, session_id, request, status, owner, expires_at, created_at)
    SELECT turn, channel, session, request, status, owner, time, time FROM turns, copies WHERE session_id = '{session}';
INSERT INTO trace_events (correlation_id, session_id, channel_id, bot_id, event_type, event_name, data, created_at)
    SELECT turn, session, channel, bot_id, event_type, event_name, data, time
    FROM trace_events, copies WHERE session_id = '{session}' ORDER BY time;
INSERT INTO tasks (id, status, channel_id, correlation_id, root_id, work, run_count, result, scheduled_at, created_at)
    SELECT turn, status, channel, turn, turn, work, run_count, result, time, time
    FROM (SELECT * FROM tasks WHERE id = '{task}') task, (SELECT * FROM copies LIMIT {tasks}) some_copies;
ANALYZE
"""


class _Curious(Story):
    """Some of its messages end in a question, as real ones do. Without any, `grade asks` would read them all."""

    def prose(self, median: int) -> str:
        return super().prose(median)[:-1] + self.rng.choice("?.........")


def write_files(repo: Path, share: float) -> dict[str, str]:
    """Everything that needs no server. Gives the names by which requests can ask for some of it."""
    rng = random.Random(2)
    write_tree(repo, int(FILES * share))
    view = coord.WorkspaceView.open(repo, agent="bench")
    for _ in range(int(REPO_TASKS * share)):
        view.tasks.create(Story(rng).prose(1))
    filled(coord.Space.open("general", repo, passport_id="agent"), int(MESSAGES * share))
    for number in range(int(SESSIONS * share)):
        story = _Curious(rng, "" if number % _ONE_IN_THE_REPO else str(repo), steps=2)
        (Codex if number % 3 else ClaudeCode)(repo.parent, rng, story).grow()
    session = ClaudeCode(repo.parent, rng, Story(rng, str(repo)))
    for _ in range(30):
        session.grow()
    _write_config(session.story, int(TOOLS * share))
    for command in "view sync", "view log --mission Bench --summary Filled", "setup --yes", "grade search first":
        subprocess.run([BIN / "watchbill", *command.split()], cwd=repo, check=True, stdout=subprocess.DEVNULL)
    return {"name": session.id, "transcript": str(session.path), "file": session.story.files[0]}


def _write_config(story: Story, tools: int) -> None:
    functions = [
        _TOOL.format(verb=story.word(), noun=story.word(), number=number, purpose=story.prose(1))
        for number in range(tools)
    ]
    for path, text in {
        default_config() / "tools/many.py": "\n".join(["from watchbill.agents import register", *functions]),
        **{default_config() / name: text for name, text in _CONFIG.items()},
        home() / "workspaces/default/note.txt": "High water is at noon.",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def fill_database(http: httpx2.Client, url: str, share: float) -> dict[str, str]:
    """Gives the ids of a long conversation, a turn, a task and a workflow run."""
    http.post("/chat", json={"message": "When is high water?", "client_id": "sweep"}).raise_for_status()
    with psycopg.connect(url, autocommit=True) as database:
        channel, session, turn = database.execute("SELECT channel_id, session_id, id FROM watchbill.turns").fetchone()
        task = http.post("/api/v1/admin/tasks", json={"prompt": "Look around.", "bot_id": "default"}).json()["id"]
        run = http.post("/api/v1/admin/workflows/look/run", json={}).json()["id"]
        while database.execute("SELECT 1 FROM watchbill.tasks WHERE status IN ('pending', 'running')").fetchone():
            time.sleep(0.1)
        sizes = {"channels": CHANNELS, "turns": MESSAGES // 5, "tasks": BOT_TASKS}
        database.execute(_COPIES.format(session=session, task=task, **{k: int(n * share) for k, n in sizes.items()}))
    ids = {"channel_id": channel, "session_id": session, "correlation_id": turn, "task_id": task, "run_id": run}
    return {name: str(value) for name, value in ids.items()}
