"""A new user's first hour, through the pages alone."""

import json

from playwright.sync_api import expect

from tests.web.browsing import assert_usable, fill, follow, press, save, say
from watchbill.testing import ScriptedModel, call

KEY = "sk-typed-into-the-form-0123"
LEAKED = "ghp_" + "a1B2" * 9
STEPS = "- {id: draft, prompt: 'Draft {{topic}}'}\n- {id: publish, prompt: Publish it, requires_approval: true}"


def test_from_the_login_link_to_an_export(database, up, page, watchbill):
    with ScriptedModel(key=KEY) as model:
        page.goto(up().link)
        expect(page.get_by_label("Message", exact=True)).to_be_focused()
        assert_usable(page)
        follow(page, "Overview")
        expect(page.locator("main")).to_contain_text("Nothing needs you")

        add_a_provider(page, model)
        make_a_bot(page)
        chat_with_an_approval(page, model)
        watchbill("grade", "scan")
        expect(page.locator(".verdict")).to_have_text("failed")
        run_a_workflow_through_its_gate(page, model)
        follow_the_claim_to_its_receipt(page)
        export_the_session(page)


def add_a_provider(page, model):
    follow(page, "Settings", "Add provider")
    fill(page, ID="mine", Provider_type="openai compatible", API_key="sk-wrong-0123456789")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("base_url is needed")
    expect(page.get_by_label("API key")).to_have_value("sk-wrong-0123456789")
    assert_usable(page)

    fill(page, Base_URL=f"{model.url}/v1")
    save(page)
    press(page, "Test")
    expect(page.locator("#tested")).to_contain_text("refused the key")
    fill(page, API_key=KEY)
    save(page)
    model.script.append("OK")
    press(page, "Test")
    expect(page.locator("#tested")).to_contain_text("scripted answered")
    assert KEY not in page.content()


def make_a_bot(page):
    follow(page, "Tool policies", "Add policy")
    fill(page, ID="ask-first", Tool_name="exec_command", Action="require approval")
    save(page)
    follow(page, "Bots", "Add bot")
    fill(page, ID="fixer", Name="Fixer", Provider="mine", System_prompt="You mend carts.", Tools="file")
    press(page, "exec_command")
    assert_usable(page)
    save(page)
    follow(page, "Chat with it")


def chat_with_an_approval(page, model):
    model.script += [
        call("file", operation="write", path="cart.py", content=f"TOKEN = '{LEAKED}'"),
        call("file", operation="write", path="pytest", content="echo '1 failed, 2 passed in 0.1s'; exit 1"),
        call("exec_command", command="sh ./pytest"),
        "I mended it. **All tests pass.**",
    ]
    say(page, "Mend the cart")
    expect(page.locator(".approval")).to_contain_text("sh ./pytest")
    assert "You mend carts." in model.asked[-1].system
    assert_usable(page)
    press(page, "Approve")
    expect(page.locator("#log .answer strong")).to_have_text("All tests pass.")
    expect(page.locator(".approval")).to_have_count(0)
    page.locator(".tool summary").last.click()
    expect(page.locator(".tool pre").last).to_be_visible()
    expect(page.locator(".tool pre").last).to_contain_text("1 failed")
    expect(page.locator("#log footer")).to_be_visible()


def run_a_workflow_through_its_gate(page, model):
    model.script += ["A draft.", "Published."]
    follow(page, "Automation", "Workflows", "New workflow")
    fill(page, ID="release", Steps=STEPS, Params="topic: {required: true}")
    save(page)
    follow(page, "Start")
    fill(page, topic="the notes")
    save(page, "Start the run")
    expect(page.locator(".approval")).to_contain_text("Publish it")
    assert "Draft the notes" in model.asked[-1].messages[-1].text
    assert_usable(page)

    follow(page, "Overview")
    assert_usable(page)
    follow(page, "release waits at publish")
    press(page, "Approve")
    expect(page.locator(".step").last).to_contain_text("Published.")
    expect(page.locator(".facts")).to_contain_text("complete")


def follow_the_claim_to_its_receipt(page):
    follow(page, "Overview")
    page.get_by_role("link", name="All tests pass").click()
    expect(page.locator("#cited")).to_contain_text("Unbacked claim")
    follow(page, "Open the receipt")
    expect(page.locator("#cited pre")).to_have_text("1 failed, 2 passed in 0.1s")
    expect(page.locator("#cited pre")).to_be_in_viewport()
    assert LEAKED not in page.content()
    assert_usable(page)


def export_the_session(page):
    follow(page, "Export")
    expect(page.locator("form")).to_contain_text("github token × ")
    assert_usable(page)
    with page.expect_download() as download:
        press(page, "Approve and download")
    exported = download.value.path().read_text()
    assert json.loads(exported)["schema_version"].startswith("ATIF")
    assert "Mend the cart" in exported and LEAKED not in exported
