"""Samples of what the grader and coordination store. Each function gives the paths to keep."""

import shutil
import subprocess
import sys

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS
from watchbill import coord, grade

STORY = [ASK, FAIL, FIX, PASS, ("run", "git commit -am Fix", "[main 1a2b3c4] Fix", 0), CLAIM]


def grade_samples(home):
    """An index whose transcripts are gone, with its text index, checkpoints and export."""
    t.codex(home, [ASK, FIX, CLAIM], "boast")
    parent = t.claude_code(home, STORY[:2], "mend")
    child = t.save(parent.with_suffix("") / "subagents/agent-a.jsonl", t.claude_records([FIX], "a", 15))
    grade.scan()
    child.unlink()
    t.claude_code(home, STORY, "mend")
    grade.scan()
    grade.search("discount")
    export = ["grade", "export", "--all", "--format", "json", "--out", home / "export.json", "--yes"]
    subprocess.run([sys.executable, "-m", "watchbill", *export], check=True)
    for harness in ".claude", ".codex":
        shutil.rmtree(home / harness)
    return ["watchbill/grade", "export.json"]


def coord_samples(home):
    repo = home / "repo"
    t.save(repo / "cart.py", b"total = 1\n")
    view = coord.WorkspaceView.open(repo, agent="alice")
    view.sync()
    view.claim_signal(target="cart.py", intent="Fix the discount")
    view.log(mission="Fix the discount", summary="Half done.", open_threads=["Rounding"])
    mail = coord.Notification.open(repo, passport_id="bob")
    room = coord.Space.open("room", repo, passport_id="alice")
    room.post("@bob first", request_id="r1")
    room.post("@bob second")
    inbox = coord.Mentions.open(repo, passport_id="bob")
    inbox.ack(inbox.list()[0].id)
    sent = [mail.send("bob", {"kind": "task", "ref": ref}, ttl_ms=3 * 10**12) for ref in ("read", "unread")]
    mail.ack(sent[0].id)
    return ["repo"]
