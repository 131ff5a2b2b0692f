"""What a person does on the pages, and what must hold of each."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

HOSTILE = (
    "<script>document.title='x'</script> <img src=a onerror=alert(1)> ![i](http://127.0.0.1:9/i.png) [l](javascript:x)"
)


def follow(page, *links):
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def fill(page, **fields):
    for label, text in fields.items():
        control = page.get_by_label(label.replace("_", " "), exact=True)
        if control.evaluate("element => element.tagName") == "SELECT":
            control.select_option(label=text)
        else:
            control.fill(text)


def save(page, button="Save"):
    with page.expect_navigation():
        press(page, button)


def say(page, text):
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    fill(page, Message=text)
    page.keyboard.press("Enter")


def settle(page):
    expect(page.locator("[data-later][aria-busy=true]")).to_have_count(0)


def assert_usable(page):
    """Axe finds nothing serious, and the page does not scroll sideways."""
    settle(page)
    results = Axe().run(page, options={"resultTypes": ["violations"]}).response
    assert results["passes"]
    serious = [one for one in results["violations"] if one["impact"] in ("serious", "critical")]
    assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def assert_shown_as_text(page):
    settle(page)
    assert "<script>" in page.locator("main").text_content() + "".join(
        area.input_value() for area in page.locator("textarea").all()
    ), page.url
    expect(page.locator("main :is(script, img, [onerror], a[href^=javascript])")).to_have_count(0)


def to_dark_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
