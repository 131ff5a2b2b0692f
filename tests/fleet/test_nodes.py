"""Three real daemons on loopback. The laptop has no model, and the two boxes have the same one."""

import json
import os
import re
import signal
import ssl
import stat
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import anyio
import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.fleet.processes import SMALL, eventually, serving
from tests.fleet.test_engines import CAPITAL, ENDLESS, ask, request
from watchbill import fleet as api
from watchbill.base.errors import WatchbillError
from watchbill.fleet.nodes.certificates import client_context, holder_of, own_certificate
from watchbill.fleet.nodes.roster import NO_FLEET, Member, read_roster


@pytest.fixture(scope="module")
def nodes(small_model, tmp_path_factory):
    with ExitStack() as stack:

        def start(name, *words, **settings):
            settings |= {"HOME": tmp_path_factory.mktemp(name), "FLEET_NAME": name, "FLEET_CONTEXT": 2048}
            return stack.enter_context(
                serving("daemon", "--listen", "127.0.0.1:0", *words, FLEET_THREADS=1, **settings)
            )

        laptop = start("laptop", CACHE=tmp_path_factory.mktemp("cache"))
        first = start("first", "--join", invitation(laptop), FLEET_USD_PER_HOUR=36)
        second = start("second", "--join", invitation(first))
        for node in (laptop, first, second):
            eventually(lambda node=node: list(states(node).values()) == ["ready"] * 3)
        yield SimpleNamespace(laptop=laptop, first=first, second=second)


def invitation(node):
    return node.post("/v1/fleet/invite").json()["invitation"]


def states(node):
    return {one["name"]: one["state"] for one in node.get("/v1/fleet")["nodes"]}


def key_of(node):
    return node.get("/api/compute/local-profile")["key_id"]


def answered_by(node, *messages, **options):
    response = node.post("/v1/chat/completions", **request(*messages, max_tokens=1) | options)
    return response.raise_for_status().headers["X-Node-Key-Id"]


def on(name):
    return {"x_watchbill": {"node": name}}


def call_peer_port(node, tls):
    with httpx2.Client(verify=tls, trust_env=False) as http:
        return http.post(f"https://{node.peer_address}/v1/chat/completions", json=request(CAPITAL))


def test_like_machines_stay_distinct(nodes):
    picture = nodes.laptop.get("/v1/picture")["nodes"]
    assert len({node["key_id"] for node in picture}) == 3
    assert len({node["profile"]["system_id"] for node in picture}) == 1
    assert stat.S_IMODE(os.stat(nodes.laptop.socket).st_mode) == 0o600
    plan = nodes.laptop.post("/v1/plan", model="smollm2-135m").json()
    assert [one["state"] for one in plan["placements"]] == ["cold", "cold", "absent"]


def test_a_run_placed_on_another_node_runs_there_at_its_price(watchbill, nodes, monkeypatch):
    run = nodes.laptop.post("/v1/run", prompt=CAPITAL, model=SMALL, node="first", max_tokens=12).json()
    assert "Paris" in run["text"]
    assert [len(node.engines()) for node in vars(nodes).values()] == [0, 1, 0]

    nodes.laptop.adopt(monkeypatch)
    (measured,) = api.measurements_of_runs([run["run_id"]])
    assert (measured.key_id, measured.tokens_out) == (key_of(nodes.first), run["tokens_out"])
    assert measured.cost_usd == pytest.approx(measured.wall_seconds / 100)
    assert "Paris" in watchbill("fleet", "run", "text", "--model", SMALL, "--max-tokens", 12, CAPITAL).stdout
    assert anyio.run(api.ensure_model, "smollm2-135m", pytest.fail) == api.ServedModel(SMALL, 2048)
    assert watchbill("fleet", "doctor", "--json").json["base_url"] == nodes.laptop.base_url


def test_requests_go_to_the_warm_node_and_a_conversation_stays_on_its_own(nodes):
    answered_by(nodes.laptop, "Warm up.", **on("first"))
    eventually(lambda: nodes.laptop.client().models.retrieve(SMALL).loaded)
    assert answered_by(nodes.laptop, "Anyone?") == key_of(nodes.first)
    for name in ("first", "second"):
        answered_by(nodes.laptop, name, **on(name))
    later = {"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Go on."}
    assert answered_by(nodes.laptop, "second", *later) == key_of(nodes.second)
    assert answered_by(nodes.laptop, "first", *later) == key_of(nodes.first)


def test_a_client_that_leaves_cancels_the_work_on_the_other_node(nodes):
    endless = ENDLESS | {"extra_body": ENDLESS["extra_body"] | on("first"), "extra_headers": {"X-Run-Id": "left"}}
    with ask(nodes.laptop, "Tell a story.", stream=True, **endless) as stream:
        next(stream)
    log = nodes.first.home / "fleet/traffic.jsonl"
    eventually(lambda: log.exists() and '"left"' in log.read_text())
    assert json.loads(log.read_text().splitlines()[-1])["status"] == "cancelled"


def test_a_stranger_is_refused(nodes):
    anonymous = ssl.create_default_context()
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    assert call_peer_port(nodes.first, anonymous).json()["error"]["code"] == "not_a_member"
    certificate = read_roster(nodes.first.home / "fleet/members.yaml").entry(key_of(nodes.first)).certificate
    with pytest.raises(httpx2.TransportError):
        call_peer_port(nodes.first, client_context(certificate))
    assert httpx2.post(f"{nodes.first.base_url}/fleet/invite", trust_env=False).status_code == 404


def test_an_invitation_works_once_and_a_removed_node_is_refused_everywhere(nodes, monkeypatch):
    monkeypatch.setenv("WATCHBILL_FLEET_NAME", "guest")
    join, ticket = partial(anyio.run, api.join_fleet), invitation(nodes.laptop)
    with pytest.raises(WatchbillError, match="another key"):
        join(ticket.replace(nodes.laptop.peer_address, nodes.first.peer_address))
    tls = client_context(join(f" {ticket}\n").entry(key_of(nodes.first)).certificate)
    eventually(lambda: "guest" in states(nodes.first))
    with serving("daemon", "--join", ticket) as restarted:
        eventually(lambda: states(restarted)["laptop"] == "ready")
    assert call_peer_port(nodes.first, tls).status_code == 200

    assert states(nodes.first)["guest"] == "client"
    eventually(lambda: "guest" in states(nodes.second))
    nodes.second.post("/v1/fleet/remove", node="guest").raise_for_status()
    for node in (nodes.first, nodes.laptop):
        eventually(lambda node=node: "guest" not in states(node))
    assert call_peer_port(nodes.first, tls).status_code == 403
    assert [node.state for node in anyio.run(api.fleet_picture).nodes[1:]] == ["refused"] * 3
    assert not anyio.run(api.diagnose_fleet).ok
    with pytest.raises(WatchbillError, match="used, expired or unknown"):
        join(ticket)

    join(invitation(nodes.first))
    assert call_peer_port(nodes.first, tls).status_code == 200
    assert "first" in anyio.run(api.leave_fleet)
    assert call_peer_port(nodes.first, tls).status_code == 403
    assert len(anyio.run(api.fleet_picture).nodes) == 1


def test_a_removal_spreads_from_a_node_on_which_nothing_runs(watchbill, nodes, tmp_path, monkeypatch):
    for name in ("stolen", "idle"):
        monkeypatch.setenv("WATCHBILL_HOME", str(tmp_path / name))
        monkeypatch.setenv("WATCHBILL_FLEET_NAME", name)
        anyio.run(api.join_fleet, invitation(nodes.laptop))
    assert "laptop" not in watchbill("fleet", "remove-node", "stolen", "--json").json["untold"]
    assert "stolen" not in states(nodes.laptop)


@pytest.mark.parametrize("shift", [-3700, 3700])
def test_an_invitation_is_refused_once_the_clock_is_an_hour_away(nodes, shift):
    ticket, path = invitation(nodes.second), nodes.second.home / "fleet/invitations.yaml"
    path.write_text(re.sub(r"\d{10}$", lambda moment: str(int(moment[0]) + shift), path.read_text(), flags=re.M))
    with pytest.raises(WatchbillError, match="expired"):
        anyio.run(api.join_fleet, ticket)


def test_a_node_that_falls_silent_is_passed_over_and_its_stream_ends_in_an_error(nodes):
    body = ENDLESS["extra_body"] | on("second")
    stream = ask(nodes.laptop, "Tell a story.", stream=True, **ENDLESS | {"extra_body": body})
    nodes.second.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: states(nodes.laptop)["second"] == "unreachable")
        assert answered_by(nodes.laptop, "Anyone?") == key_of(nodes.first)
        with pytest.raises(openai.APIError, match="broke off"):
            list(stream)
    finally:
        nodes.second.process.send_signal(signal.SIGCONT)
    eventually(lambda: states(nodes.laptop)["second"] == "ready")


def test_when_a_node_is_killed_its_stream_ends_in_an_error_and_its_conversation_moves(nodes):
    answered_by(nodes.laptop, "Stay.", **on("first"))
    later = {"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Tell a story."}
    stream = ask(nodes.laptop, "Stay.", *later, stream=True, **ENDLESS)
    nodes.first.process.kill()
    assert answered_by(nodes.laptop, "Stay.", *later) == key_of(nodes.second)
    with pytest.raises(openai.APIError, match="broke off"):
        list(stream)


CHANGES = st.lists(st.tuples(st.integers(1, 3), st.booleans(), st.integers(1, 3), st.sampled_from("ab")), min_size=1)


@given(CHANGES, st.randoms())
def test_rosters_agree_in_any_order_and_only_a_new_admission_undoes_a_removal(changes, random):
    certificate = own_certificate()
    member = Member(holder_of(certificate), "a", None, certificate)
    news = [replace(member, admission=a, removed=gone, revision=r, name=name) for a, gone, r, name in changes]
    roster = NO_FLEET
    for one in random.sample(news, len(news)):
        roster = roster.including(one)
    assert roster == NO_FLEET.including(*news)
    latest = max(one.admission for one in news)
    assert bool(roster.present()) != any(one.removed for one in news if one.admission == latest)
