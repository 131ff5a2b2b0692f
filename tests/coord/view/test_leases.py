import itertools
import json
import shutil
import tempfile
import threading
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.coord.repos import age, git, write
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.coord import InvalidError, LeaseConflictError, WorkspaceView
from watchbill.coord.view.targets import Target

LONG_AGO = "2020-01-01T00:00:00.000Z"


def expire(view, lease):
    age(view.leases.family.path(lease), expires_at=LONG_AGO)


def test_a_refusal_names_holder_intent_expiry_and_recovery(alice, bob):
    lease = alice.claim_signal(target="src", intent="Split the parser", recovery="git restore src")
    with pytest.raises(LeaseConflictError) as refusal:
        bob.claim_signal(target="src/a.py", intent="Fix a typo")
    assert refusal.value.holder == lease
    assert all(word in str(refusal.value) for word in ("alice", "Split the parser", lease.expires_at, "git restore"))
    assert bob.leases.all() == bob.leases.others() == [lease]
    assert alice.leases.others() == []


@pytest.mark.parametrize(
    "spelling",
    ["./src/a.py", "src//a.py", " src/a.py ", "src/../src/a.py", "src\\a.py", "{repo}/src/a.py", "link/a.py"],
)
def test_every_spelling_of_a_path_is_the_same_target(repo, alice, bob, spelling):
    (repo / "link").symlink_to("src")
    assert alice.leases.claim(spelling.format(repo=repo), "x").target == "src/a.py"
    with pytest.raises(LeaseConflictError):
        bob.leases.claim("src/a.py", "y")


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        ("src/", "src/deep/new.py", True),
        ("src", "src2/a.py", False),
        ("v1.2", "v1.2/notes.md", True),
        ("src/*.py", "src/new.py", True),
        ("src/*.py", "src", True),
        ("src/*.py", "src/deep/new.py", False),
        ("src/*", "src/deep/new.py", True),
        ("src/a*.py", "src/*z.py", True),
        ("**/*.py", "docs", True),
        ("**/*.py", "README.md", False),
        ("**/*.py", "Makefile", False),
        ("**/*.py", "**/*.md", False),
        ("**", "README.md", True),
        ("src/*.{ts,tsx}", "src/app.tsx", True),
        ("{src,docs}/x.py", "lib/x.py", False),
        ("f[a-m].c", "f[k-z].c", True),
        ("f[a-c].c", "f[!a-c].c", False),
        ("app/[id]/page.tsx", "app/[uid]/page.tsx", False),
        ("app/[id]/page.tsx", "app/*/page.tsx", True),
        ("caf\u00e9.txt", "cafe\u0301.txt", True),
    ],
)
def test_overlap(tmp_path, one, other, overlap):
    write(tmp_path, dict.fromkeys(["Makefile", "app/[id]/page.tsx", "app/[uid]/page.tsx"], ""))
    assert Target(tmp_path, one).overlaps(Target(tmp_path, other)) == overlap
    assert Target(tmp_path, other).overlaps(Target(tmp_path, one)) == overlap


GLOBS = st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]"]), min_size=1, max_size=3).map("".join)
NAMES = ["".join(letters) for size in range(7) for letters in itertools.product("abc", repeat=size)]


@settings(max_examples=200)
@given(GLOBS, GLOBS)
def test_two_globs_overlap_exactly_when_some_name_matches_both(one, other):
    root = Path(__file__).parent
    witness = any(fnmatchcase(name, one) and fnmatchcase(name, other) for name in NAMES)
    assert Target(root, f"{one}.x").overlaps(Target(root, f"{other}.x")) == witness


@pytest.mark.parametrize(
    "target", ["", ".", "src/..", "../x", "/etc/passwd", "out/x", "{../x,y}", "a\0b", "{a,b}" * 9, "a/" * 600]
)
def test_a_target_stays_inside_the_root(repo, alice, target):
    (repo / "out").symlink_to(repo.parent)
    with pytest.raises(InvalidError):
        alice.leases.claim(target, "x")
    assert not (repo / ".seedrop").exists()


def test_claiming_again_renews(alice):
    first = alice.leases.claim("src/a.py", "one", recovery="undo", ttl_ms=60_000)
    second = alice.leases.claim("./src/a.py", "two")
    assert (second.id, second.intent, second.recovery) == (first.id, "two", "undo")
    assert second.expires_at > first.expires_at
    assert alice.leases.all() == [second]


def test_an_expired_lease_is_taken_over_and_archived(alice, bob):
    expire(alice, alice.leases.claim("src", "old work", recovery="check the stash"))
    assert "check the stash" in bob.leases.claim("src/a.py", "new work").warnings[0]
    assert [lease.owner for lease in bob.leases.read_archive()[0]] == ["alice"]
    with pytest.raises(NotFoundError):
        alice.leases.renew("src")


def test_waiting_gets_the_lease_on_release_or_expiry(alice, bob):
    alice.leases.claim("src/a.py", "x")
    alice.leases.claim("src/b.py", "x", ttl_ms=200)
    with pytest.raises(LeaseConflictError):
        bob.leases.claim("src/a.py", "y", wait=0.02)
    threading.Timer(0.05, alice.leases.release, ["src/a.py"]).start()
    assert bob.leases.claim("src", "y", wait=30).owner == "bob"


def test_only_force_releases_another_agents_live_lease(alice, bob):
    lease = alice.leases.claim("src", "x")
    with pytest.raises(ConflictError, match="alice"):
        bob.leases.release("src")
    with pytest.raises(ConflictError, match="--force"):
        alice.leases.release(owner="alice")
    assert bob.leases.release_mine() == []
    assert bob.leases.release(id=lease.id[:8], dry_run=True) == bob.leases.release("src/", force=True) == [lease]
    assert bob.leases.all() == []


def test_sync_archives_only_leases_a_day_past(alice):
    old, recent = alice.leases.claim("src/a.py", "x"), alice.leases.claim("src/b.py", "x", ttl_ms=1)
    expire(alice, old)
    alice.sync()
    assert alice.leases.all(include_expired=True) == [recent]
    [archived] = json.loads((alice.root / ".seedrop/view/signals-archive.json").read_text())
    assert set(archived) == {"id", "type", "target", "owner", "created_at", "expires_at", "intent", "archived_at"}


def test_worktrees_share_leases_and_tasks_but_only_warn_of_overlap(repo, alice):
    side = repo.parent / "side"
    git(repo, "worktree", "add", "-q", side)
    carol, dave = WorkspaceView.open(side, "carol"), WorkspaceView.open(side, "dave")
    alice.leases.claim("src", "x")
    assert "alice" in carol.leases.claim("src/a.py", "y").warnings[0]
    with pytest.raises(LeaseConflictError, match="carol"):
        dave.leases.claim("src", "z")
    assert {lease.worktree for lease in alice.leases.all()} == {None, "side"}
    assert dave.tasks.claim(alice.tasks.create("Shared").id) == alice.tasks.all()[0]
    write(side, {"only-here.py": ""})
    assert len(carol.sync().files) == len(alice.sync().files) + 1
    assert git(side, "status", "--porcelain") == "?? only-here.py\n"
    assert WorkspaceView.open(side, "trial", shared=False).leases.all() == []


COVERS = {
    "d": {"d/a.py", "d/b.md", "d/e/c.py"},
    "d/a.py": {"d/a.py"},
    "d/b.md": {"d/b.md"},
    "d/e": {"d/e/c.py", "d/e/f.md"},
    "d/*.py": {"d/a.py"},
    "**/*.md": {"d/b.md", "d/e/f.md", "top.md"},
    "top.md": {"top.md"},
}
AGENTS, TARGETS = st.sampled_from(["a", "b", "c"]), st.sampled_from(list(COVERS))


def collide(one, other):
    return bool(COVERS[one] & COVERS[other])


class LeaseMachine(RuleBasedStateMachine):
    """The model maps each (owner, target) to whether that lease is live."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.model = {}

    def teardown(self):
        shutil.rmtree(self.root)

    def view(self, agent):
        return WorkspaceView.open(self.root, agent)

    @rule(agent=AGENTS, target_=TARGETS)
    def claim(self, agent, target_):
        in_the_way = [key for key in self.model if key[0] != agent and collide(key[1], target_)]
        if any(self.model[key] for key in in_the_way):
            with pytest.raises(LeaseConflictError):
                self.view(agent).leases.claim(target_, "x")
            return
        self.view(agent).leases.claim(target_, "x")
        self.model = {key: live for key, live in self.model.items() if key not in in_the_way} | {(agent, target_): True}

    @rule(agent=AGENTS)
    def expire(self, agent):
        view = self.view(agent)
        for lease in [lease for lease in view.leases.all() if lease.owner == agent][:1]:
            expire(view, lease)
            self.model[agent, lease.target] = False

    @rule(agent=AGENTS)
    def renew(self, agent):
        self.view(agent).leases.renew()
        self.model |= {key: True for key in self.model if key[0] == agent}

    @rule(agent=AGENTS)
    def release(self, agent):
        self.view(agent).leases.release_mine()
        self.model = {key: live for key, live in self.model.items() if key[0] != agent}

    @invariant()
    def the_files_agree_and_no_two_agents_hold_one_file(self):
        stored = self.view("a").leases.all(include_expired=True)
        assert sorted(((each.owner, each.target), each.live) for each in stored) == sorted(self.model.items())
        for one, other in itertools.combinations([each for each in stored if each.live], 2):
            assert one.owner == other.owner or not collide(one.target, other.target)


TestLeaseMachine = LeaseMachine.TestCase
TestLeaseMachine.settings = settings(max_examples=25, stateful_step_count=25)


def test_others_paths_are_what_their_targets_name_now(alice, bob, repo):
    bob.leases.claim_all(["src/{a,new}.py", "RE**.md", "pyproject.toml", "gone.py"], "Mine")
    assert sorted(alice.leases.others_paths()) == [repo / name for name in ("README.md", "pyproject.toml", "src/a.py")]
