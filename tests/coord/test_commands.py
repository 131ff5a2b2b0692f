import json
import subprocess

import pytest

from watchbill.base.http_server import listen, url_of
from watchbill.coord import Notification, Space, WorkspaceView, ensure_passport


@pytest.mark.parametrize("served", [False, True])
def test_the_fifteen_step_loop(seed_space, serve, tmp_path, served):
    where = ["--url", serve()["url"]] if served else ["--root", tmp_path]

    def call(agent, *words):
        return json.loads(seed_space(*words, "--passport-id", agent, *where).stdout)

    for agent in ("alpha", "beta"):
        session = call(agent, "register", "--working-on=smoke")["session"]
    assert call("beta", "heartbeat")["session"]["id"] == session["id"]
    space = call("alpha", "join", "smoke-test-room")["space"]
    assert call("beta", "join", "smoke-test-room")["space"]["id"] == space["id"]
    message = call("alpha", "post", "smoke-test-room", "hello", "from", "alpha")["message"]
    assert [each["content"] for each in call("beta", "messages", "smoke-test-room")["messages"]] == ["hello from alpha"]
    pointer = f"space-message:{space['id']}/{message['id']}"
    notification = call("alpha", "notify", "--to", "beta", "--pointer", pointer)["notification"]
    assert call("beta", "notifications", "--wait", "30") == {"notifications": [notification]}
    call("beta", "ack", notification["id"])
    assert call("beta", "notifications") == {"notifications": []}
    call("alpha", "end", "smoke-test-room")
    assert call("alpha", "messages", "smoke-test-room")["messages"] == [message]
    (tmp_path / ".seedrop/space/live.db").unlink()
    for agent in ("alpha", "beta"):
        call(agent, "register")
    assert call("alpha", "messages", "smoke-test-room")["messages"] == [message]


def test_an_agent_enters_works_and_hands_over_from_a_subfolder(watchbill, repo):
    def view(*words, **expected):
        return watchbill("view", *words, cwd=repo / "src", **expected)

    assert view("sync").stdout == "Synced repo. Files: 4.\n"
    assert view("claim", "a.py", "Fix", "it", "--agent", "bob", "--json").json["target"] == "src/a.py"
    refusal = view("claim", "*.py", "Tidy", "--json", status=1)
    assert (refusal.stdout, len(refusal.stderr.splitlines())) == ("", 2)
    assert 'bob holds src/a.py for "Fix it"' in refusal.stderr
    assert "Notified bob" in watchbill("space", "notify", "--to", "bob", "--pointer", "lease:src/a.py").stdout
    view("log", "--mission", "Fix", "--summary", "Done \x1b[2Jnow", "--changed-path", "a.py", "--agent", "bob")
    assert view("release", "--mine", "--agent", "bob", "--json").json[0]["owner"] == "bob"
    assert "summary: Done now" in view("context").stdout
    assert len(view("context", "--json", "--budget", "900").stdout.encode()) <= 900
    view("claim", "a.py", status=2)


def test_seed_space_keeps_seedrops_habits(seed_space, repo):
    def call(*words, **expected):
        return seed_space(*words, "--root", repo, **expected)

    assert call("preflight", status=1).stdout.startswith("ok: no")
    assert json.loads(call("--unknown", "value", "view", "sync").stdout)["workspace_id"] == "repo"
    assert json.loads(call("lock", "--target=src", "--intent", "-x", "--owner", "bob").stdout)["type"] == "lock"
    assert len(json.loads(call("release", "src", "--owner", "bob").stdout)) == 1
    packet = json.loads(call("log", "--mission", "m", "--summary", "s", "--validation-status", "great").stdout)
    assert (packet["agent"], packet["validation"]) == ("agent", {"status": "unknown", "commands": []})
    id = json.loads(call("task", "create", "--title", "Fix").stdout)["task_id"][:8]
    call("task", "assign", id, "bob", "--note", "Please")
    assert call("task", "list").stdout == f"{id}\tclaimed\tbob\tFix\n"
    call("run", "start", "--goal", "Goal")
    assert json.loads(call("run", "finish", "failed", "--cause", "No time").stdout)["status"] == "failed"
    assert "--mission" in call("log", status=1).stderr
    assert "Usage" in seed_space().stdout


def test_the_files_are_the_repos_if_it_has_them_and_else_the_users(watchbill, repo, home):
    def joined(*options):
        return watchbill("space", "join", "room", "--json", *options, cwd=repo / "src").json["space"]["id"]

    assert (home / ".seedrop/space/spaces" / joined()).is_dir()
    own = joined("--root", repo)
    assert (repo / ".seedrop/space/spaces" / own).is_dir()
    assert joined() == joined("--root", repo / ".seedrop/space") == own


def test_a_passport_is_made_on_first_use_and_then_names_the_agent(home, monkeypatch, tmp_path):
    ensure_passport("codex")
    path = home / ".seedrop/id/agents/codex.json"
    passport = json.loads(path.read_text())
    assert (passport["version"], passport["agent_id"], passport["metadata"]["session_count"]) == ("1.0", "codex", 0)
    monkeypatch.setenv("SEEDROP_PASSPORT", str(path))
    assert WorkspaceView.open(tmp_path).agent == "codex"


@pytest.mark.parametrize("command", [["messages", "room"], ["notifications"], ["inbox"]])
def test_follow_prints_each_as_it_comes(tmp_path, command):
    space, mail = Space.open("room", tmp_path, passport_id="a"), Notification.open(tmp_path, passport_id="a")
    words = ["watchbill", "space", *command, "--follow", "--json", "--agent", "a", "--root", tmp_path]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as follower:
        try:
            for _ in range(3):
                sent = mail.send("a", {"kind": "k", "ref": "r"}) if "notifications" in command else space.post("Hi @a")
                printed = json.loads(follower.stdout.readline())
                assert printed.get("message_id", printed["id"]) == sent.id
        finally:
            follower.kill()


def test_a_server_that_is_gone_is_a_short_error(watchbill):
    with listen("127.0.0.1", 0) as listener:
        url = url_of(listener)
        assert "already in use" in watchbill("space", "serve", "--port", listener.getsockname()[1], status=1).stderr
    assert "watchbill space serve" in watchbill("space", "presence", "--url", url, status=1).stderr


def test_agents_that_give_no_name_still_exclude_each_other(watchbill, repo):
    first = watchbill("view", "claim", "src", "Split it", "--json", cwd=repo).json
    assert "--agent" in watchbill("view", "claim", "src/a.py", "Rename it", cwd=repo, status=1).stderr
    assert watchbill("view", "claim", "src", "Split it", "--json", cwd=repo).json["id"] == first["id"]
    watchbill("view", "claim", "README.md", "Rewrite it", cwd=repo)


def test_a_servers_refusal_keeps_its_next_step(watchbill, serve):
    refusal = watchbill("space", "ack", "nothing", "--url", serve()["url"], status=1).stderr
    assert refusal == "error: There is no notification 'nothing'.\nList the notifications to see their ids.\n"


@pytest.mark.parametrize("text", ["- the lexer is done", "-1 from me", "--no-verify was used"])
def test_text_may_start_with_a_dash(watchbill, text):
    watchbill("space", "join", "room")
    assert watchbill("space", "post", "room", text, "--json").json["message"]["content"] == text
    assert watchbill("space", "post", "room", "--content", text, "--json").json["message"]["content"] == text
    assert "No such option" in watchbill("space", "post", "room", "Hi", "--rol", "human", status=2).stderr
