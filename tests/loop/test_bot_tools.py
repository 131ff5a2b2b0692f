import pytest

from watchbill.loop import HARNESSES, Choices, Installation, perform, run_task
from watchbill.loop.seat import Seat
from watchbill.testing import call

BOT = """
id: reviewer
name: Reviewer
system_prompt: Review.
local_tools: [file, watchbill_task, watchbill_lease, watchbill_handoff]
"""


@pytest.fixture(autouse=True)
def _reviewer(config, database):
    (config / "bots" / "reviewer.yaml").write_text(BOT)


@pytest.mark.anyio
async def test_claude_code_and_a_bot_in_run_hand_each_other_work(repo, view, session, model):
    claude = session()
    claude.hook("start")
    given = {"action": "create", "title": "Mend add", "to": "reviewer"}
    task = perform("task", Seat(view.workspace, "claude-code", claude.id), given)[:8]
    model.script += [
        call("watchbill_lease", action="claim", paths=["*.py"]),
        call("file", operation="edit", path="calc.py", find="a - b", replace="a + b"),
        call("watchbill_task", action="done", id=task),
        call("watchbill_task", action="create", title="Run the tests", to="claude-code"),
        call("watchbill_handoff", goal="Mend", summary="Mended.", decisions=["Plus"]),
        "I changed it.",
    ]

    result = await run_task("Do your tasks", verify="", folder=repo, bot_id="reviewer", model="scripted")

    assert f"{task} [claimed, reviewer] Mend add" in model.asked[0].messages[0].text
    assert (result.changed_files, result.handoff.decisions) == (["calc.py"], ["Plus"])
    assert (view.packets.all(), view.leases.all()) == ([result.handoff], [])
    news = claude.context("after_tool")
    assert "[done, reviewer] Mend add" in news
    assert "[claimed, claude-code] Run the tests" in news


def test_under_up_a_bot_that_names_the_tools_reaches_a_repo_that_was_set_up(up, watchbill, repo, view, model):
    server = up()
    create = call("watchbill_task", action="create", title="Look", to="codex", repo=str(repo))
    model.script += ["Hello.", create, "No.", create, "Yes."]

    server.chat("Hello")
    assert not [name for name in model.asked[0].tools if name.startswith("watchbill")]
    server.chat("Go", bot_id="reviewer", client_id="reviews")
    assert "watchbill setup" in model.asked[-1].messages[-1].text
    installation = Installation(repo)
    installation.install(installation.plan(HARNESSES), Choices())
    server.chat("Go", bot_id="reviewer", client_id="reviews")

    assert [(task.title, task.owner, task.assigned_by) for task in view.tasks.all()] == [("Look", "codex", "reviewer")]
    assert watchbill("check", "--json").json["warnings"] == []
