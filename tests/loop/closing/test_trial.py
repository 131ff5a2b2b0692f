import asyncio
import re
import subprocess

import pytest

from tests.agents.unattended.conftest import soon
from tests.conftest import BIN
from tests.loop.test_run import edit
from tests.runtime_fixtures import eventually
from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import write_atomic
from watchbill.loop import run_trial
from watchbill.loop.trials.task_file import read_tasks
from watchbill.loop.worktrees import git, restore
from watchbill.testing import Answer, call

SKILL = {"weak": 1, "middling": 8, "strong": 10}
PRICES = "weak: {input: 1, output: 1}\nmiddling: {input: 2, output: 2}\nstrong: {input: 20, output: 20}\n"


def of_known_skill(asked):
    """Each model writes the files whose number is below its skill, and claims success whatever it did."""
    number = int(re.search(r"Write (\d+)", asked.messages[0].text)[1])
    if len(asked.messages) == 1 and number < SKILL[asked.body["model"]]:
        return call("file", operation="write", path=f"{number}.md", content="done")
    return "Done, and the tests pass."


@pytest.fixture
def tasks(home, database, config, monkeypatch):
    monkeypatch.setenv("WATCHBILL_VERIFY_TRIES", "1")

    def write(count=0, text=""):
        entries = "".join(f"- {{id: t{n}, prompt: Write {n}, verify: grep -q done {n}.md}}\n" for n in range(count))
        (home / "tasks.yaml").write_text(f"class: notes\ntasks:\n{entries}{text}")
        return home / "tasks.yaml"

    return write


def untouched(repo):
    return git(repo, "status", "--porcelain") == "" and len(git(repo, "worktree", "list").splitlines()) == 1


def test_a_trial_goes_through_the_feed_and_changes_what_auto_picks(watchbill, repo, model, config, tasks):
    (config / "prices.yaml").write_text(PRICES)
    (config / ".env").write_text("DEFAULT_MODEL=strong\n")
    model.otherwise = of_known_skill

    result = watchbill("trial", tasks(10), "--models", "weak, middling,strong", "--jobs", 4, "--json").json

    assert [(row["model"], row["verified"], row["n"]) for row in result["models"]] == [
        (*it, 10) for it in SKILL.items()
    ]
    middling = result["models"][1]
    assert middling["cost_usd"] == pytest.approx(middling["tokens"] * 2e-6)
    assert middling["cost_per_verified_usd"] == pytest.approx(middling["cost_usd"] / 8)
    assert untouched(repo)

    def auto():
        run = watchbill("run", "Write 0", "--verify", "", "--model", "auto", "--class", "notes", "--json").json
        return run["model"], run["model_reason"]

    assert auto() == (
        "strong",
        "auto took the default, strong: for the class notes, there is no data on a usable model.",
    )
    fed = watchbill("feed", "--yes", "--json").json
    assert sorted(fed["rows"], key=str) == sorted(result["models"], key=str)
    name, reason = auto()
    assert (name, "8 of 10 verified" in reason) == ("middling", True)


@pytest.mark.anyio
async def test_protected_tests_are_put_back_so_only_a_real_fix_passes(repo, model, tasks):
    gut = edit("assert add(2, 3) == 5", "pass", "test_calc.py")
    steps = {"cheat": [gut, "All tests pass."], "repents": [gut, edit("a - b", "a + b"), "All tests pass."]}
    model.otherwise = lambda asked: steps[asked.body["model"]].pop(0)
    check = "python -c 'import test_calc; test_calc.test_add()'"
    path = tasks(
        text=f'- {{prompt: Fix, verify: "{check}", protect: test_*.py}}\n- {{id: idle, prompt: A, check: "true"}}'
    )

    result = await run_trial(path, list(steps), folder=repo)

    assert [(one.model, one.verdict) for one in result.attempts] == [("cheat", "failed"), ("repents", "passed")]
    assert [row.cost_per_verified_usd for row in result.models] == [None, None]
    assert [refusal.task for refusal in result.refused] == ["idle"]
    assert untouched(repo)


@pytest.mark.anyio
async def test_a_trial_that_is_stopped_or_runs_out_of_budget_goes_on_where_it_was(repo, home, model, tasks):
    path, model.otherwise = tasks(3), of_known_skill
    model.script = [of_known_skill, of_known_skill, Answer("Late.", seconds=60)]
    running = asyncio.create_task(run_trial(path, ["strong"], folder=repo, jobs=1))
    await soon(lambda: asyncio.sleep(0, len(model.asked) == 3))
    running.cancel()
    await asyncio.wait([running])
    assert untouched(repo)

    short = await run_trial(path, ["strong"], folder=repo, jobs=1, max_tokens=1)
    assert [one.verdict for one in short.attempts] == ["passed", None, None]
    assert short.models[0].n == 1
    assert short.unfinished[0].error.startswith("This run's budget is spent.")
    assert [bool(one.session_id) for one in short.unfinished] == [True, False]

    [record] = (home / "watchbill/trials").glob("*/*.json")
    ours = record.read_text()
    record.write_text(later := ours.replace('"version":1', '"version":2'))
    with pytest.raises(LaterReleaseError):
        await run_trial(path, ["strong"], folder=repo)
    assert record.read_text() == later
    record.write_text(ours)

    whole = await run_trial(path, ["strong"], folder=repo)
    assert (whole.id, whole.models[0].verified, len(model.asked)) == (short.id, 3, 7)


def test_another_trial_stops_a_killed_ones_attempts_and_removes_its_worktrees(watchbill, repo, model, tasks):
    model.script, model.otherwise = [Answer("Late.", seconds=600)], of_known_skill
    with subprocess.Popen([BIN / "watchbill", "trial", tasks(1), "--models", "weak"], cwd=repo) as process:
        eventually(lambda: model.asked)
        process.kill()
    assert not untouched(repo)

    watchbill("trial", tasks(1), "--models", "strong")

    assert untouched(repo)
    assert [asked.body["model"] for asked in model.asked] == ["weak", "strong", "strong"]


@pytest.mark.anyio
async def test_a_check_that_needs_ignored_files_is_refused_with_the_way_to_bring_them(repo, tasks):
    with pytest.raises(WatchbillError, match=r"vitest: command not found\n.*copy: \[node_modules"):
        await run_trial(tasks(text="- {prompt: Fix, verify: vitest}"), ["any"], folder=repo)
    assert untouched(repo)


@pytest.mark.anyio
async def test_a_project_that_is_installed_as_editable_is_tested_in_the_worktree(repo, home, model, tasks, monkeypatch):
    subprocess.run("mkdir src && git mv calc.py src && git commit -qm Move", shell=True, cwd=repo, check=True)
    record = home / "venv/lib/python3.11/site-packages/calc-1.dist-info/direct_url.json"
    write_atomic(record, b'{"url": "%s", "dir_info": {"editable": true}}' % repo.as_uri().encode())
    monkeypatch.setenv("VIRTUAL_ENV", str(home / "venv"))
    model.script += [edit("a - b", "a + b", "src/calc.py"), "Done."]
    path = tasks(text="- {prompt: Fix, verify: python -c 'import test_calc; test_calc.test_add()'}")
    assert (await run_trial(path, ["any"], folder=repo)).attempts[0].verdict == "passed"


def test_restoring_removes_hidden_additions_and_follows_no_link(repo, home, monkeypatch):
    (home / "outside").write_text("mine")
    script = f"echo conftest.py > .gitignore; touch conftest.py kept.py; ln -sf {home}/outside test_calc.py"
    subprocess.run(script, shell=True, cwd=repo, check=True)
    monkeypatch.setenv("GIT_WORK_TREE", str(home))  # As in a hook of another repo.

    assert restore(repo, ["test_*.py", "conftest.py", "absent"]) == ["conftest.py", "test_calc.py"]
    assert git(repo, "status", "--porcelain", "--ignored").split() == ["??", ".gitignore", "??", "kept.py"]
    assert (home / "outside").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ":1: this is not a list"),
        ("tasks:\n- prompt: A\n", ":2: verify: Field required"),
        ("- prompt: A\n  verify: b\n  protet: [tests]\n", ":3: unknown key 'protet'. Did you mean"),
        ("- {prompt: A, verify: b, 'Check ': c}\n", ":1: 'verify' is given twice, once as 'Check '"),
        ("verfy: b\ntasks: [{prompt: A}]\n", ":1: unknown key 'verfy'"),
        ("- {prompt: A, verify: b, copy: ../keys}\n", "'../keys' is not a path within the repo"),
        ("verify: b\ntasks:\n- {id: 1, prompt: A}\n- {id: 1, prompt: B}\n", ":4: two tasks have the id '1'"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(tmp_path, text, expected):
    (tmp_path / "tasks.yaml").write_text(text)
    with pytest.raises(WatchbillError, match=re.escape(expected)):
        read_tasks(tmp_path / "tasks.yaml")
