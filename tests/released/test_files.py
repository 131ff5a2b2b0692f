"""What each release stored still opens, whole. What a later one stored is refused, and left as it is."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.grade import transcripts as t
from tests.released import SAMPLES
from tests.released.files import STORY
from watchbill import coord, grade
from watchbill.base.errors import WatchbillError


@pytest.fixture(autouse=True, params=SAMPLES, ids=lambda path: path.name)
def _sample(request, home):
    shutil.unpack_archive(request.param, home)


@pytest.fixture
def repo(home):
    return home / "repo"


def check_sessions():
    mend, boast = grade.show("mend"), grade.show("boast")
    assert (mend.verdict, mend.tokens, mend.subagents) == ("passed", t.spent(6), 1)
    assert (mend.receipts[0].command, mend.commits[0].sha, len(mend.recoveries)) == ("pytest -q", "1a2b3c4", 1)
    assert (boast.verdict, boast.claims[0].claim.excerpt) == ("unverified", "All tests pass.")
    assert mend.cost_usd > 0


def test_the_index(watchbill):
    grade.scan()
    check_sessions()
    assert "Fix the discount" in watchbill("grade", "handoff", "mend").stdout
    assert "test_total" in watchbill("grade", "search", "assert").stdout
    watchbill("grade", "export", "--all", "--format", "json", "--out", "again.json", "--yes")


def test_a_session_goes_on_from_the_index_and_its_checkpoint(home):
    """A checkpoint is named for its transcript's path, which is another here."""
    folder = home / "watchbill/grade/checkpoints"
    (old,) = folder.iterdir()
    t.claude_code(home, STORY, "mend")
    grade.follow("claude-code", "mend")
    (new,) = set(folder.iterdir()) - {old}
    old.replace(new)
    t.claude_code(home, [*STORY, t.FIX], "mend")
    grade.scan()
    assert (grade.show("mend").verdict, grade.show("mend").subagents) == ("stale", 1)


def test_the_export_merges(home):
    shutil.rmtree(home / "watchbill")
    assert grade.merge(home / "export.json").added == 2
    check_sessions()


@pytest.mark.parametrize("index_kept", [True, False])
def test_the_space(repo, index_kept):
    if not index_kept:
        (repo / ".seedrop/space/live.db").unlink()
    mentions = coord.Mentions.open(repo, passport_id="bob").list()
    assert [(one.content, one.ack_result) for one in mentions] == [("@bob first", "done"), ("@bob second", None)]
    assert [one.pointer.ref for one in coord.Notification.open(repo, passport_id="bob").list()] == ["unread"]
    assert coord.Space.load("room", repo, passport_id="alice").post_with_receipt("@bob first", request_id="r1").replayed


def test_the_view(repo, watchbill):
    assert watchbill("view", "audit", "--json", cwd=repo).json["ok"]
    view = coord.WorkspaceView.open(repo, agent="bob")
    assert [lease.target for lease in view.leases.all(include_expired=True)] == ["cart.py"]
    assert "Half done." in view.context_text()
    assert [(file.path, file.size_bytes) for file in view.sync().files] == [("cart.py", 10)]


def later_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma user_version = 999")


def later_export(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 999}))


def later_line(path):
    path.write_text(path.read_text() + '{"version":999,"mention":"elsewhere"}\n')


@pytest.mark.parametrize(
    ("name", "make_later", "use"),
    [
        ("watchbill/grade/index.db", later_database, lambda home: grade.scan()),
        ("watchbill/grade/text.db", later_database, lambda home: grade.search("discount")),
        ("export.json", later_export, lambda home: grade.merge(home / "export.json")),
        ("repo/.seedrop/space/mentions.jsonl", later_line, lambda home: coord.Mentions.open(home / "repo").list()),
    ],
)
def test_what_a_later_release_stored_is_refused_untouched(home, name, make_later, use):
    make_later(home / name)
    before = (home / name).read_bytes()
    with pytest.raises(WatchbillError, match="later watchbill"):
        use(home)
    assert (home / name).read_bytes() == before
