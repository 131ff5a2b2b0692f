"""The agent server's pages over plain HTTP: who is let in, and the forms."""

import re
from html.parser import HTMLParser
from importlib import import_module
from pkgutil import iter_modules

import httpx2
from playwright.sync_api import expect

from tests.runtime_fixtures import eventually
from tests.web.browsing import assert_usable, fill, follow, press, save
from watchbill import web
from watchbill.testing import Answer

ANY_ID = "00000000-0000-0000-0000-000000000000"
DEFINITIONS = {
    ("bots", "/admin/bots"): {
        "skills": [{"id": "a", "mode": "pinned"}, {"id": "b"}],
        "fallback_models": [{"model": "m"}],
        "model_params": {"temperature": 0},
        "workspace": {"network": True, "indexing": {"enabled": False, "patterns": ["*.{a,b}"]}},
        "context_pruning": False,
        "system_prompt": "One\n\n</textarea> two",
        "integration_config": {"slack": {"at": "22:00"}},
    },
    ("mcp-servers", "/admin/mcp-servers"): {"command": "x", "args": ["-a,b", " c"], "env": {"TOKEN": "hidden-value"}},
    ("policies", "/tool-policies"): {
        "tool_name": "*",
        "action": "deny",
        "conditions": {"arguments": {"command": {"prefix": "rm ", "in": ["a"]}}},
    },
    ("workflows", "/admin/workflows"): {
        "defaults": {"timeout": 5, "result_max_chars": 10, "class": "docs"},
        "params": {"n": {"type": "number", "default": 1}},
        "steps": [{"prompt": "a\nb", "result_max_chars": 2000}, {"prompt": "no", "when": {"not": {"param": "n"}}}],
    },
    ("budgets", "/admin/limits"): {"scope_type": "all", "limit_usd": 0, "enabled": False},
}


class Untouched(HTMLParser):
    """What a browser would send of a page's form."""

    def __init__(self, html):
        super().__init__()
        self.fields, self.open = {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("textarea", "select"):
            self.open = tag, given["name"]
        elif tag == "option" and "selected" in given:
            self.fields[self.open[1]] = given["value"]
        elif tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            self.fields[given["name"]] = given.get("value", "on" * ("checked" in given))

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.fields[self.open[1]], self.open = data.removeprefix("\n").replace("\n", "\r\n"), None


def test_the_pages_of_a_server(database, model, up, page, config):
    (config / "bots/writer.yaml").write_text("name: Writer\n")
    server = up()
    strangers_can_read_and_change_nothing(server)
    saving_an_untouched_form_changes_nothing(server)
    page.goto(server.link)
    files_are_read_only_and_secrets_unseen(page, config)
    a_form_completes_names_shows_its_fault_and_is_not_left_unsaved(page)
    a_task_fails_is_retried_and_a_schedule_is_cancelled(page, model)
    a_heartbeat_is_set_up_and_run(page, model)
    a_budget_near_its_cap_needs_me(page)
    eventually(lambda: "Sum it up" in server.http.get("/sessions").text)
    a_page_says_when_it_is_out_of_date(page)


def strangers_can_read_and_change_nothing(server):
    modules = [import_module(f"watchbill.web.{module.name}") for module in iter_modules(web.__path__)]
    routes = [route for module in modules if hasattr(module, "router") for route in module.router.routes]
    calls = [(method, re.sub("{.*?}", ANY_ID, route.path)) for route in routes for method in route.methods]
    assert len(calls) > 40 and server.key not in server.link
    with httpx2.Client(base_url=server.url, trust_env=False) as browser:
        assert {browser.request(*call).status_code for call in [*calls, ("GET", "/login?token=guess")]} == {401}
        browser.get(server.link)
        assert "default-src 'self'" in browser.get("/overview").headers["content-security-policy"]
        assert "no such page" in browser.get("/mistyped", headers={"Accept": "text/html"}).text
        assert browser.get("/mistyped").json() == {"detail": "Not Found"}
        embedded = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}
        for headers, status in ({"Origin": "http://127.0.0.1:1"}, 403), ({"Host": "a.test"}, 403), (embedded, 401):
            assert {browser.request(*call, headers=headers).status_code for call in calls} == {status}


def saving_an_untouched_form_changes_nothing(server):
    for (slug, route), fields in DEFINITIONS.items():
        before = server.http.post(f"/api/v1{route}", json={"id": "mine", **fields}).raise_for_status().json()
        form = server.http.get(f"/settings/{slug}/edit?id=mine").text
        assert "hidden-value" not in form
        server.http.post(f"/settings/{slug}/edit?id=mine", data=Untouched(form).fields).raise_for_status()
        assert server.http.get(f"/api/v1{route}/mine").json() == before
        if slug == "workflows":  # A step that sets the usual value still does not take the workflow's default.
            assert "result_max_chars: 2000" in form
        server.http.post(f"/settings/{slug}/delete?id=mine").raise_for_status()


def a_form_completes_names_shows_its_fault_and_is_not_left_unsaved(page):
    follow(page, "Settings", "Bots", "Add bot")
    fill(page, ID="mine", Tools="file, exec_c")
    expect(page.locator(".chips").first.get_by_role("button")).to_have_text(["exec_command", "file"])
    press(page, "exec_command")
    expect(page.get_by_label("Tools", exact=True)).to_have_value("file, exec_command")
    page.get_by_label("Context window").evaluate("field => field.value = -1")
    press(page, "Save")
    expect(page.get_by_label("Context window")).to_be_focused()
    asked = []
    page.once("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
    follow(page, "Back")
    assert asked == ["beforeunload"]


def a_page_says_when_it_is_out_of_date(page):
    follow(page, "Automation")
    page.route("**/automation", lambda route: route.fulfill(json={"detail": "It is down."}, headers={"X-Problem": "1"}))
    expect(page.locator("#outdated")).to_have_text("This page is out of date. It is down.")
    page.unroute("**/automation")
    expect(page.locator("#outdated")).to_be_hidden()


def files_are_read_only_and_secrets_unseen(page, config):
    follow(page, "Settings", "Bots", "Writer")
    expect(page.locator("main .notice")).to_contain_text(str(config / "bots/writer.yaml"))
    expect(page.locator("main input")).to_have_count(0)
    follow(page, "Secrets", "Add secret")
    fill(page, Name="DEPLOY_TOKEN", Value="never-shown-again")
    save(page)
    fill(page, Description="For releases")
    save(page)
    expect(page.locator("#toast")).to_have_text("Saved.")
    assert "never-shown-again" not in page.content()
    for kind, noun in ("Skills", "skill"), ("Carapaces", "carapace"):
        follow(page, kind, f"Add {noun}")
        fill(page, ID="mine")
        save(page)
    follow(page, "Templates", "Add template")
    fill(page, Name="Diary", Content="Keep one.")
    save(page)
    follow(page, "Back")
    expect(page.get_by_role("link", name="Diary")).to_be_visible()


def a_task_fails_is_retried_and_a_schedule_is_cancelled(page, model):
    model.script += [Answer("No such model", status=404), "The **sum**."]
    follow(page, "Automation", "New task")
    fill(page, Prompt="Sum it up", Repeat="now and then")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("now and then")
    fill(page, Repeat="")
    save(page, "Start")
    expect(page.locator(".notice.bad")).to_contain_text("No such model")
    press(page, "Retry")
    expect(page.locator(".prose strong")).to_have_text("sum")
    follow(page, "Open the chat")
    expect(page.locator(".answer")).to_have_text("The sum.")

    follow(page, "Automation", "New task")
    fill(page, Prompt="Look round", Repeat="+1d")
    save(page, "Start")
    follow(page, "Tasks")
    assert_usable(page)
    press(page, "Cancel")
    expect(page.locator("tr", has_text="Look round")).to_contain_text("cancelled")


def a_heartbeat_is_set_up_and_run(page, model):
    model.script.append("All is well.")
    follow(page, "Heartbeats")
    save(page, "Set up its heartbeat")
    fill(page, Prompt="Any news?")
    save(page)
    press(page, "Run now")
    follow(page, "Heartbeats")
    eventually(lambda: "Any news?" in model.asked[-1].messages[-1].text)
    press(page, "Resume")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def a_budget_near_its_cap_needs_me(page):
    follow(page, "Settings", "Budgets", "Add budget")
    fill(page, ID="small", Applies_to="all", Limit_tokens="10")
    save(page)
    follow(page, "Overview")
    expect(page.locator("#needs")).to_contain_text("Calls are refused")
