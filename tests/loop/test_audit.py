import time

import pytest

from tests.loop.sessions import FAILING, PASSING
from watchbill.coord import WorkspaceView
from watchbill.loop import contradicted_handoffs


def log_passed(repo, agent, command="pytest -q"):
    time.sleep(0.003)  # A handoff's time is in milliseconds.
    WorkspaceView.open(repo, agent=agent).log("Fix", "Done.", validation={"status": "passed", "commands": [command]})
    time.sleep(0.003)


def severities(view):
    return [issue.severity for issue in contradicted_handoffs(view)]


def test_the_audit_reports_a_passed_that_its_session_contradicts(watchbill, session, repo, view):
    view.sync()
    agent = session().ask().edit().run(FAILING)
    log_passed(repo, agent.name)

    report = watchbill("view", "audit", "--json", status=1).json

    [issue] = [issue for issue in report["issues"] if issue["code"] == "validation_contradicted"]
    assert "was failed" in issue["message"]
    assert agent.id in issue["message"]
    assert (repo / issue["path"]).is_file()


@pytest.mark.parametrize(("before", "after", "found"), [(FAILING, PASSING, ["warning"]), (PASSING, FAILING, [])])
def test_a_handoff_under_any_name_is_held_to_the_evidence_of_its_moment(session, repo, view, before, after, found):
    agent = session().ask().edit().run(before)
    log_passed(repo, "somebody")
    agent.edit().run(after)
    assert severities(view) == found


def test_a_handoff_that_the_hook_wrote_is_sound_until_someone_rewrites_it(session, view):
    session().ask().edit().run(PASSING).stop("Tests pass.")
    session().ask().edit().stop("Done.")
    assert severities(view) == []
    path = view.packets.path(view.packets.all()[-1])
    path.write_text(path.read_text().replace('"skipped"', '"passed"'))
    assert severities(view) == ["error"]


def test_a_handoff_that_claims_only_a_build_or_has_no_transcript_is_not_accused(session, repo, view):
    log_passed(repo, "a person")
    agent = session().ask().edit().run("Finished", "cargo build")
    log_passed(repo, agent.name, "cargo build")
    assert severities(view) == []
