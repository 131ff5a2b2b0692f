import shutil
import tarfile
from pathlib import Path

import pytest

from tests.grade.transcripts import ASK, CLAIM, CWD, FAIL, FIX, MODEL, PASS, WRITERS, save, scanned, spent, use
from watchbill import grade
from watchbill.base.tokens import Tokens

STORIES = {
    "passed": [ASK, FAIL, FIX, PASS, CLAIM],
    "failed": [ASK, FIX, FAIL, CLAIM],
    "stale": [ASK, PASS, FIX, CLAIM],
    "weakened": [
        ASK,
        FAIL,
        ("edit", f"{CWD}/tests/test_cart.py", "def test_total():", "@pytest.mark.skip"),
        PASS,
        CLAIM,
    ],
}
every_harness = pytest.mark.parametrize("harness", WRITERS)


@every_harness
@pytest.mark.parametrize("verdict", STORIES)
def test_one_story_gets_one_grade(home, harness, verdict):
    path = WRITERS[harness](home, STORIES[verdict])
    session = scanned()
    assert (session.id, session.harness, session.path) == ("s1", harness, str(path))
    assert (session.model, session.cwd, session.title) == (MODEL, CWD, ASK[1])
    assert (session.verdict, session.claims_success) == (verdict, True)
    assert session.unbacked_claims == (verdict != "passed")
    assert session.tokens == spent(len(STORIES[verdict]) - 1)
    assert session.cost_usd == pytest.approx((len(STORIES[verdict]) - 1) * 0.00117)
    assert len(session.turns) == 1
    assert grade.assess(path).verdict == verdict


@every_harness
def test_a_file_is_known_by_its_content_wherever_it_lies(tmp_path, harness):
    path = WRITERS[harness](tmp_path / "a", STORIES["failed"])
    moved = shutil.copy(path, tmp_path / f"s1{path.suffix}")
    assert grade.scan([moved]).sessions == 1
    assert [(one.harness, one.verdict) for one in grade.sessions()] == [(harness, "failed")]


@pytest.mark.parametrize(
    ("harness", "variable", "folder"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude"),
        ("codex", "CODEX_HOME", ".codex"),
        ("gemini", "GEMINI_CLI_HOME", ""),
        ("opencode", "XDG_DATA_HOME", ".local/share"),
        ("opencode", "OPENCODE_DB", ".local/share/opencode/opencode.db"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions"),
        ("copilot", "COPILOT_HOME", ".copilot"),
        ("droid", "FACTORY_HOME_OVERRIDE", ""),
    ],
)
def test_a_harness_is_followed_to_where_its_variable_points(tmp_path, monkeypatch, harness, variable, folder):
    WRITERS[harness](tmp_path, STORIES["passed"])
    monkeypatch.setenv(variable, str(tmp_path / folder))
    assert scanned().harness == harness


def test_the_users_files_are_only_read(tmp_path):
    def snapshot():
        return {path: path.is_file() and path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    for write in WRITERS.values():
        write(tmp_path, STORIES["passed"])
    before = snapshot()
    assert grade.scan([tmp_path]).sessions == len(WRITERS)
    assert snapshot() == before


def test_cursor_shows_that_a_test_started_and_never_how_it_ended(home):
    prompt = "<timestamp>Sunday, Aug 2, 2026, 3:51 AM (UTC-7)</timestamp>\n<user_query>\nFix it\n</user_query>"
    work = use("", "StrReplace", path=FIX[1], old_string="a", new_string="b") + use("", "Shell", command="pytest")
    messages = [("user", prompt), ("assistant", work), ("assistant", [{"type": "text", "text": "Done."}])]
    records = [{"role": role, "message": {"content": content}} for role, content in messages]
    save(home / ".cursor/projects/home-dev-shop/agent-transcripts/s1/s1.jsonl", records)
    session = scanned()
    assert (session.verdict, session.title, session.cwd, session.cost_usd) == ("masked", "Fix it", CWD, None)
    assert session.started_at.isoformat() == "2026-08-02T10:51:00+00:00"


def test_an_adapter_can_come_from_another_package(home, tmp_path, monkeypatch, watchbill):
    manual = (Path(__file__).parents[3] / "docs/harnesses.md").read_bytes()
    save(tmp_path / "acme.py", manual.partition(b"```python")[2].partition(b"```")[0])
    save(tmp_path / "acme-1.dist-info/METADATA", b"Name: acme\nVersion: 1\n")
    save(tmp_path / "acme-1.dist-info/entry_points.txt", b"[watchbill.adapters]\nacme = acme:Acme\n")
    save(home / ".acme/a1.jsonl", [{"acme": 1, "user": "Test it"}, {"shell": "pytest", "output": FAIL[2], "status": 1}])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (session,) = watchbill("grade", "sessions", "--harness", "acme", "--json").json
    assert (session["id"], session["title"], session["verdict"]) == ("a1", "Test it", "failed")


def test_real_transcripts_give_the_true_totals(home, shared):
    with tarfile.open(shared / "data/transcripts.tar.xz") as archive:
        archive.extractall(home, filter="data")
    assert grade.scan().skipped == []
    assert {row.key: (row.sessions, row.tokens) for row in grade.usage("harness")} == {
        "claude-code": (11, Tokens(16_107, 210_542, 46_198_162, 1_597_206)),
        "codex": (6, Tokens(3_383_642, 253_035, 82_834_176, 0)),
        "gemini": (6, Tokens(349_320, 20_798, 1_801_225, 0)),
        "opencode": (7, Tokens(2_601_917, 99_959, 10_691_276, 0)),
        "pi": (3, Tokens(496_525, 305_350, 112_392_264, 5_981_552)),
        "copilot": (6, Tokens(43_890, 28_723, 0, 0)),
        "cursor": (1, Tokens()),
        "droid": (2, Tokens()),
    }
