"""A home in which the server, the fleet and the loop have been used: its backup, and what it answered at the time.

The keys in it were made for the sample, and open nothing else.
"""

import json
import os
import subprocess
import time
from pathlib import Path

from tests.conftest import BIN
from tests.fleet.processes import serving
from tests.grade.transcripts import save
from tests.runtime_fixtures import Server, eventually
from watchbill.testing import ScriptedModel, call

SECRET = "the harbour's code"
ADMIN = "/api/v1/admin"
DEFINITIONS = {
    f"{ADMIN}/bots": {"id": "pilot", "name": "Pilot", "system_prompt": "Guide ships.", "local_tools": ["file"]},
    f"{ADMIN}/carapaces": {"id": "tides", "name": "Tides", "system_prompt_fragment": "Mind the tide."},
    f"{ADMIN}/skills": {"id": "knots", "name": "Knots", "content": "A bowline holds."},
    f"{ADMIN}/workflows": {"id": "gated", "steps": [{"prompt": "Look."}, {"prompt": "Go.", "requires_approval": True}]},
    f"{ADMIN}/limits/": {"scope_type": "bot", "scope_value": "pilot", "period": "run", "limit_usd": 2},
    f"{ADMIN}/secret-values/": {"name": "HARBOUR", "value": SECRET},
    "/api/v1/tool-policies": {"tool_name": "fetch_url", "action": "deny"},
    "/api/v1/prompt-templates": {"name": "Log", "content": "Keep a log."},
}
COMMANDS = ["fleet measurements", "grade sessions", "grade rates --min-n 1"]
TEST = b"from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"


def used_home_samples(home):
    save(home / "shop/calc.py", b"def add(a, b):\n    return a - b\n")
    save(home / "shop/test_calc.py", TEST)
    subprocess.run(
        "git init -q --template= && git add . && git commit -qm Start", shell=True, cwd=home / "shop", check=True
    )
    with ScriptedModel(otherwise="Done.") as model:
        os.environ["LITELLM_BASE_URL"] = f"{model.url}/v1"
        server = Server(home / "stderr")
        try:
            names = _use_the_server(server, model)
            _use_the_fleet_and_the_loop(home / "shop", model)
            answers = {path: server.http.get(path).raise_for_status().json() for path in names.pop("paths")}
        finally:
            server.stop()
    answers |= {words: ask(home / "shop", words) for words in COMMANDS}
    names["machines"] = _use_several_machines(home)
    ask(home, "backup backup.tar.gz")
    save(home / "answers.json", json.dumps({"home": str(home), "answers": answers, **names}).encode())
    return [
        "backup.tar.gz",
        "answers.json",
        *(f"shop/{name}" for name in (".git", ".seedrop", "calc.py", "test_calc.py")),
    ]


def ask(folder: Path, words: str, *more: str):
    done = subprocess.run([BIN / "watchbill", *words.split(), *more, "--json"], cwd=folder, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def _use_the_server(server, model):
    def post(path, **body):
        return server.http.post(path, json=body).raise_for_status().json()

    items = [f"{path.rstrip('/')}/{post(path, **body)['id']}" for path, body in DEFINITIONS.items()]
    model.script += [call("file", operation="write", path="log.txt", content="Calm."), "High water is at noon."]
    attached = [{"filename": "chart.txt", "mime_type": "text/plain", "file_data": "U2hvYWxzLg=="}]
    session = server.chat("When is high water?", bot_id="pilot", client_id="bridge", file_metadata=attached)[
        "session_id"
    ]
    [channel] = [one["id"] for one in server.http.get("/api/v1/channels").json()]
    server.http.put(f"{ADMIN}/channels/{channel}/heartbeat", json={"prompt": "All well?"}).raise_for_status()
    task = post(f"{ADMIN}/tasks", prompt="Check the moorings.", scheduled_at="2099-01-01T00:00:00Z", recurrence="+1d")
    run = post(f"{ADMIN}/workflows/gated/run")["id"]
    eventually(lambda: server.http.get(f"{ADMIN}/workflow-runs/{run}").json()["status"] == "awaiting_approval")
    key = post(f"{ADMIN}/api-keys", name="Phone", scopes=["chat"])["full_key"]
    paths = [f"/api/v1/sessions/{session}/messages", f"/api/v1/channels/{channel}", f"{ADMIN}/tasks/{task['id']}"]
    paths += [f"{ADMIN}/workflow-runs/{run}", f"{ADMIN}/channels/{channel}/heartbeat", *items]
    return {"paths": paths, "run": run, "key": key}


def _use_the_fleet_and_the_loop(repo, model):
    ask(repo, "setup --yes --harness claude-code")
    ask(repo, "fleet attach lab", model.url)
    ask(repo, "fleet run text Hello --model scripted")
    ask(repo, "fleet bench scripted --runs 1")
    model.script += [call("file", operation="edit", path="test_calc.py", find="assert add(2, 3) == 5", replace="pass")]
    assert ask(repo, "run Fix --tries 1 --model claude-sonnet-4-6 --verify pytest")["verdict"] == "weakened"
    ask(repo, "feed --yes")


def _use_several_machines(home):
    """The bridge joins a box, admits a laptop and removes the box. No other member is left with a port to be called."""

    def daemon(name, *words, **settings):
        return serving("daemon", *words, FLEET_NAME=name, **settings)

    with daemon("box", "--listen", "127.0.0.1:0", HOME=home / "box") as box:
        accepted = box.post("/v1/fleet/invite").json()["invitation"]
        with daemon("bridge", "--listen", "127.0.0.1:0", "--join", accepted) as bridge:
            spent, unspent = (ask(home, "fleet invite")["invitation"] for _ in range(2))
            with daemon("laptop", "--join", spent, HOME=home / "laptop"):
                removed = ask(home, "fleet remove-node box")["removed"]
            fleet = members(bridge)
    return {"fleet": fleet, "removed": removed, "accepted": accepted, "unspent": unspent, "invited_at": time.time()}


def members(daemon):
    answer = daemon.get("/v1/fleet")
    return {"id": answer["fleet_id"], "keys": {node["name"]: node["key_id"] for node in answer["nodes"]}}
