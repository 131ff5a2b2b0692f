"""`--summarize`, `--resolve-entities` and `--route`, on a real fleet to which a scripted model is attached."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.fleet.processes import serving
from tests.loop.closing.test_feed import SECRET
from watchbill import fleet, grade
from watchbill.base.errors import WatchbillError
from watchbill.fleet.running import announced
from watchbill.loop import FleetHelper
from watchbill.testing import Answer, ScriptedModel

FLAGGED = [("asks", "--summarize"), ("beliefs", "it works", "--resolve-entities"), ("ask", "why?", "--route")]
STATEMENT = "the date parser accepts time zones"


@pytest.fixture
def history(session, repo, monkeypatch):
    monkeypatch.chdir(repo)
    asked = session().ask(f"Why does the login with {SECRET} fail?")
    asked.say("Because the key expired last week. `parse_date` accepts time zones.").edit().say("Done.")
    grade.scan()


def test_each_flag_prints_the_cost_first_sends_redacted_text_and_marks_the_models_words(
    watchbill, history, home, monkeypatch
):
    monkeypatch.setenv("WATCHBILL_CACHE", str(home / "cache"))
    told = []
    with ScriptedModel() as model, serving():
        with pytest.raises(WatchbillError, match=r"--route is not available.*text model"):
            grade.routed_ask("why?", FleetHelper("--route", told.append))
        watchbill("fleet", "attach", "scripted", f"{model.url}/v1")
        helper = FleetHelper("--route", lambda line: told.append((line, len(model.asked))))

        model.script = ["The login key expired.", "Usage", "`the date parser` = `parse_date`"]
        summed = watchbill("grade", "asks", "--summarize")
        assert "Written by the model scripted: The login key expired." in summed.stdout
        assert summed.stderr.startswith("Estimated cost: ")
        routed = grade.routed_ask(f"was {SECRET} dear?", helper)
        assert (routed.route.tool, routed.model_note) == ("usage", grade.ModelNote("scripted", "Usage"))
        resolved = grade.resolved_beliefs(STATEMENT, helper)
        assert (resolved.statement, resolved.verdict) == ("`parse_date` accepts time zones", "supported")
        assert [(line[:15], sent) for line, sent in told] == [("Estimated cost:", 1), ("Estimated cost:", 2)]
        assert not any(SECRET in str(asked.body) for asked in model.asked)

        for model.otherwise in "Bananas are yellow = fruit", "", Answer("Broken.", status=500):
            [summary] = grade.summarize(grade.asks(), helper)
            answer = grade.routed_ask("who changed calc.py?", helper)
            belief = grade.resolved_beliefs(STATEMENT, helper)
            assert all(one.model_note.fallback and not one.model_note.text for one in (summary, answer, belief))
            assert (answer.answer, belief.statement) == (grade.ask("who changed calc.py?").answer, STATEMENT)
        assert "Without a model. The model gave no reply." in watchbill("grade", "ask", "why?", "--route").stdout


@pytest.mark.parametrize("command", FLAGGED, ids=lambda command: command[-1])
def test_with_no_fleet_each_flag_says_so_before_any_scan_and_starts_none(watchbill, home, command):
    result = watchbill("grade", *command, status=1)
    assert f"{command[-1]} is not available. No fleet runs on this machine." in result.stderr
    assert not (home / "watchbill" / "grade").exists()
    assert not list(home.rglob("fleet.log"))


@contextmanager
def hung():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@contextmanager
def of_a_later_release():
    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"status":"ok","product":"watchbill","version":"9","contracts":{"inference":[7]}}')

    with HTTPServer(("127.0.0.1", 0), Health) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server.server_port


@pytest.mark.parametrize(("server", "why"), [(hung, "nothing came in 1 s"), (of_a_later_release, r"contracts \[7\]")])
def test_a_fleet_that_hangs_or_speaks_another_contract_is_not_available(server, why):
    with (
        server() as port,
        announced(fleet.Endpoint(f"http://127.0.0.1:{port}/v1", "key"), 4096, on_demand=False),
        pytest.raises(WatchbillError, match=f"--route is not available.*{why}"),
    ):
        FleetHelper("--route", print)
