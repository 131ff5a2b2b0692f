"""The README and the manual name real things: links, commands, options and settings."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import click
import msgspec

from tests.docs.pages import CHECKOUT, PAGES, blocks
from watchbill.agents import check_config
from watchbill.agents.settings import Settings
from watchbill.cli.root import root
from watchbill.fleet.settings import Settings as FleetSettings


def spans(page, kind, within=None):
    """The page's inline tokens of a kind; with `within`, only those in such a tag."""
    for opener, token in zip(PAGES[page], PAGES[page][1:], strict=False):
        if token.type == "inline" and within in (None, opener.tag):
            yield from (child for child in token.children if child.type == kind)


def anchors(page):
    """As GitHub makes them."""
    tokens = PAGES[page]
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link and image, as the file that it names and its anchor."""
    for token in [*spans(page, "link_open"), *spans(page, "image")]:
        url = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not url.scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def test_links_and_anchors_resolve():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [CHECKOUT / "README.md"]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES and target not in reached}
    assert set(PAGES) - set(reached) == set()


def calls(script):
    """The words after each `watchbill` that stands where a shell expects a program."""
    for line in script.replace("\\\n", " ").splitlines():
        if start := re.search(r"(?:^|[$|] |&& )(?:[A-Z_]+=\S+ )*watchbill (.*)", line):
            words = shlex.split(start[1], comments=True)
            end = next((at for at, word in enumerate(words) if word in ("|", "&&", ">", "<")), len(words))
            yield words[:end]
            yield from calls(shlex.join(words[end + 1 :]))


def unknown_words(words):
    """Those that name no command or option. A placeholder, such as `KIND` or `…`, may stand for a command."""
    command = root
    for word in (word.strip("[]") for word in words):
        context = click.Context(command)
        if word.startswith("-"):
            options = {name for param in command.get_params(context) for name in param.opts + param.secondary_opts}
            if word.partition("=")[0] not in options:
                yield word
        elif isinstance(command, click.Group) and word.islower():
            if not (command := command.get_command(context, word)):
                yield word
                return
        elif isinstance(command, click.Group):
            return


def test_a_wrong_command_or_option_is_noticed():
    script = "$ watchbill view clam x\nA=b watchbill up --prot 1 && watchbill fleet run text 'a --b' --dry  # --c"
    assert [word for words in calls(script) for word in unknown_words(words)] == ["clam", "--prot", "--dry"]


def test_commands_and_options_exist():
    scripts = [(page, text) for page, _, text in blocks("sh", "console", "")]
    scripts += [(page, span.content) for page in PAGES for span in spans(page, "code_inline")]
    found = [(page, words) for page, text in scripts for words in calls(text)]
    assert len(found) > 100
    # `hook` is answered before click is loaded.
    wrong = [(page.name, words, word) for page, words in found if words[0] != "hook" for word in unknown_words(words)]
    assert wrong == []


def test_settings_in_tables_exist(tmp_path):
    check_config(tmp_path)  # Loads every module that declares settings.
    known = {name.upper() for name in Settings.load(tmp_path).names()}
    known |= {f"FLEET_{field.name.upper()}" for field in msgspec.structs.fields(FleetSettings)}
    for source in CHECKOUT.glob("src/**/*.py"):  # Harnesses' variables and integrations' settings are read by name.
        known.update(re.findall(r'"([A-Z]+(?:_[A-Z]+)+)"', source.read_text(encoding="utf-8")))
    named = {
        (page.name, span.content)
        for page in PAGES
        for span in spans(page, "code_inline", within="td")
        if re.fullmatch(r"[A-Z]*(_[A-Z]+)+", span.content)
    }
    assert len(named) > 100
    assert {(page, name) for page, name in named if name not in known} == set()
