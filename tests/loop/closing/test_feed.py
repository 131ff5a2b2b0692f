import asyncio
import os
import pty
import subprocess

import pytest
import yaml

from tests.conftest import move_home
from tests.fleet.conftest import small_model  # noqa: F401
from tests.loop.sessions import Session
from watchbill import fleet, grade
from watchbill.base.errors import WatchbillError
from watchbill.base.node_key import key_id
from watchbill.loop import feed_outcomes, run_task

SECRET = "sk-ant-api03-" + "Zq7x" * 20


class Billed(Session):
    """A session of Claude Code whose answers have a model and a usage."""

    def _record(self, role, content, **more):
        super()._record(role, content, **more)
        usage = '"model": "claude-sonnet-4-6", "usage": {"input_tokens": 1000, "output_tokens": 100}'
        text = self.transcript.read_text()
        self.transcript.write_text(text.replace('"role": "assistant", "c', f'"role": "assistant", {usage}, "c'))


def work(repo, home, *results):
    sessions = [Billed(repo, home, "claude-code").ask(f"Fix add with {SECRET}").edit().run(one) for one in results]
    grade.scan()
    return sessions


def feed():
    return feed_outcomes(lambda table: True)


def test_nothing_reaches_the_fleet_until_a_person_approves_the_preview(watchbill, repo, home):
    work(repo, home, "1 failed in 0.1s")
    watchbill("grade")
    refused = watchbill("feed", status=1)
    assert "claude-sonnet-4-6  api      remote  0 of 1" in refused.stdout
    assert "low" in refused.stdout
    assert not (home / "watchbill" / "fleet" / "traffic.jsonl").exists()
    assert not list((home / "watchbill").rglob("outcomes"))

    typist, terminal = pty.openpty()
    os.write(typist, b"y\n")
    subprocess.run(["watchbill", "feed"], stdin=terminal, capture_output=True, check=True)
    os.close(typist), os.close(terminal)
    [row] = fleet.read_outcomes()
    assert (row.outcome_rate, row.cost_usd > 0, row.cost_per_verified_usd) == (0, True, None)


def test_the_table_holds_sums_and_nothing_of_a_session(repo, home):
    sessions = work(repo, home, "2 passed in 0.1s", "1 failed in 0.1s", "2 passed in 0.1s")
    text = fleet.outcomes_path(feed().key_id).read_text()
    assert yaml.safe_load(text)["key_id"] == key_id()
    [row] = yaml.safe_load(text)["payload"]["rows"]
    assert (row["verified"], row["n"], row["cost_per_verified_usd"]) == (2, 3, pytest.approx(row["cost_usd"] / 2))
    for private in SECRET, "Fix add", "calc.py", repo.name, "pytest", *(session.id for session in sessions):
        assert private not in text


def test_feeding_twice_counts_once_and_nodes_add_up_by_their_keys(watchbill, repo, home, monkeypatch):
    [theirs] = work(repo, home, "2 passed in 0.1s")
    older = fleet.outcomes_path(feed().key_id).read_text()
    work(repo, home, "1 failed in 0.1s")
    newer = fleet.outcomes_path(feed().key_id).read_text()
    assert [row.n for row in fleet.read_outcomes()] == [2]
    watchbill("grade", "export", theirs.id, "--out", home / "bundle.json", "--yes")

    move_home(monkeypatch, home / "twin")  # The same hardware, so the same system_id.
    work(repo, home / "twin", "2 passed in 0.1s")
    grade.merge(home / "bundle.json")
    assert len(grade.sessions()) == 2
    folder = fleet.outcomes_path(feed().key_id).parent
    for name, text in {"a.yaml": newer, "b.yaml": newer, "c.yaml": older}.items():
        (folder / name).write_text(text)
    assert [(row.verified, row.n) for row in fleet.read_outcomes()] == [(2, 3)]

    (folder / "a.yaml").write_text(newer.replace("verified: 1", "verified: 2"))
    with pytest.raises(WatchbillError, match=r"a\.yaml: This outcome table was not signed"):
        fleet.read_outcomes()


def test_a_local_run_joins_its_measurement_and_moves_the_recommendation(
    watchbill,
    repo,
    home,
    database,
    config,
    small_model,  # noqa: F811
):
    (config / ".env").write_text("VERIFY_TRIES=1\n")
    (config / "bots" / "brief.yaml").write_text("name: Brief\nmodel_params: {max_tokens: 4}\n")
    (home / "tasks.yaml").write_text("- {prompt: Say hello, verify: test -f never}")
    [attempt] = watchbill("trial", home / "tasks.yaml", "--models", small_model, "--bot", "brief", "--json").json[
        "attempts"
    ]
    [measured] = fleet.measurements_of_runs([attempt["run_id"]])

    [row] = feed().rows
    assert (row.model, row.runtime, row.system) == (small_model, measured.runtime_id, measured.system_id)
    assert row.cost_usd == pytest.approx(measured.cost_usd, abs=1e-9)
    assert (row.tokens, row.unpriced_tokens) == (measured.tokens_in + measured.tokens_out, 0)
    for path in (home / "watchbill").rglob("traffic*.jsonl"):
        assert "hello" not in path.read_text()
        path.unlink()
    assert feed().rows == [row]

    def place(verified, task_class="general"):
        fleet.save_outcomes(
            [fleet.Outcomes(model=row.model, runtime=row.runtime, system=row.system, n=9, verified=verified)]
        )
        ranked = fleet.recommend_models(picture, task_class=task_class)
        return next(((number, one.outcomes) for number, one in enumerate(ranked) if one.model == small_model))

    picture = asyncio.run(fleet.fleet_picture())
    assert (place(8)[0], place(8)[1].verified, place(8, "other")[1]) == (0, 8, None)
    asking = {"bot_id": "brief", "model": "auto", "verify": "", "folder": repo}
    assert asyncio.run(run_task("Say hello", **asking)).model_reason.startswith(f"auto chose {small_model}")
    assert place(0)[0] == len(fleet.recommend_models(picture)) - 1 > 0
