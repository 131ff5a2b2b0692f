"""`watchbill grade --web`: the pages that need no database."""

import re
import subprocess

import httpx2
import pytest
from playwright.sync_api import expect

from tests.conftest import BIN
from tests.grade import transcripts
from tests.web import samples
from tests.web.browsing import HOSTILE, assert_shown_as_text, assert_usable, fill, follow, save, to_dark_phone
from watchbill import coord


@pytest.fixture
def grade_web(home):
    """Gives the link."""
    processes = []

    def start():
        processes.append(subprocess.Popen([BIN / "watchbill", "grade", "--web"], cwd=home, stdout=subprocess.PIPE))
        return re.search(r"http://\S+", processes[-1].stdout.readline().decode())[0]

    yield start
    for process in processes:
        process.terminate()
        process.communicate(timeout=60)
    assert not (home / "watchbill/postgres").exists()


def test_sessions_models_and_repos(home, grade_web, page):
    repo = samples.shared_repo(home / "shop", intent=HOSTILE)
    samples.write_month(home, 60)
    steps = [("user", HOSTILE), ("edit", f"{repo}/<script>.py", "a", HOSTILE), ("run", "pytest", HOSTILE, 1)]
    samples.write_session(home, "<script>", [*steps, ("say", f"All tests pass. {HOSTILE}")], folder=repo)
    page.goto(grade_web())
    sessions_are_filtered_and_searched(page)
    a_hostile_transcript_stays_text(page, home)
    to_dark_phone(page)
    follow(page, "Models")
    expect(page.locator(".point")).to_have_count(3)
    expect(page.locator("tr", has_text="claude-opus-4-5")).to_contain_text(re.compile(r"\d+% to \d+%"))
    assert_usable(page)
    follow(page, "Overview")
    expect(page.locator("#needs")).to_contain_text("The agent server is not running")
    expect(page.locator("#working")).to_contain_text("src/cart.py")
    assert_shown_as_text(page)
    a_person_joins_the_agents_of_a_repo(page, repo)
    follow(page, "Automation")
    expect(page.locator("main")).to_contain_text("The agent server is not running")


def sessions_are_filtered_and_searched(page):
    expect(page.locator("tbody tr")).to_have_count(50)
    assert_usable(page)
    follow(page, "Older")
    expect(page.locator("tbody tr")).to_have_count(11)
    with page.expect_navigation():
        fill(page, Repo="acme/billing")
    expect(page.get_by_label("Repo")).to_be_focused()
    page.get_by_role("link", name=re.compile("^passed", re.I)).click()
    expect(page.locator("tbody .badge").filter(has_not_text="passed")).to_have_count(0)
    assert set(page.locator("tbody .main small").all_inner_texts()) == {"acme/billing"}

    follow(page, "Sessions")
    page.keyboard.press("/")
    page.keyboard.type("floating point\n")
    page.locator(".rows a").first.click()
    expect(page.locator("#cited")).to_contain_text("computed in floating point")


def a_hostile_transcript_stays_text(page, home):
    follow(page, "Sessions")
    assert_shown_as_text(page)
    page.get_by_role("link", name="<script>").click()
    expect(page.locator(".facts")).to_contain_text("~/shop")
    for tab in "Timeline", "Score", "Handoff", "Export":
        follow(page, tab)
        assert_shown_as_text(page)
    follow(page, "Score")
    expect(page.locator(".gauge")).to_have_count(5)
    assert_usable(page)


def a_person_joins_the_agents_of_a_repo(page, repo):
    follow(page, "Coordination", "shop")
    expect(page.locator("#presence")).to_contain_text("codex")
    expect(page.locator("#tasks")).to_contain_text("Check the rates for Norway")
    assert_shown_as_text(page)
    follow(page, "Handoffs")
    assert_shown_as_text(page)
    follow(page, "Level and audit")
    expect(page.locator("[aria-current=step]")).to_contain_text("L1")
    assert_usable(page)
    follow(page, "Spaces")
    fill(page, Message="@codex thanks", Post_as="ada")
    save(page, "Post")
    space = coord.Space.load("release", repo, passport_id="codex")
    last = space.messages()[-1]
    assert (last.author_passport_id, last.role, last.content) == ("ada", "human", "@codex thanks")
    space.post("Welcome")
    expect(page.get_by_role("log")).to_contain_text("Welcome")
    assert_shown_as_text(page)


def test_long_gone_and_changed_sessions(home, grade_web, watchbill):
    looks = [("run", f"ls folder{number}", "", 0) for number in range(200)]
    story = [transcripts.ASK, transcripts.FIX, *looks, transcripts.FAIL, transcripts.CLAIM]
    path = transcripts.claude_code(home, story)
    link = grade_web()
    with httpx2.Client(base_url=link.partition("/login")[0], trust_env=False, timeout=60) as http:
        assert {http.get(path).status_code for path in ("/", "/sessions", "/login?token=guess")} == {401}
        http.get(link)
        first = http.get("/sessions/s1").text
        assert "ls folder0" in first and "ls folder199" not in first and "/home/dev" not in first
        receipt = re.search(r'receipt failure">\s*<a href="([^"#]+)', first)[1]
        assert "pytest -q" in http.get(receipt).text.partition('id="cited"')[2].partition("</li>")[0]

        digest = re.search(r'name="digest" value="(\w+)', http.get("/exports/s1?format=atif").text)[1]
        transcripts.claude_code(home, [*story, ("user", "One more thing")])
        assert http.post("/exports/s1?format=atif", data={"digest": digest}).status_code == 409

        path.unlink()
        gone = http.get(receipt).text
        assert "The transcript is gone" in gone and "1 failed, 2 passed" in gone
        for wrong, status in ("/sessions/s2", 404), ("/sessions?offset=-1", 400), ("/coordination/0", 404):
            assert (http.get(wrong).status_code, "<h1>" in http.get(wrong).text) == (status, True)

        assert http.post("/coordination", data={"folder": "nowhere"}).status_code == 400
        (home / "new").mkdir()
        added = http.post("/coordination", data={"folder": "~/new"}).json()["then"]
        assert added in http.get("/coordination").text and "L0" in http.get(f"{added}/report").text
        assert list((home / "new").iterdir()) == []
    assert "takes no other option" in watchbill("grade", "--web", "--json", status=2).stderr
