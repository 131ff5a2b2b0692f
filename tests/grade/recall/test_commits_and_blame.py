from tests.grade.transcripts import ASK, CLAIM, CWD, FIX, PASS, claude_code, claude_records, save
from watchbill import grade


def commit(sha, options=""):
    return "run", f"git commit {options} -m 'Step {sha}'", f"[main {sha}] Step\n 1 file changed\n", 0


def test_commits_have_the_verdict_of_their_moment(home, watchbill):
    steps = [ASK, FIX, commit("aaaaaaa"), PASS, commit("bbbbbbb"), commit("ccccccc", "--no-verify")]
    claude_code(home, steps)
    claude_code(home, [*steps, ASK, ("run", "git push", "", 0)], "resumed")

    made = watchbill("grade", "commits", "--json").json

    assert [(one["sha"], one["verdict"], one["skipped_hooks"], one["origin"]["session_id"]) for one in made] == [
        ("", "passed", False, "resumed"),
        ("ccccccc", "passed", True, "s1"),
        ("bbbbbbb", "passed", False, "s1"),
        ("aaaaaaa", "unverified", False, "s1"),
    ]
    assert [one.sha for one in grade.commits(suspect=True)] == ["ccccccc", "aaaaaaa"]
    assert [one.sha for one in grade.commits(verdict="unverified")] == ["aaaaaaa"]
    assert "skipped" in watchbill("grade", "commits").stdout


def test_blame_names_the_request_behind_a_change_by_tool_or_shell(home, watchbill):
    claude_code(home, [ASK, ("say", "Shall I?"), ("user", "yes"), FIX, PASS, CLAIM])
    claude_code(home, [("user", "Rename it"), ("run", "sed -i s/a/b/ cart.py", "", 0)], "s2", start=1000)
    claude_code(home, [ASK, ("edit", f"{CWD}/my_cart.py", "a", "b")], "s3", start=2000)
    grade.scan()

    found = [(one.origin.session_id, one.prompt, one.verdict) for one in grade.blame("cart.py")]

    assert found == [("s2", "Rename it", "unverified"), ("s1", "Fix the discount", "passed")]
    assert len(grade.blame(f"{CWD}/")) == 3
    assert len(grade.blame("cart.py", limit=1)) == 1
    assert grade.blame("c%.py") == []
    assert "Rename it" in watchbill("grade", "blame", "shop/cart.py").stdout


def test_a_file_of_this_repo_is_found_in_its_worktrees_but_not_elsewhere(home, tmp_path, watchbill):
    repo = tmp_path / "shop"
    for name in ".git/HEAD", "cart.py", "old/cart.py":
        save(repo / name, b"")
    tree = f"{repo}/.claude/worktrees/fix"
    places = {"here": (repo, repo), "tree": (tree, tree), "below": (repo, repo / "old"), "other": (CWD, CWD)}
    for name, (cwd, folder) in places.items():
        records = claude_records([ASK, ("edit", f"{folder}/cart.py", "a", "b")], name)
        save(home / f".claude/projects/p/{name}.jsonl", [record | {"cwd": str(cwd)} for record in records])

    found = watchbill("grade", "blame", "cart.py", "--json", cwd=repo).json

    assert sorted(one["origin"]["session_id"] for one in found) == ["here", "tree"]
