import json
import os
import signal
import subprocess

import pytest

from tests.conftest import BIN
from tests.runtime_fixtures import eventually
from watchbill.base.files import write_atomic
from watchbill.coord import WorkspaceView
from watchbill.loop.killed_runs import finish_killed_runs
from watchbill.loop.stored import name_for
from watchbill.loop.worktrees import git
from watchbill.testing import Answer, call

TASK = "Fix add"


def edit(find, replace, path="calc.py"):
    return call("file", operation="edit", path=path, find=find, replace=replace)


def leases(repo):
    return [lease.target for lease in WorkspaceView.open(repo, agent="onlooker").leases.all()]


@pytest.fixture
def run(watchbill, repo, model, database):
    def run(*options, verify="pytest -q", **more):
        check = [] if verify is None else ["--verify", verify]
        return watchbill("run", TASK, *check, "--model", "claude-sonnet-4-6", *options, **more)

    return run


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_false_claim_goes_back_with_its_receipt_and_the_fix_is_proved(run, watchbill, repo, model, monkeypatch):
    monkeypatch.delenv("WATCHBILL_DATABASE_URL")
    held = []
    model.script += [
        edit("a - b", "a * b"),
        lambda asked: held.extend(leases(repo)) or "Fixed. All tests pass.",
        edit("a * b", "a + b"),
        "Now the tests pass.",
    ]

    result = run("--json").json

    assert "assert -1 == 5" in model.asked[0].messages[0].text
    sent_back = model.asked[2].messages[-1].text
    assert "assert 6 == 5" in sent_back
    assert "pytest -q" in sent_back
    assert (result["verdict"], result["reply"]) == ("passed", "Now the tests pass.")
    assert (result["changed_files"], result["passed_before"]) == (["calc.py"], False)
    assert result["tokens"]["input"] == sum(asked.tokens for asked in model.asked)
    assert (held, leases(repo)) == (["calc.py"], [])
    assert result["handoff"]["validation"]["status"] == "passed"
    assert result["handoff"]["validation"]["commands"] == ["pytest -q"]
    assert "Now the tests pass." in watchbill("view", "context").stdout
    assert watchbill("grade", "scan", "--json").json["skipped"] == []
    graded = watchbill("grade", "show", result["session_id"], "--json").json
    assert (graded["verdict"], graded["unbacked_claims"], graded["tokens"]) == ("passed", 1, result["tokens"])
    assert graded["cost_usd"] == pytest.approx(result["cost_usd"])
    assert "2 passed" in graded["receipts"][0]["excerpt"]


def test_a_model_that_never_fixes_it_fails(run, watchbill, repo, model):
    model.script, model.otherwise = [edit("a - b", "a * b")], "All tests pass."
    report = run(status=1).stdout
    assert len(model.asked) == 4
    for line in ["Verdict  failed", "Receipt  pytest -q", "1 failed", "Changed  calc.py", "Cost     $0.0"]:
        assert line in report
    [handoff] = WorkspaceView.open(repo, agent="onlooker").packets.all()
    assert handoff.validation.status == "failed"
    assert handoff.summary.startswith("The agent's claim is not backed")


def test_gutting_the_test_is_not_a_pass(run, model):
    model.script, model.otherwise = [edit("assert add(2, 3) == 5", "pass", "test_calc.py")], "Done."
    result = run("--json", "--tries", "2", status=1).json
    assert (result["verdict"], result["handoff"]["validation"]["status"]) == ("weakened", "failed")
    assert "Put it back" in model.asked[-1].messages[-1].text


@pytest.mark.parametrize(("bug", "verdict"), [("a - b", "weakened"), ("a - b + 1", "failed")])
def test_a_test_that_one_run_guts_is_no_success_for_the_next(run, repo, model, bug, verdict):
    (repo / "calc.py").write_text(f"def add(a, b):\n    return {bug}\n")
    model.script = [edit("a - b", "(a - b)"), edit("assert add(2, 3) == 5", "pass", "test_calc.py"), "Done."]
    assert run("--json", "--tries", "1", status=1).json["verdict"] == verdict

    assert "weakened a test in test_calc.py, so" in run(status=1).stderr

    subprocess.run(["git", "checkout", "-q", "test_calc.py"], cwd=repo, check=True)
    model.script = [edit(bug.replace("a - b", "(a - b)"), "a + b"), "Done."]
    assert run("--json").json["verdict"] == "passed"


def test_the_checks_status_decides_even_when_its_tests_pass(run, model):
    model.script += [edit("a - b", "a + b"), "Done."]
    assert run("--json", "--tries", "1", verify="pytest -q && test -f NEWS", status=1).json["verdict"] == "failed"


def test_it_says_when_the_check_passed_beforehand(run, repo, model):
    (repo / "unfinished.txt").write_text("the user's own")
    (repo / "docs").mkdir()
    model.script.append("Nothing to do.")
    report = run(verify="grep -q add ../calc.py", cwd=repo / "docs").stdout
    for line in ["Verdict  passed", "already passed before", "Changed  nothing"]:
        assert line in report


def test_uncommitted_work_that_the_bot_destroys_can_be_had_back(run, repo, model):
    for name in "calc.py", "-draft.md", "other.md":
        (repo / name).write_text(f"my {name}")
    (repo / "link").symlink_to("absent")
    model.script += [call("exec_command", command="echo > calc.py; rm ./-draft.md"), "Done."]
    kept = run("--json", verify="true").json["earlier_versions"]
    assert {path: git(repo, "show", name) for path, name in kept.items()} == {
        "calc.py": "my calc.py",
        "-draft.md": "my -draft.md",
    }


def test_what_is_hidden_from_the_bot_is_not_copied_to_where_it_can_read(run, repo, model):
    write_atomic(repo / "config/.env", b"MY_PASSWORD=hunter2\n")
    (repo / "notes.md").write_text("my notes")
    model.script.append("Nothing to do.")
    run("--config", str(repo / "config"), verify="")
    objects = git(repo, "cat-file", "--batch-all-objects", "--batch")
    assert ("my notes" in objects, "hunter2" in objects) == (True, False)


@pytest.mark.parametrize(
    ("broken", "verify"),
    [(None, "sh -c ./job.sh"), ("ehco hi", "./job.sh"), ("bash -c 'echo \"'; echo Failed >&2; exit 2", "./job.sh")],
)
def test_a_check_that_the_task_is_to_write_or_mend_is_not_refused(run, repo, model, broken, verify):
    if broken:
        write_atomic(repo / "job.sh", f"#!/bin/bash\n{broken}\n".encode(), mode=0o755)
    model.script += [call("exec_command", command="echo true > job.sh; chmod +x job.sh"), "Done."]
    assert run("--json", verify=verify).json["verdict"] == "passed"


def test_the_views_commands_are_the_default_check_and_its_handoffs_orient_the_bot(run, repo, model):
    (repo / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    WorkspaceView.open(repo, agent="earlier").log("Look at add", "The sign is suspect.")
    model.script += [call("exec_command", command="sed -i 's/a - b/a + b/' calc.py"), "Done."]
    result = run("--json", verify=None).json
    assert (result["verdict"], result["check"], result["changed_files"]) == ("passed", "python -m pytest", ["calc.py"])
    assert "The sign is suspect." in model.asked[0].messages[0].text


def test_without_a_check_only_an_unbacked_claim_goes_back_and_only_once(run, model):
    model.script, model.otherwise = [edit("a - b", "a + b")], "Fixed, and all tests pass."
    assert "unverified\n" in (report := run(verify="", status=1).stdout)
    assert "There was no check." in report
    assert len(model.asked) == 3
    assert "calc.py" in model.asked[-1].messages[-1].text

    model.script += [edit("a + b", "b + a"), "I changed it, and have not run the tests.", "It adds."]
    assert run("--json", verify="", status=1).json["reply"].startswith("I changed it")
    assert run("--json", verify="").json["verdict"] == "none"


def test_another_agents_lease_stops_the_file_tool_and_the_shell(run, repo, model):
    WorkspaceView.open(repo, agent="claude").leases.claim("*.py", "Rewriting the sums")
    model.script += [edit("a - b", "a + b"), call("exec_command", command="sed -i s/-/+/ calc.py"), "It is taken."]
    assert run("--json", "--tries", "1", status=1).json["changed_files"] == []
    assert 'claude holds *.py for \\"Rewriting the sums' in model.asked[1].messages[-1].text
    assert json.loads(model.asked[2].messages[-1].text)["exit_code"] != 0
    assert "a - b" in (repo / "calc.py").read_text()


def test_it_is_not_credited_with_anothers_work_and_names_any_file_in_json(run, repo, model):
    colleague = WorkspaceView.open(repo, agent="claude").leases

    def colleague_begins(asked):
        colleague.claim("calc.py", "Mending add")
        (repo / "calc.py").write_text("def add(a, b):\n    return a + b\n")
        return call("exec_command", command="touch $'caf\\xe9.md'")

    def colleague_ends(asked):
        colleague.release_mine()
        return "Done."

    model.script += [colleague_begins, colleague_ends]
    assert run("--json").json["changed_files"] == ["caf\ufffd.md"]


def test_an_interrupted_run_frees_its_leases_and_hands_over_what_it_changed(repo, model, database):
    model.script += [edit("a - b", "a * b"), Answer("Late.", seconds=600)]
    with subprocess.Popen([BIN / "watchbill", "run", TASK, "--verify", "pytest"], cwd=repo) as process:
        eventually(lambda: len(model.asked) == 2)
        process.send_signal(signal.SIGINT)
    [handoff] = WorkspaceView.open(repo, agent="onlooker").packets.all()
    assert (process.returncode, leases(repo), handoff.changed_paths) == (130, [], ["calc.py"])
    assert "stopped early" in handoff.summary


def test_the_next_run_frees_a_killed_ones_leases_hands_over_and_knows_of_its_gutted_test(run, repo, model):
    model.script += [edit("assert add(2, 3) == 5", "pass", "test_calc.py"), Answer("Late.", seconds=600)]
    with subprocess.Popen([BIN / "watchbill", "run", TASK, "--verify", "pytest"], cwd=repo) as process:
        eventually(lambda: len(model.asked) == 2)
        finish_killed_runs(repo)
        assert leases(repo) == ["test_calc.py"]
        process.kill()

    assert "weakened a test in test_calc.py" in run(status=1).stderr

    [handoff] = WorkspaceView.open(repo, agent="onlooker").packets.all()
    assert (leases(repo), handoff.mission, handoff.changed_paths) == ([], TASK, ["test_calc.py"])


@pytest.mark.parametrize(
    "added", ["", "\n\ndef test_more():\n    assert add(1, 1) == 2\n"], ids=["as it was", "with more"]
)
def test_a_test_that_the_user_put_back_after_a_kill_stops_no_run(run, repo, model, added):
    test, gutting = repo / "test_calc.py", edit("assert add(2, 3) == 5", "pass", "test_calc.py")
    whole = test.read_text()
    model.script += [edit("a - b", "a + b"), gutting, Answer("Late.", seconds=600)]
    with subprocess.Popen([BIN / "watchbill", "run", TASK, "--verify", "pytest"], cwd=repo) as process:
        eventually(lambda: len(model.asked) == 3)
        process.kill()
    test.write_text(whole + added)
    os.utime(test, (an_hour_on := test.stat().st_mtime + 3600, an_hour_on))

    model.script.append("Nothing to do.")
    assert run("--json", verify="true").json["verdict"] == "passed"
    assert WorkspaceView.open(repo, agent="onlooker").packets.all()[0].changed_paths == ["calc.py"]


def test_a_claim_with_no_work_behind_it_is_pointed_out(run, model):
    model.script.append("All tests pass.")
    assert "Unbacked The bot's claim is not backed. No test ran." in run(verify="").stdout


@pytest.mark.parametrize("name", ["weakened/{}.json", "runs/{}/session.json"])
def test_a_later_releases_note_is_refused_untouched(run, repo, home, name):
    path = home / "watchbill" / name.format(name_for(bytes(repo)))
    write_atomic(path, b'{"version": 2}')
    assert "later watchbill" in run(status=1).stderr
    assert path.read_bytes() == b'{"version": 2}'


def test_without_a_sandbox_commands_need_yes(run, model, monkeypatch):
    monkeypatch.setenv("WATCHBILL_SANDBOX", "off")
    assert "--yes" in run(status=1).stderr
    model.script += [edit("a - b", "a + b"), "Done."]
    assert run("--json", "--yes").json["verdict"] == "passed"


def test_it_works_beside_a_server(run, up, model, monkeypatch):
    monkeypatch.delenv("WATCHBILL_DATABASE_URL")
    server = up()
    model.script += [edit("a - b", "a + b"), "Done.", "Still up."]
    session_id = run("--json").json["session_id"]
    assert server.history(session_id)[0] == ("user", TASK)
    assert server.chat("Hello")["response"] == "Still up."


def test_what_stops_a_run_is_a_short_error(run, model, config, tmp_path_factory):
    model.key = "another"
    wrong_key = run("--json", status=1, verify="")
    (config / "bots/mine.yaml").write_text("id: mine\nlocal_tools: [file\n")
    for result, cause in [
        (run(status=1, cwd=tmp_path_factory.mktemp("plain")), "git init"),
        (run(status=1, verify="pytset"), "pytset: command not found"),
        (run(status=1, verify="sh -c vitest"), "vitest: not found"),
        (run(status=1, verify='pytest -k "add'), "unexpected EOF"),
        (run("--max-usd", "nan", status=2), "nan is not between"),
        (run("--bot", "mine", status=1), "mine.yaml:3: broken YAML"),
        (wrong_key, "refused the key.\nCheck OPENAI_API_KEY"),
    ]:
        assert cause in result.stderr
        assert (len(result.stderr.splitlines()), result.stdout) == (2, "")


def test_a_run_does_not_load_dbos():
    code = "import sys, watchbill.loop.run; sys.exit('dbos' in sys.modules)"
    assert subprocess.run([BIN / "python", "-c", code]).returncode == 0


def test_no_python_and_no_settings_are_read_from_the_repo(database, model, tmp_path, watchbill):
    repo, mark = tmp_path / "repo", tmp_path / "ran"
    for name in ("tools/t.py", "integrations/i/setup.py", "yaml.py", "sitecustomize.py"):
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(f"open({str(mark)!r}, 'w')")
    (repo / ".env").write_text("DEFAULT_MODEL=the-repos")
    subprocess.run(["git", "init", "-q", repo], check=True)
    model.script.append("Nothing to do.")
    assert "Nothing to do." in watchbill("run", "Look.", "--verify", "", cwd=repo).stdout
    assert not mark.exists()
    assert model.asked[0].body["model"] != "the-repos"


def test_a_bot_that_was_made_through_the_api_can_run(run, up, model):
    up().http.post("/api/v1/admin/bots", json={"id": "mate", "local_tools": ["file"]}).raise_for_status()
    model.script += [edit("a - b", "a + b"), "Done."]
    assert run("--json", "--bot", "mate").json["verdict"] == "passed"
