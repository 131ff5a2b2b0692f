import asyncio
import base64
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.unattended.conftest import soon
from watchbill.agents import Run, Task, Trigger, Workflow, check_config
from watchbill.agents.workflows.run import StepState
from watchbill.agents.workflows.templates import render_shell
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

STORM = """
params: {pier: {required: true}, knots: {type: number, default: 30}, loud: {type: boolean, default: no}}
defaults: {model: small, result_max_chars: 40}
steps:
  - {id: look, prompt: "Wind above {{ knots }} at {{pier}}? {{.Id}}", on_failure: "retry:2"}
  - {id: shout, prompt: Shout., when: {any: [{param: loud, equals: yes}, {not: {step: look, status: done}}]}}
  - id: warn
    bot_id: crier
    model: large
    when: {step: look, status: done, output_contains: gale}
    requires_approval: true
    prompt: "Warn: {{steps.look.result}} / {{steps.shout.result}} / {{steps.shout.status}}"
"""


def prompts(model):
    return [asked.messages[-1].text.splitlines()[-1] for asked in model.asked]


async def test_a_run_keeps_its_definition_and_two_approvals_advance_it_once(work, model, files, api):
    files({"workflows/storm.yaml": STORM, "bots/crier.yaml": "system_prompt: You are the crier."})
    model.script += [Answer("Busy.", status=404), "GALE at {{pier}}", "Stay in port."]
    channel = await work.channel()
    body = {"params": {"pier": "{{knots}}", "other": 1}, "channel_id": str(channel.id)}
    run = (await api.post("/admin/workflows/storm/run", json=body)).json()
    path = f"/admin/workflow-runs/{run['id']}"
    run = (await api.get(f"{path}?wait=30")).json()
    assert (run["status"], run["params"]) == ("awaiting_approval", {"pier": "{{knots}}", "knots": 30, "loud": False})

    files({"workflows/storm.yaml": "steps: [{prompt: Changed.}]"})
    answers = await asyncio.gather(*(api.post(f"{path}/steps/2/approve") for _ in range(4)))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    run = (await api.get(f"{path}?wait=30")).json()
    assert [(s["status"], s["retry_count"]) for s in run["step_states"]] == [("done", 1), ("skipped", 0), ("done", 0)]
    look = "Wind above 30 at {{knots}}? {{.Id}}"
    assert prompts(model) == [look, look, "Warn: GALE at {{pier}} / {{steps.shout.result}} / skipped"]
    assert [(asked.body["model"], len(asked.messages)) for asked in model.asked[1:]] == [("small", 1), ("large", 1)]
    assert "You are the crier." in model.asked[-1].system
    await work.idle()
    assert (await work.said(channel))[-2:] == [
        "storm: warn is done.\n\nStay in port.",
        "The workflow storm is complete.",
    ]


async def test_shared_steps_have_the_channels_context(work, model, files, talk):
    files({"workflows/pair.yaml": "session_mode: shared\nsteps: [{prompt: One.}, {prompt: Two.}]"})
    model.otherwise = lambda asked: f"I see {len(asked.messages)}."
    await talk.say("Hello.")
    in_channel, alone = await work.run("pair", channel_id=(await work.channel()).id), await work.run("pair")
    assert [state.result for state in in_channel.step_states] == ["I see 3.", "I see 5."]
    assert [state.result for state in alone.step_states] == ["I see 1.", "I see 3."]


CHORES = """
params: {text: {}, lines: {type: integer}}
steps:
  - {type: tool, tool_name: file, tool_args: {operation: write, path: a.txt, content: "{{text}}\\nmore"}}
  - {type: tool, tool_name: file, tool_args: {operation: read, path: a.txt, limit: "{{lines}}"}}
  - {type: tool, tool_name: exec_command, tool_args: {command: 'echo "<{{text}}>"'}}
  - {type: exec, prompt: sh, args: [-c, "echo $0 >> ran; cat key", "{{text}}"], on_failure: continue}
  - {type: tool, tool_name: file, tool_args: {operation: read, path: missing}, on_failure: continue}
  - {type: exec, prompt: sleep, args: [60], timeout: 0.3}
  - {type: exec, prompt: touch, args: [never]}
"""


async def test_tool_and_exec_steps_ask_no_model_and_fail_by_their_policies(work, model, files, workspace):
    files({"workflows/chores.yaml": CHORES})
    text = "$(touch owned); `touch owned` \"'"
    run = await work.run("chores", params={"text": text, "lines": "1"})
    _, read, echo, cat, missing, slow, never = run.step_states
    assert text in read.result and "more" not in read.result.splitlines()[0] and echo.result == f"<{text}>"
    assert "exited with status 1" in cat.error and missing.status == "failed" and "timed out" in slow.error
    assert (run.status, never.status, model.asked) == ("failed", "pending", [])
    assert sorted(path.name for path in workspace.iterdir() if path.is_file()) == ["a.txt", "ran"]

    (workspace / "key").write_text("found")
    await work.workflows.retry(run.id, 3)
    run = await work.workflows.wait(run.id)
    assert (run.status, run.step_states[3].result) == ("failed", "found")
    assert (workspace / "ran").read_text() == "{{text}}\n" * 2
    assert not (workspace / "never").exists()  # The step before it still aborts the run.


async def test_a_tool_step_obeys_policies_and_a_cancelled_run_stops_its_step(work, files, api, workspace):
    files({"workflows/w.yaml": "steps: [{type: tool, tool_name: file, tool_args: {operation: mkdir, path: d}}]"})
    rule = (await api.post("/tool-policies", json={"tool_name": "file", "action": "deny"})).json()
    assert "denied by policy" in (await work.run("w")).error

    await api.put(f"/tool-policies/{rule['id']}", json={"action": "require_approval"})
    run = await work.workflows.trigger("w", Trigger())
    await soon(lambda: work.runtime.approvals.recent(status="pending"))
    await work.workflows.cancel(run.id)
    await work.idle()
    assert (await work.tasks.get(run.state.task_id)).status == "cancelled"
    assert not await work.runtime.approvals.recent(status="pending") and not (workspace / "d").exists()


SECRETS = """
secrets: [DEPLOY, OTHER]
steps:
  - type: exec
    secrets: [DEPLOY]
    prompt: sh
    args: [-c, 'echo "$DEPLOY,$OTHER" | tee exec.txt; printf $DEPLOY | base64']
  - {prompt: "Use it. {{steps.step_0.result}}", secrets: [OTHER], tools: [exec_command]}
  - {type: exec, secrets: [], prompt: sh, args: [-c, 'echo "$DEPLOY,$OTHER" > none.txt; cat *.txt >&2; false']}
"""


async def test_a_secret_reaches_only_its_steps_tool(work, model, files, api, workspace, home, caplog):
    files({"workflows/ship.yaml": SECRETS})
    assert "no secret 'DEPLOY'" in (await api.post("/admin/workflows/ship/run")).json()["detail"]
    values = {"DEPLOY": "mizzen-topsail-7", "OTHER": "fore-staysail-9"}
    for name, value in values.items():
        await api.post("/admin/secret-values/", json={"name": name, "value": value})
    model.script += [call("exec_command", command='echo "$DEPLOY,$OTHER" | tee agent.txt'), "Used."]
    run = await work.run("ship", channel_id=(await work.channel()).id)
    await work.idle()
    seen = [(workspace / f"{name}.txt").read_text() for name in ("exec", "agent", "none")]
    assert seen == ["mizzen-topsail-7,\n", ",fore-staysail-9\n", ",\n"]
    assert "[REDACTED]" in run.error

    rows = work.runtime.database.rows
    tables = await rows(
        "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('watchbill', 'watchbill_queue')"
    )
    stored = [await rows(f"SELECT whole::text FROM {table} whole") for (table,) in tables]
    transcripts = [path.read_text() for path in home.glob("watchbill/transcripts/*")]
    everything = str([stored, transcripts, [asked.body for asked in model.asked], caplog.text])
    assert len(transcripts) == 4
    for value in values.values():
        assert value not in everything and base64.b64encode(value.encode()).decode() not in everything


async def test_a_workflow_that_triggers_itself_through_a_bot_comes_to_an_end(work, model, files):
    files({"workflows/again.yaml": "params: {n: {}}\nsteps: [{prompt: Again., tools: [manage_workflow]}]"})
    trigger = call("manage_workflow", action="trigger", id="again", params='{"n": "1"}')
    model.otherwise = lambda asked: asked.messages[-1].text if asked.messages[-1].role == "tool" else trigger
    await work.run("again")
    await work.idle()
    runs = await work.workflows.runs("again")
    assert [(run.triggered_by, run.params) for run in runs] == [("tool", {"n": "1"})] * 3 + [("api", {})]
    assert "DELEGATION_MAX_DEPTH" in runs[0].state.result


async def test_a_bot_makes_a_workflow_only_with_approval_and_reads_its_runs(work, use, files, talk):
    async def approve(question):
        return "id: wanted" in question

    files({"bots/default.yaml": "local_tools: [manage_workflow]"})
    talk.runtime.seams.approve, steps = approve, '[{"prompt": "Go.", "requires_approval": true}]'
    assert "not approved" in (await use("manage_workflow", action="create", id="unwanted", steps=steps))["error"]
    await use("manage_workflow", action="create", id="wanted", steps=steps)
    assert [found["id"] for found in (await use("manage_workflow", action="list"))["result"]] == ["wanted"]
    await use("manage_workflow", action="trigger", id="wanted")
    await work.idle()
    (run,) = (await use("manage_workflow", action="list_runs"))["result"]
    await work.workflows.decide(f"workflow:{run['run_id']}:0", False, "mate")
    await work.idle()
    run = (await use("manage_workflow", action="get_run", run_id=run["run_id"]))["result"]
    assert (run["status"], run["steps"][0]["status"]) == ("complete", "skipped")


async def test_unfit_triggers_are_refused(desk, files, api):
    files({"workflows/storm.yaml": STORM, "workflows/inner.yaml": "triggers: {api: false}"})
    for name, params, cause in [
        ("storm", {}, "needs the parameter 'pier'"),
        ("storm", {"pier": "A", "knots": "nan"}, "'knots' is wrong"),
        ("storm", {"pier": "A", "loud": "maybe"}, "'loud' is wrong"),
        ("storm", {"pier": "A"}, "no bot 'crier'"),
        ("inner", {}, "triggers.api: false"),
    ]:
        response = await api.post(f"/admin/workflows/{name}/run", json={"params": params})
        assert response.status_code == 400 and cause in response.json()["detail"]
    assert await desk.workflows.runs() == []


def test_check_names_the_line_of_each_mistake(files):
    files(
        {
            "workflows/policy.yaml": "steps:\n  - prompt: A.\n    on_failure: contnue",
            "workflows/twice.yaml": "steps: [{id: a, prompt: A.}, {id: a, prompt: B.}]",
            "workflows/typos.yaml": "steps:\n  - {id: ab, prompt: A}\n  - prompt: B\n    when: {step: a, staus: done}",
        }
    )
    report = check_config(None)
    said = "\n".join(report.errors + report.warnings)
    assert report.loaded["workflows"] == 1
    for expected in ["policy.yaml:3: ", "two steps have the id 'a'", "typos.yaml:4: 'a'", "Did you mean 'status'"]:
        assert expected in said


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("a $`'\"\\;(){}\n*", max_size=12))
def test_a_value_stays_text_in_a_shell_command(value):
    command = render_shell(r"""printf '%s|' {{v}} "a {{v}}" 'b\'{{v}}' {{v}}' \"{{v}}""", {"v": value})
    printed = subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
    assert printed == f'{value}|a {value}|b\\{value} {value}|"{value}|'


conditions = st.sampled_from([{}, {"stp": "x"}, {"step": "step_0", "status": "done"}, {"not": {"step": "step_0"}}])
policies = st.sampled_from(["abort", "continue", "retry:2"])
steps = st.fixed_dictionaries(
    {"prompt": st.just("Go."), "when": conditions, "requires_approval": st.booleans(), "on_failure": policies}
)
events = st.tuples(st.sampled_from(["complete", "failed", "approve", "skip", "retry", "cancel"]), st.integers(0, 4))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(steps, max_size=4), st.lists(events, max_size=14))
def test_whatever_happens_no_done_step_runs_again_and_no_gate_is_passed_unasked(steps, events):
    workflow = Workflow(id="w", steps=steps)
    place = {"bot_id": "b", "channel_id": "0" * 32, "session_mode": "isolated", "posts_progress": False}
    states = [StepState(id=step.id) for step in workflow.steps]
    run = Run(
        workflow_id="w",
        definition=workflow,
        params={},
        triggered_by="api",
        step_states=states,
        most_tries=6,
        budget={},
        **place,
    )
    run.proceed()
    for event, index in events:
        done = {state.id: state.task_id for state in run.step_states if state.status == "done"}
        try:
            if event in ("approve", "skip"):
                run.decide(index, approved=event == "approve", by="mate")
            elif event in ("retry", "cancel"):
                run.retry(index) if event == "retry" else run.cancel()
            elif run.status == "running":
                run.settle(Task(channel_id=run.channel_id, status=event))
        except (ConflictError, NotFoundError):
            pass
        run = Run.model_validate(json.loads(run.model_dump_json()))
        statuses = [state.status for state in run.step_states]
        assert done.items() <= {state.id: state.task_id for state in run.step_states if state.status == "done"}.items()
        assert statuses.count("running") == (run.status == "running") and run.tries <= 6
        assert run.status != "complete" or set(statuses) <= {"done", "skipped"}
        for step, state in zip(steps, run.step_states, strict=True):
            assert not state.task_id or (
                "stp" not in step["when"] and (state.decided_by or not step["requires_approval"])
            )


async def test_a_workflow_that_is_sent_back_as_it_was_read_keeps_its_defaults(work, model, api):
    made = {"id": "tides", "defaults": {"model": "small", "result_max_chars": 4}, "steps": [{"prompt": "Tides?"}]}
    read = (await api.post("/admin/workflows", json=made)).json()
    assert (await api.put("/admin/workflows/tides", json=read)).json()["name"] == "tides"
    model.script.append("High at noon.")
    assert ((await work.run("tides")).state.result, model.asked[0].body["model"]) == ("High", "small")


@pytest.mark.parametrize(
    ("step", "warning"),
    [
        ("{prompt: 'At {{peir}}, {{.Id}}'}", "'peir' is not a parameter. Did you mean 'pier'?"),
        ("{prompt: '{{steps.lok.result}}'}", "'lok' is not an earlier step. Did you mean 'look'?"),
        ("{prompt: a, when: {not: {output_contains: x}}}", "'output_contains' has no effect"),
        ("{prompt: a, when: {param: pier, step: look}}", "'step' has no effect"),
    ],
)
def test_check_warns_of_what_can_hardly_be_meant(files, step, warning):
    sound = "{id: look, prompt: '{{ pier }}', when: {any: [{param: pier, equals: N}]}}"
    files({"workflows/w.yaml": f"params: {{pier: {{}}}}\nsteps:\n- {sound}\n- {step}"})
    [found] = check_config().warnings
    assert f"w.yaml:4: {warning}" in found


def test_a_workflow_cannot_grow_without_bound(files):
    files(
        {
            "workflows/a.yaml": f"steps: [{'{prompt: a},' * 501}]",
            "workflows/b.yaml": f"steps: [prompt: '{'{{a}}' * 201}']",
        }
    )
    many_steps, many_templates = check_config().errors
    assert ("500" in many_steps, "200 templates" in many_templates) == (True, True)
