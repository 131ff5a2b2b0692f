"""What the grader and the fleet promise each other. The flags' and the feed's promises are tested beside this file."""

import json
import os
import subprocess
import sys

import pytest

from tests.alone import copy_with_only
from tests.fleet.processes import serving
from tests.loop.closing.test_feed import SECRET, work

READING = [
    [],
    ["sessions"],
    ["usage"],
    ["rates"],
    ["commits"],
    ["carry-forward"],
    ["blame", "calc.py"],
    ["search", "add"],
    ["asks"],
    ["beliefs", "the tests pass"],
    ["ask", "who changed calc.py?"],
]
WATCHED = """
import json, sys
seen = []
sys.addaudithook(lambda event, arguments: event.startswith("socket.") and seen.append(event))
from watchbill.cli.root import root
for words in json.loads(sys.argv[1]):
    assert not root.main(["grade", *words], standalone_mode=False), words
seen += [name for name in sys.modules if name.startswith(("watchbill.fleet", "watchbill.agents"))]
sys.exit(str(seen) if seen else 0)
"""


def test_without_a_flag_the_grader_opens_no_socket_whatever_the_settings_say(repo, home, config):
    [session] = work(repo, home, "2 passed in 0.1s")
    names = [f"{prefix}{flag}" for prefix in ("", "GRADE_") for flag in ("ROUTE", "SUMMARIZE", "RESOLVE_ENTITIES")]
    (config / ".env").write_text("".join(f"{name}=true\n" for name in names))
    environment = os.environ | {f"WATCHBILL_{name}": "true" for name in names}
    of_one = [["show", session.id], ["handoff", session.id], ["export", session.id, "--yes"]]
    command = [sys.executable, "-c", WATCHED, json.dumps(READING + of_one)]
    result = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_an_export_is_redacted_and_waits_for_approval(watchbill, repo, home):
    [session] = work(repo, home, "2 passed in 0.1s")
    export = ["grade", "export", session.id, "--format", "atif", "--out", home / "out.json"]
    watchbill(*export, status=1)
    assert not (home / "out.json").exists()
    watchbill(*export, "--yes")
    assert "Fix add" in (home / "out.json").read_text()
    assert SECRET not in (home / "out.json").read_text()


def test_setup_asks_before_a_repo_gets_handoffs_and_they_are_redacted(watchbill, repo, session, view):
    def handoffs():
        session().ask(f"Use {SECRET}").edit().run("2 passed in 0.1s").stop(f"Done with {SECRET}.")
        return [path.read_text() for path in repo.glob(".seedrop/view/continuity/*")]

    assert "handoff" in watchbill("setup", status=1).stdout
    assert not (repo / ".seedrop").exists()
    watchbill("setup", "--yes")
    [handoff] = handoffs()
    assert "Done with" in handoff
    assert SECRET not in handoff


def test_a_running_fleet_and_the_grader_share_no_store_and_sync_nothing(watchbill, repo, home):
    [session] = work(repo, home, "2 passed in 0.1s")
    with serving() as node:
        assert node.get("/healthz")["contracts"] == {"inference": [1]}
        watchbill("grade")
        assert not [file for file in node.process.open_files() if "/grade/" in file.path or ".claude" in file.path]
        assert not [link for link in node.process.net_connections() if link.raddr and link.raddr.ip != "127.0.0.1"]
    holders = [
        path for path in (home / "watchbill").rglob("*") if path.is_file() and session.id.encode() in path.read_bytes()
    ]
    assert {path.relative_to(home / "watchbill").parts[0] for path in holders} == {"grade"}
    assert not list(home.rglob("outcomes"))
    assert "fleet" not in watchbill("grade", "--help").stdout


def test_the_dependencies_that_would_report_home_are_told_not_to():
    code = "import watchbill.base.hub, huggingface_hub.constants as hub; assert hub.HF_HUB_DISABLE_TELEMETRY"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("part", "command"),
    [("agents", ["check"]), ("coord", ["view", "sync"]), ("fleet", ["fleet", "recommend"]), ("grade", ["grade"])],
)
def test_each_part_works_with_the_others_removed(watchbill, repo, home, monkeypatch, part, command):
    monkeypatch.setenv("PYTHONPATH", copy_with_only(part, home / "alone"))
    assert watchbill(*command, "--json").json
