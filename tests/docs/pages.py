"""The README and the manual, parsed."""

from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
PAGES = {
    page: MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    for page in sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
}


def blocks(*languages):
    """Each fenced block in one of these languages, as its page, its line and its text."""
    for page, tokens in PAGES.items():
        for token in tokens:
            if token.type == "fence" and token.info in languages:
                yield page, token.map[0] + 1, token.content
