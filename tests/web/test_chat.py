import base64

from playwright.sync_api import expect

from tests.web.browsing import (
    HOSTILE,
    assert_shown_as_text,
    assert_usable,
    fill,
    follow,
    press,
    save,
    say,
    to_dark_phone,
)
from watchbill.testing import Answer, call

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_a_new_user_with_no_provider_is_answered_by_a_local_model(database, up, page, config, monkeypatch):
    monkeypatch.setenv("WATCHBILL_DEFAULT_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setenv("WATCHBILL_FLEET_THREADS", "1")
    (config / "bots/default.yaml").write_text("model_params: {temperature: 0, max_tokens: 40}\n")
    page.goto(up().link)
    say(page, "What is the capital of France?")
    expect(page.locator("#log .answer")).to_contain_text("Paris", timeout=280_000)

    follow(page, "Models", "Fleet")
    expect(page.locator(".nodes tr", has_text="SmolLM2-135M")).to_contain_text("loaded")
    fill(page, Model="HuggingFaceTB/SmolLM2-135M-Instruct")
    page.keyboard.press("Enter")
    expect(page.locator("#pulls .badge")).to_have_text("done")
    assert_usable(page)


def test_a_conversation(database, model, up, page, config):
    (config / "skills").mkdir()
    (config / "skills/rounding.md").write_text("Round half to even.")
    page.goto(up().link)
    hostile_text_stays_text(page, model)
    a_reload_picks_a_reply_up_and_stop_ends_it(page, model)
    mentions_are_completed(page, model)
    files_and_audio_are_attached(page, model)
    to_dark_phone(page)
    assert_usable(page)
    the_bots_files_are_edited(page)
    the_prompt_is_shown_by_step(page)
    an_integration_highlights_its_templates(page)


def hostile_text_stays_text(page, model):
    model.script += [
        call("file", operation="write", path="<script>.md", content=HOSTILE),
        call("file", operation="read", path="<script>.md"),
        f"{HOSTILE}\n\n```python\nprint('<script>')\n```\n\n| a |\n|--:|\n| 1 |\n\n[here](/login)",
    ]
    say(page, HOSTILE)
    expect(page.locator("#log pre .nb")).to_have_text("print")
    expect(page.locator(".said")).to_have_text(HOSTILE)
    expect(page.locator("#log .answer")).to_contain_text("[l](javascript:x)")
    expect(page.locator(".answer a[href='/login']")).to_have_count(0)
    assert_shown_as_text(page)


def a_reload_picks_a_reply_up_and_stop_ends_it(page, model):
    model.script += [Answer("Half of **this** " + "is said. " * 20, stalls=True), Answer("No such model", status=404)]
    say(page, "Go on")
    expect(page.locator("#tail strong")).to_have_text("this")
    page.reload()
    expect(page.locator("#tail strong")).to_have_text("this")
    press(page, "Stop")
    expect(page.locator("#log")).to_contain_text("Stopped.")
    say(page, "Again")
    expect(page.locator("#log .notice.bad")).to_contain_text("No such model")


def mentions_are_completed(page, model):
    model.script.append("Noted.")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_label("Message", exact=True).press_sequentially("Use @roun")
    expect(page.get_by_role("option", name="@skill:rounding")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Use @skill:rounding ")
    page.keyboard.press("Enter")
    expect(page.locator("#log")).to_contain_text("Noted.")
    assert "Round half to even." in model.asked[-1].messages[-1].text


def files_and_audio_are_attached(page, model):
    model.script += ["What I recorded", "Seen."]
    image = {"name": "dot.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    with page.expect_file_chooser() as chooser:
        press(page, "Attach files")
    chooser.value.set_files([image, {"name": "<script>.html", "mimeType": "text/html", "buffer": HOSTILE.encode()}])
    press(page, "Record audio")
    expect(page.get_by_role("button", name="Record audio", pressed=True)).to_be_visible()
    page.wait_for_timeout(300)
    press(page, "Record audio")
    expect(page.locator("#attached button")).to_have_count(3)
    say(page, "Look")
    expect(page.locator("#log")).to_contain_text("Seen.")
    assert model.asked[-1].messages[-1].media == ["image"]
    expect(page.locator(".said").last).to_contain_text("What I recorded")
    expect(page.get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)
    address = page.get_by_role("link", name="<script>.html").evaluate("link => link.href")
    assert page.request.get(address).headers["content-type"] == "application/octet-stream"


def the_bots_files_are_edited(page):
    follow(page, "Files")
    page.get_by_role("link", name="<script>.md").click()
    assert_shown_as_text(page)
    other = page.context.new_page()
    other.goto(page.url)
    fill(page, Text="\nOne\nTwo\n")
    save(page)
    expect(page.get_by_label("Text")).to_have_value("\nOne\nTwo\n")
    fill(other, Text="Written over")
    press(other, "Save")
    expect(other.get_by_role("alert")).to_contain_text("has changed since you opened it")
    other.close()

    follow(page, "New file")
    fill(page, Path="../outside.txt", Text="Kept")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("not a path inside")
    expect(page.get_by_label("Text")).to_have_value("Kept")


def the_prompt_is_shown_by_step(page):
    follow(page, "Prompt")
    expect(page.locator("pre")).to_contain_text("You are a helpful assistant")
    assert int(page.locator(".gauge", has_text="bot prompt").locator("span").last.inner_text()) > 0
    assert_usable(page)


def an_integration_highlights_its_templates(page):
    follow(page, "Overrides")
    fill(page, Channel_prompt="Be brief.")
    page.get_by_label("Channel workspace enabled").check()
    save(page)
    page.locator("#integrations li", has_text="mission-control").get_by_role("button").first.click()
    expect(page.locator(".suits")).to_contain_text(["Software project", "Mission control"])
    expect(page.get_by_label("Channel prompt", exact=True)).to_have_value("Be brief.")
    assert_usable(page)
