"""Markdown that a model wrote, as HTML that can run nothing and fetch nothing."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from pygments.lexer import Lexer

_MOST_CHARS = 100_000
_MOST_HIGHLIGHTED_CHARS = 6000
"""Some lexers take quadratic time, during which the server answers nobody."""


def markdown(text: str) -> Markup:
    if len(text) > _MOST_CHARS:
        return Markup('<pre tabindex="0">{}</pre>').format(text)
    return Markup(_rendered(text))


@lru_cache(maxsize=512)
def _rendered(text: str) -> str:
    """A wide block scrolls, which a keyboard can do only where it has the focus."""
    html: str = _parser().render(text)
    return html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">')


@cache
def _parser() -> "MarkdownIt":
    """Raw HTML is shown as text. Images are off, since fetching one tells its host what the model put in the URL."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True, "highlight": _highlighted}).disable("image")
    parser.core.ruler.push("confine", _confine)
    return parser


def _confine(state: "StateCore") -> None:
    for block in state.tokens:
        if style := block.attrs.pop("style", None):  # The content security policy refuses an inline style.
            block.attrs["align"] = str(style).removeprefix("text-align:")
        for token in block.children or ():
            if token.type == "link_open":
                target = str(token.attrs["href"])
                # Any other is a path on the model's machine, which a browser would take for one of our pages.
                is_outward = target.lower().startswith(("http://", "https://", "mailto:"))
                token.attrs = {"href": target, "target": "_blank", "rel": "noreferrer"} if is_outward else {}


def _highlighted(code: str, language: str, _: str) -> str:
    """Empty where the code is to be shown plain."""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter  # The package's own lazy names fail in a second thread.

    lexer = _lexer(language) if len(code) <= _MOST_HIGHLIGHTED_CHARS else None
    return highlight(code, lexer, HtmlFormatter(nowrap=True)) if lexer else ""


@lru_cache(maxsize=100)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None
