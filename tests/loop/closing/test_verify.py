import asyncio

import pytest

from tests.agents.unattended.conftest import Work, soon
from tests.loop.closing.seams import worker
from tests.loop.test_run import edit
from watchbill import grade
from watchbill.agents import Workflow
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

CHECK = "grep -q 'a + b' calc.py"
ASSERTION = "assert add(2, 3) == 5"


def models(model):
    return [asked.body["model"] for asked in model.asked]


async def test_a_task_retries_with_the_receipt_then_climbs_and_each_model_gets_its_own_grade(work, model, repo):
    model.script = ["Done.", "Done.", "Done.", "Done.", edit("a - b", "a + b"), "Fixed."]
    fields = {"verify": CHECK, "working_directory": str(repo), "class": "bugs"}

    task = await work.done("Fix add", model_override="weak", escalate="strong, strongest", **fields)

    assert (task.status, task.result) == ("complete", "Fixed.")
    assert models(model) == ["weak"] * 3 + ["strong"] * 3
    assert f"`{CHECK}` is run" in model.asked[0].messages[0].text
    assert f"Receipt: `{CHECK}`" in model.asked[1].messages[-1].text
    grade.scan()
    assert [(row.key, row.verified, row.n) for row in grade.rates().rows] == [("strong", 1, 1), ("weak", 0, 1)]
    assert [row.key for row in grade.rates("task_class").rows] == ["bugs"]


async def test_a_test_that_one_model_guts_is_no_success_for_any_other(database, model, config, repo, monkeypatch):
    monkeypatch.setenv("WATCHBILL_VERIFY_TRIES", "1")
    model.script, model.otherwise = [edit(ASSERTION, "pass", "test_calc.py")], "All tests pass."
    fields = {"verify": "pytest -q -p no:cacheprovider", "working_directory": str(repo)}

    async with worker() as runtime:
        task = await Work(runtime).done("Fix add", model_override="mid", escalate="weak, mid, openai:top", **fields)
        later = await Work(runtime).done("Fix add", **fields)

    assert "weakened a test in test_calc.py" in later.error
    assert task.status == "failed"
    assert "not verified in 2 tries. It is weakened" in task.error
    assert models(model) == ["mid", "mid", "top"]


@pytest.mark.parametrize("mode", ["isolated", "shared"])
async def test_a_steps_retry_passes_only_once_the_gutted_test_is_back(database, model, config, repo, monkeypatch, mode):
    monkeypatch.setenv("WATCHBILL_VERIFY_TRIES", "1")
    (config / "workflows").mkdir()
    (config / "workflows" / "fix.yaml").write_text(
        f"steps: [{{prompt: Fix add, verify: pytest -q, working_directory: {repo}, on_failure: retry}}]"
    )
    model.script = [edit(ASSERTION, "pass", "test_calc.py"), "Done.", "Done."]
    model.script += [edit("pass", ASSERTION, "test_calc.py"), edit("a - b", "a + b"), "Mended."]

    async with worker() as runtime:
        run = await Work(runtime).run("fix", session_mode=mode)
        assert (run.status, run.state.retry_count, "It is weakened" in run.error) == ("failed", 1, True)
        await runtime.workflows.retry(run.id, 0)
        assert (await runtime.workflows.wait(run.id)).status == "complete"


async def test_a_tasks_retry_answers_for_a_test_gutted_before_a_cancel(database, model, config, repo, monkeypatch):
    monkeypatch.setenv("WATCHBILL_VERIFY_TRIES", "1")
    model.script = [edit(ASSERTION, "pass", "test_calc.py"), Answer("Late.", seconds=60), "Done."]
    async with worker() as runtime:
        task = await Work(runtime).add("Fix add", verify="pytest -q", working_directory=str(repo))
        await soon(lambda: asyncio.sleep(0, len(model.asked) == 2))
        await runtime.tasks.cancel(task.id)
        await runtime.tasks.retry(task.id)
        assert "It is weakened" in (await runtime.tasks.wait(task.id)).error


async def test_a_step_is_judged_on_its_own_attempt_and_in_its_own_folder(work, model, config):
    (config / "workflows").mkdir()
    (config / "workflows" / "two.yaml").write_text(
        "session_mode: shared\nsteps:\n"
        "- {id: one, prompt: Try, verify: test -f never.py, on_failure: continue}\n"
        "- {id: two, prompt: Write, verify: test -f made.py, working_directory: .}\n"
    )
    model.script = ["Done."] * 3 + [call("file", operation="write", path="made.py", content="x = 1\n"), "Written."]
    await soon(lambda: asyncio.sleep(0.05, "two" in work.runtime.catalogue.all(Workflow)))

    run = await work.run("two")

    assert [state.status for state in run.step_states] == ["failed", "done"]
    assert "test -f never.py" in run.step_states[0].error


async def test_another_worker_goes_on_from_the_rung_that_was_reached(database, model, config, repo, monkeypatch):
    monkeypatch.setenv("WATCHBILL_VERIFY_TRIES", "1")
    monkeypatch.setenv("WATCHBILL_WORKER_DRAIN_SECONDS", "0")
    model.script = ["Done.", Answer("Late.", seconds=60), edit("a - b", "a + b"), "Fixed."]
    fields = {"verify": CHECK, "working_directory": str(repo), "model_override": "weak", "escalate": "strong"}
    async with worker() as runtime:
        task = await Work(runtime).add("Fix add", **fields)
        await soon(lambda: asyncio.sleep(0, len(model.asked) == 2))

    async with worker() as runtime:
        assert (await runtime.tasks.wait(task.id)).status == "complete"
    assert models(model) == ["weak", "strong", "strong", "strong"]


async def test_without_a_sandbox_the_check_waits_for_approval(database, model, config, repo, monkeypatch):
    monkeypatch.setenv("WATCHBILL_SANDBOX", "false")
    async with worker() as runtime:
        task = await Work(runtime).add("Fix add", verify="touch ran", working_directory=str(repo))
        [approval] = await soon(runtime.approvals.recent)
        await runtime.approvals.decide(approval.id, approved=False, decided_by="test")
        assert "was not approved" in (await runtime.tasks.wait(task.id)).error
    assert (approval.arguments, model.asked, (repo / "ran").exists()) == ({"command": "touch ran"}, [], False)
