from playwright.sync_api import expect

from tests.runtime_fixtures import eventually
from watchbill.testing import Answer, call

HOSTILE = "<script>document.title='x'</script> <img src=/a onerror=alert(1)> ![i](/i.png) [l](javascript:alert(1))"


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_a_new_user_with_no_provider_is_answered_by_a_local_model(up, page, config, monkeypatch):
    monkeypatch.setenv("WATCHBILL_DEFAULT_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setenv("WATCHBILL_FLEET_THREADS", "1")
    (config / "bots/default.yaml").write_text("model_params: {temperature: 0, max_tokens: 40}\n")
    page.goto(up().link)
    send(page, "What is the capital of France?")
    expect(page.locator(".answer p").first).to_contain_text("Paris", timeout=600_000)


def test_chat_shows_tools_and_markdown_and_the_session_is_graded(up, database, model, page, watchbill):
    model.script += [call("file", operation="write", path="a.py", content="x = 1"), f"**All tests pass.** {HOSTILE}"]
    page.goto(up().link)
    send(page, HOSTILE)
    expect(page.locator(".answer strong")).to_have_text("All tests pass.")
    expect(page.locator(".said")).to_have_text(HOSTILE)
    expect(page.locator(".tool").first).to_contain_text("a.py")
    expect(page.locator("main script, main img, main a[href^=javascript]")).to_have_count(0)

    watchbill("grade", "scan")
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator("tbody .verdict")).to_have_text("unverified")
    page.locator("tbody a").click()
    expect(page.locator("q")).to_contain_text("All tests pass")
    expect(page.locator(".receipt").first).to_contain_text("a.py")
    expect(page.locator("main script, main img")).to_have_count(0)


def test_a_reload_picks_a_reply_up_and_stop_ends_it(up, database, model, page):
    model.script += [call("exec_command", command="sleep 600"), Answer("No such model", status=404)]
    page.goto(up().link)
    send(page, "Sleep")
    expect(page.locator(".tool")).to_contain_text("sleep 600")
    page.reload()
    expect(page.locator(".tool")).to_contain_text("sleep 600")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("log")).to_contain_text("Stopped.")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    send(page, "Again")
    expect(page.locator(".error")).to_contain_text("No such model")


def test_nothing_can_be_read_without_the_login_link(up, database, model, page):
    model.script.append("Private.")
    server = up()
    server.chat("Hello")
    [channel] = server.http.get("/api/v1/channels").json()
    for path in ["/", f"/channels/{channel['id']}", "/sessions", "/sessions/a", "/login?token=guess"]:
        assert page.goto(server.url + path).status == 401
        expect(page.locator("main")).to_contain_text("Open the link")
    assert server.key not in server.link


def test_the_server_grades_the_transcripts_that_it_finds(up, database, model):
    model.script.append("Hi.")
    first = up()
    first.chat("A question to find")
    first.stop()
    server = up()
    eventually(lambda: "A question to find" in server.http.get("/sessions").text)
