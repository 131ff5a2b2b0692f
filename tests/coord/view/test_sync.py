import hashlib
import json
import os
import shutil
import time

import pytest

from tests.coord.repos import git, write, write_policy
from watchbill.coord import BrokenRecordError, InvalidError, WorkspaceView


def paths(view):
    return [file.path for file in view.sync().files]


def test_the_manifest_has_hashes_kinds_order_and_reads(repo, alice):
    names = ["_x", ".env", "a_b", "a-b", "a.b", "a/b", "a1", "b.py", "tests/test_x.py", "x.test.ts", "d.csv", "i.PNG"]
    write(repo, dict.fromkeys(names, ""))
    (repo / "link.py").symlink_to("b.py")
    manifest = alice.sync()
    kinds = {file.path: file.kind for file in manifest.files}
    assert list(kinds)[:8] == names[:8]
    assert [kinds[name] for name in (".env", "README.md", "a1", *names[7:])] == [
        *("config", "doc", "other", "source", "test", "test", "data", "asset")
    ]
    assert "link.py" not in kinds
    stored = json.loads((repo / ".seedrop/view/manifest.json").read_text())
    digest = hashlib.sha256(b"hello\n").hexdigest()
    assert {"path": "README.md", "kind": "doc", "size_bytes": 6, "hash": digest} in stored["files"]
    assert list(stored) == ["schema_version", "workspace_id", "root", "updated_at", "files", "recommended_reads"]
    assert [read.path for read in manifest.recommended_reads] == ["README.md", "pyproject.toml"]
    assert (repo / ".seedrop/view/knowledge/README.md").exists()


@pytest.mark.parametrize("in_git", [True, False])
def test_gitignore_and_the_policy_are_honoured(repo, alice, in_git):
    if not in_git:
        shutil.rmtree(repo / ".git")
    ignored = [".venv/x.py", "a.log", "src/gen.py", "node_modules/x/y.js", "vendor/v.c", "src/x.min.js", "p/[id]/q.ts"]
    write(repo, dict.fromkeys([*ignored, "src/keep.log", "gen.py"], ""))
    write(repo, {".gitignore": ".venv/\n*.log\n", "src/.gitignore": "/gen.py\n!keep.log\n"})
    write_policy(repo, ignore=["vendor/", "*.min.js", "p/[id]"])
    assert {*paths(alice)} >= {"src/keep.log", "gen.py", "src/a.py"}
    assert not {*paths(alice)} & {*ignored}
    write_policy(repo, ignore=["./src"])
    assert "vendor/v.c" in paths(alice)
    assert "src/a.py" not in paths(alice)


def test_a_nested_repo_is_listed_by_its_own_rules(repo, alice):
    write(repo, {"lib/x.py": "", "lib/y.o": "", "lib/.gitignore": "*.o\n"})
    git(repo / "lib", "init", "-q")
    assert [path for path in paths(alice) if path.startswith("lib")] == ["lib/.gitignore", "lib/x.py"]


def test_an_edit_that_keeps_size_and_time_is_seen(repo, alice):
    time.sleep(0.03)
    before, status = alice.sync().files, (repo / "src/a.py").stat()
    assert alice.sync().files == before
    (repo / "src/a.py").write_text("a = 2\n")
    os.utime(repo / "src/a.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    (repo / "src/b.py").unlink()
    assert alice.brief()["manifest"]["freshness"] == "stale"
    assert [(file.path, file.hash) for file in alice.sync().files if file not in before] == [
        ("src/a.py", hashlib.sha256(b"a = 2\n").hexdigest())
    ]
    assert alice.brief()["manifest"]["freshness"] == "fresh"


def test_files_that_no_manifest_can_list_do_not_make_it_stale(repo, alice):
    with (repo / "huge.bin").open("wb") as file:
        file.truncate(51 * 2**20)
    (repo / os.fsdecode(b"latin-\xe9.txt")).touch()
    assert len(paths(alice)) == 4
    assert alice.brief()["manifest"]["freshness"] == "fresh"
    assert alice.log("m", "s").git_status.uncommitted_count == 2
    assert "Last handoff" in alice.context_text()


def test_notes_reach_files_from_folders_and_knowledge_can_be_recommended(repo, alice):
    plan = ".seedrop/view/knowledge/plan.md"
    write(repo, {plan: "# Plan"})
    notes = {
        "src/": {"purpose": "Source", "owner": "core"},
        "src/b.py": {"purpose": "Special"},
        "README.md": {"purpose": "Overview", "recommended_read_reason": "Start here"},
        plan: {"purpose": "Plan", "recommended_read_reason": "Read first", "recommended_read_priority": 2.0},
        "gone.md": {"purpose": "Gone", "recommended_read_reason": "Never"},
    }
    write_policy(repo, path_purposes=notes)
    manifest = alice.sync()
    assert [file.purpose for file in manifest.files] == [None, "Overview", "Source", "Special"]
    assert [(read.path, read.reason) for read in manifest.recommended_reads][:2] == [
        ("README.md", "Start here"),
        (plan, "Read first"),
    ]
    stored = json.loads(alice.manifest.path.read_text())
    stored["files"][0]["purpose"] = "By hand"
    alice.manifest.path.write_text(json.dumps(stored))
    write_policy(repo, path_purposes={"src": {"purpose": "Code"}})
    assert [file.purpose for file in alice.sync().files] == ["By hand", None, "Code", "Code"]


def test_volatile_files_stay_out_of_git(repo, alice, watchbill):
    alice.sync()
    alice.leases.claim("src", "x")
    packet = alice.log("Mission", "s")
    alice.audit()
    watchbill("space", "register", "--root", repo)
    assert git(repo, "ls-files", "--others", "--exclude-standard").split() == [
        f".seedrop/view/continuity/{packet.file_name}",
        ".seedrop/view/knowledge/README.md",
    ]


def test_the_home_folder_is_refused(home):
    with pytest.raises(InvalidError, match="--force"):
        WorkspaceView.open(home).sync()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('{\n "purpose": "x"\n "ignore": []\n}', 3, "broken JSON"),
        ('{\n "purpose": "x",\n "freshness_ttl_hours": "day"\n}', 3, "freshness_ttl_hours"),
        ('{"path_purposes": {"a": {"purpose": "x"}},\n "purpose": 5}', 2, "purpose"),
        ('{"path_purposes": {\n"a": {"purpose": "x"},\n"b": {"purpose": "x",\n"confidence": 7}}}', 4, "'b'"),
        ('{"path_purposes": {\n"a": {"purpose": "x",\n"onwer": "me"}}}', 3, "onwer"),
        ('{"path_purposes": {\n"../a": {"purpose": "x"}}}', 2, "relative path"),
        ('{"danger_zones": [\n"a",\n3\n]}', 3, "danger_zones"),
        ('{"purpose": "a",\n"purpose": "b"}', 2, "twice"),
        ('{"path_purposes": {"a": {"purpose": "x"},\n"a ": {"purpose": "y"}}}', 2, "twice"),
        ('{"path_purposes": {\n" a": {"purpose": 5}}}', 2, "purpose"),
        ('{\n"schema_version": "2.0"}', 2, "2.0"),
        ("[]", 1, "object"),
        ("", 1, "broken JSON"),
        ('{\n"purpose": "caf\udce9"}', 2, "UTF-8"),
    ],
)
def test_a_broken_policy_names_its_line(tmp_path, text, line, words):
    view = WorkspaceView.open(tmp_path, "alice")
    view.init()
    view.policy_path.write_text(text, errors="surrogateescape")
    with pytest.raises(BrokenRecordError, match=rf"policy\.json:{line}: .*{words}"):
        view.sync()
    assert f"policy.json:{line}:" in view.context_text()
    assert "policy_malformed" in [issue.code for issue in view.audit().issues]
    assert "policy_invalid" in [issue.code for issue in view.preflight().issues]


def test_a_policy_as_windows_saves_it_reads_the_same(repo, alice):
    write(repo, {"package.json": '{"scripts": {"lint": "x", "test": "y"}}'})
    alice.init()
    alice.policy_path.write_bytes(b'\xef\xbb\xbf{\r\n\t"preferred_verification_commands": ["make"], "own": 1\r\n}')
    assert alice.verification_commands() == ["make", "npm test", "npm run lint", "python -m pytest"]


def test_letter_case_and_stray_spaces_in_a_policy_change_nothing(repo, alice, caplog):
    write_policy(repo, **{"Ignore ": [" src/ "], "required_success_level": "l2 ", "purpse": "A shop."})
    assert [file.path for file in alice.sync().files] == ["pyproject.toml", "README.md"]
    assert alice.policy().required_success_level == "L2"
    assert "Did you mean 'purpose'?" in caplog.text


def test_a_manifest_of_a_later_version_is_refused_untouched(alice):
    alice.sync()
    later = alice.manifest.path.read_text().replace('"1.0"', '"2.0"')
    alice.manifest.path.write_text(later)
    with pytest.raises(BrokenRecordError, match="Upgrade watchbill"):
        alice.sync()
    assert alice.manifest.path.read_text() == later


def test_an_audit_that_cannot_be_kept_is_still_given(repo, alice):
    alice.sync()
    (repo / ".seedrop/view/audit.json").mkdir()
    assert alice.audit().ok
